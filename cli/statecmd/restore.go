package statecmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/restore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/carry"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

type restoreFlags struct {
	version                         string
	dryRun, properties, allowShared bool
	keys                            func() (*keyring.Keyring, error)
}

type managedJSON struct {
	URN resource.URN `json:"urn"`
	ID  resource.ID  `json:"id"`
}

type restoreJSON struct {
	Stack tokens.QName `json:"stack"`
	// From is zero if the state is the newest copy, and Source is its key.
	From   int    `json:"from"`
	Source string `json:"source"`
	// Restored is whether the state was written, and Version is the version that this made.
	Restored bool `json:"restored"`
	Version  int  `json:"version,omitempty"`
	changesJSON
	// Unmanaged are in the present state and not the restored one. Returning are the reverse.
	Unmanaged  []managedJSON `json:"unmanaged"`
	Returning  []managedJSON `json:"returning"`
	Moves      []int         `json:"undoneMoves,omitempty"`
	Rekeyed    bool          `json:"rekeyed"`
	ConfigFile string        `json:"configFile,omitempty"`
	// Shared are the returning resources that another stack manages, which only --allow-shared lets pass.
	Shared []owners.Owned `json:"shared,omitempty"`
	// BeforeRemoval is set if the copy may be from before the stack was removed or renamed.
	BeforeRemoval bool `json:"beforeRemoval"`
}

func newRestore() *cobra.Command {
	var flags restoreFlags
	in := newInvocation(&cobra.Command{
		Use:   "restore",
		Short: "Go back to a version of a stack's state, or bring back a removed stack",
		Long: "Make an earlier version of a stack's state the present one, as a new version.\n\n" +
			"It shows what would change and asks first. It changes the state alone, and nothing in the cloud.\n" +
			"With no --version it brings back a stack that was removed, or whose checkpoint is damaged, from\n" +
			"the newest good copy. In the project's folder it also writes a configuration file that is missing.",
		Example: "  pulumi state restore --version 12\n  pulumi state restore --stack organization/web/prod",
	}, func(in *invocation) error { return runRestore(in, flags) })
	in.offerYes()
	in.Flags().StringVar(&flags.version, "version", "", "The version to go back to")
	in.Flags().BoolVar(&flags.dryRun, "dry-run", false, "Show what would change, and write nothing")
	in.Flags().BoolVarP(&flags.properties, "properties", "p", false, "Show the properties that would change")
	in.Flags().BoolVar(&flags.allowShared, "allow-shared", false, "Also bring back resources that another stack seems to manage")
	flags.keys = in.offerKeys(false)
	return in.Command
}

func runRestore(in *invocation, flags restoreFlags) (err error) {
	ctx, version := in.Context(), 0
	if in.Flags().Changed("version") {
		if version, err = history.ParseNumber(flags.version); err != nil {
			return err
		}
	}
	keys, err := flags.keys()
	if err != nil {
		return err
	}
	stack, err := in.stackThatMayBeGone()
	if err != nil {
		return err
	}
	// As for any edit, this recovers an unfinished update first.
	if _, err := stack.Select(ctx); err != nil {
		return err
	}
	plan, err := restore.Prepare(ctx, stack, version, keys)
	if errors.Is(err, keyring.ErrOldKey) {
		return fmt.Errorf("%w\nIf the passphrase has changed, give the old one with --old-passphrase-file", err)
	}
	if err != nil {
		return err
	}
	keys.NeverAsk = true
	out := restoreJSON{
		Stack: stack.FullName(), From: version, Source: plan.Source, Moves: plan.Moves, Rekeyed: plan.Rekeyed,
		Unmanaged: managedOnlyIn(plan.Present, plan.Restored), Returning: managedOnlyIn(plan.Restored, plan.Present),
		ConfigFile: plan.MissingConfigFile(), BeforeRemoval: plan.MayPredateRemoval,
	}
	if out.Shared, err = plan.Owned(ctx); err != nil {
		return err
	}
	if len(out.Shared) > 0 && !flags.allowShared {
		return stack.Explain(ctx, &owners.SharedError{Owned: out.Shared})
	}
	var diff string
	out.changesJSON, diff = describeDiff(statediff.Compare(plan.Present, plan.Restored, keys.Keys(ctx)), flags.properties)
	preview := fmt.Sprintf("Restoring %s of %s:\n%s\n%s", terminal.Text(plan.Name()), out.Stack, diff, out.consequences(plan))
	if flags.dryRun {
		return in.emit(out, preview)
	}
	if !in.json {
		if err := in.emit(nil, preview); err != nil {
			return err
		}
	}
	if err := in.confirm(fmt.Sprintf("This replaces the state of %s.", out.Stack), stack.Name); err != nil {
		return err
	}
	// The file goes first: once the state is back, the same command would refuse to run again.
	text := ""
	if out.ConfigFile != "" {
		if err := plan.WriteConfigFile(ctx, out.ConfigFile); err != nil {
			return fmt.Errorf("nothing was restored, because %s could not be written: %w", out.ConfigFile, err)
		}
		text = "Wrote " + terminal.Text(out.ConfigFile) + ".\n"
	}
	if out.Version, err = plan.Apply(ctx, flags.allowShared); err != nil {
		return err
	}
	out.Restored = true
	if out.Version == 0 {
		return in.emit(out, text+"Restored.\n")
	}
	return in.emit(out, fmt.Sprintf("%sRestored, as version %d.\n", text, out.Version))
}

