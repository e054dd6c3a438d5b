package statecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy"
	cmdBackend "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	pkgWorkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/transfer"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

type copyFlags struct {
	to                            string
	dryRun, takeOver, allowShared bool
}

type copiedJSON struct {
	transfer.Summary
	// Problem is why the stack was not copied, or not all of it.
	Problem string `json:"problem,omitempty"`
}

type copyJSON struct {
	DryRun bool         `json:"dryRun"`
	Stacks []copiedJSON `json:"stacks"`
}

func newCopy() *cobra.Command {
	var flags copyFlags
	in := newInvocation(&cobra.Command{
		Use:   "copy",
		Short: "Copy stacks, with their history, tags and backups, to another DIY backend",
		Long: "Copy stacks, with their history, tags and backups, to another DIY backend.\n\n" +
			"It changes nothing here, needs no passphrase, and is safe beside a running update. Run again, it\n" +
			"copies only what is new. It reads back what it writes, and never overwrites a stack that has moved\n" +
			"on at the target.",
		Example: "  pulumi state copy --all --to s3://new-bucket\n  pulumi state copy --all --to file:///backups/pulumi --yes --take-over",
	}, func(in *invocation) error { return runCopy(in, flags) })
	in.offerAll()
	in.offerYes()
	in.offerTakeOver(&flags.takeOver)
	in.Flags().StringVar(&flags.to, "to", "", "The URL of the backend to copy to")
	in.Flags().BoolVar(&flags.dryRun, "dry-run", false, "Say what would be copied, and write nothing")
	in.Flags().BoolVar(&flags.allowShared, "allow-shared", false, "Copy a stack although another at the target manages one of its resources")
	return in.Command
}

func runCopy(in *invocation, flags copyFlags) error {
	if flags.to = strings.TrimSpace(flags.to); !diy.IsDIYBackendURL(flags.to) {
		return errors.New("give the target with --to, as a URL that starts with file://, s3://, gs://, azblob:// or postgres://")
	}
	stacks, err := in.stacksToCopy()
	if err != nil {
		return err
	}
	// Opening a backend creates it, so the question comes first.
	if !flags.dryRun {
		if err := in.confirm("This copies "+report.Count(len(stacks), "stack", "stacks")+" to the backend of --to.", "copy"); err != nil {
			return err
		}
	}
	opened, err := cmdBackend.DefaultLoginManager.Current(in.Context(), pkgWorkspace.Instance, cmdutil.Diag(), flags.to, nil, false)
	if err != nil {
		return fmt.Errorf("the backend of --to cannot be opened; its bucket, database or folder must exist: %w", err)
	}
	target, err := forkOf(opened)
	if err != nil {
		return err
	}

	out, failed, progress := copyJSON{DryRun: flags.dryRun, Stacks: []copiedJSON{}}, 0, in.progress()
	isUnchanged, stopped := findUnchanged(in, stacks, target)
	if stopped != nil {
		return stopped
	}
	others := sync.OnceValue(func() *bridge.Survey {
		if flags.allowShared {
			return nil
		}
		var names []keys.Layout
		for _, stack := range stacks {
			names = append(names, stack.Layout)
		}
		return target.SurveyBut(in.Context(), names)
	})
	for i, stack := range stacks {
		name := stack.FullName()
		var summary transfer.Summary
		if err = nil; !isUnchanged[i] {
			summary, err = transfer.Copy(in.Context(), stack, target.Stack(stack.Project, stack.Name), transfer.Options{
				DryRun: flags.dryRun, TakeOver: flags.takeOver, Others: others(),
				Progress: func(done, total int) { progress("Copying "+string(name), done, total) },
			})
		}
		if in.all && errors.As(err, new(backenderr.StackNotFoundError)) {
			continue // Only an empty folder is left of it.
		}
		copied := copiedJSON{Summary: summary}
		if copied.Stack = name; err != nil {
			copied.Problem, failed = err.Error(), failed+1
		}
		if out.Stacks = append(out.Stacks, copied); !in.json {
			fmt.Fprintf(in.OutOrStdout(), "%s: %s\n", terminal.Text(name), copied.describe(flags.dryRun))
		}
		if err != nil && !bridge.IsOneStacksFault(err) {
			stopped = fmt.Errorf("the copy was cut short; run the command again to go on from there: %w", err)
			break
		}
	}
	if err := in.emit(out, ""); err != nil {
		return err
	}
	if stopped == nil && failed > 0 {
		return fmt.Errorf("%d of %s could not be copied", failed, report.Count(len(stacks), "stack", "stacks"))
	}
	return stopped
}

// findUnchanged spares --all the comparison of most stacks.
func findUnchanged(in *invocation, stacks []*bridge.Stack, target *bridge.Backend) ([]bool, error) {
	ctx, isUnchanged := in.Context(), make([]bool, len(stacks))
	if !in.all {
		return isUnchanged, nil
	}
	atTarget := parallel.Start(func() (*transfer.Inventory, error) { return transfer.TakeInventory(ctx, target) })
	return isUnchanged, eachBackend(stacks, func(b *bridge.Backend, places []int) error {
		ours, err := transfer.TakeInventory(ctx, b)
		theirs, targetErr := atTarget()
		if err := cmp.Or(err, targetErr); err != nil {
			return err
		}
		return parallel.Each(ctx, b.StacksAtOnce(), places, func(ctx context.Context, _, i int) error {
			isUnchanged[i] = transfer.IsUnchanged(ctx, ours, theirs, stacks[i].Layout)
			return ctx.Err()
		})
	})
}

// stacksToCopy includes those that have been removed, whose backups can still bring them back.
func (in *invocation) stacksToCopy() ([]*bridge.Stack, error) {
	if in.all {
		return in.stacks(keys.Backups)
	}
	stack, err := in.stackThatMayBeGone()
	return []*bridge.Stack{stack}, err
}

func (c copiedJSON) describe(dryRun bool) string {
	if c.Problem != "" {
		return "not copied: " + strings.ReplaceAll(terminal.Lines(c.Problem), "\n", "\n  ")
	}
	if !c.State && c.Objects == 0 {
		return "up to date"
	}
	text := "copied "
	if dryRun {
		text = "would copy "
	}
	if c.State {
		text += "the state and "
	}
	text += fmt.Sprintf("%s (%s, %s)", report.Count(c.Versions, "version", "versions"),
		report.Count(c.Objects, "object", "objects"), humanize.Bytes(uint64(c.Bytes)))
	if c.Removed {
		text += "; the stack has been removed, and these are its backups"
	}
	if c.Unfinished {
		text += "; the state holds what an unfinished update had done so far"
	}
	return text
}