func managedOnlyIn(state, other *apitype.DeploymentV3) []managedJSON {
	only := []managedJSON{}
	for _, r := range statediff.OnlyIn(state, other) {
		only = append(only, managedJSON{r.URN, r.ID})
	}
	return only
}

func (r restoreJSON) consequences(plan *restore.Plan) string {
	var out strings.Builder
	if len(r.Unmanaged) > 0 {
		fmt.Fprintf(&out, "%s would stop being managed, and stay in the cloud:\n", report.Count(len(r.Unmanaged), "live resource", "live resources"))
		for _, lost := range r.Unmanaged {
			fmt.Fprintf(&out, "  %s  (id %s)\n", terminal.Text(lost.URN), terminal.Text(lost.ID))
		}
	}
	if len(plan.Carried) > 0 {
		fmt.Fprintf(&out, "The present state's pending creates stay:\n%s", report.Steps(report.Pending(&apitype.DeploymentV3{PendingOperations: plan.Carried})))
	}
	if plan.Present != nil && len(plan.Present.PendingOperations) > len(carry.Creates(plan.Present)) {
		out.WriteString("Its pending updates and deletes go with it; `pulumi refresh` finds out what they did.\n")
	}
	for _, shared := range r.Shared {
		fmt.Fprintf(&out, "%s would be managed by %s too.\n", terminal.Text(shared.URN), terminal.Text(shared.Owner))
	}
	if plan.Invalid {
		fmt.Fprintf(&out, "The state fails the integrity check. Run `pulumi state repair --stack %s` next.\n", r.Stack)
	}
	if len(r.Returning) > 0 {
		fmt.Fprintf(&out, "%s would be managed again, and may no longer exist; `pulumi refresh` finds out.\n",
			report.Count(len(r.Returning), "resource", "resources"))
	}
	for _, move := range r.Moves {
		fmt.Fprintf(&out, "Version %d was a `pulumi state move`, and the other stack stays as it is: no stack "+
			"may then manage what it moved here.\n", move)
	}
	if r.BeforeRemoval {
		out.WriteString("This copy is in none of the stack's history, so it may be from before a removal or a rename. " +
			"Make sure that no other stack manages its resources now.\n")
	}
	if r.Rekeyed {
		out.WriteString("Its secrets would be encrypted again, with the stack's present key.\n")
	}
	if plan.ConfigLocked != nil {
		fmt.Fprintf(&out, "Its configuration needs its key, which is not at hand: %s\nWith the key, `pulumi config refresh` brings it back later.\n", terminal.Text(plan.ConfigLocked.Error()))
	}
	if r.ConfigFile != "" {
		fmt.Fprintf(&out, "%s is missing, and would be written.\n", terminal.Text(r.ConfigFile))
		if !plan.KnowsConfig() {
			out.WriteString("It would hold only the key, since the configuration is not known. Set that again before an update.\n")
		}
	}
	out.WriteString("Only the state changes. The cloud is not rolled back.\n")
	return out.String()
}
