// Package statecmd holds the commands that the fork adds to `pulumi state`.
package statecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/backend/display"
	cmdBackend "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/constrictor"
	cmdStack "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/stack"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/ui"
	pkgWorkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/catalog"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/seam"
)

// Commands returns all that the fork adds under `pulumi state`.
func Commands() []*cobra.Command {
	group := &cobra.Command{
		Use:   "journal",
		Short: "Inspect, recover or discard an unfinished update",
		Long: "Inspect, recover or discard an unfinished update on a DIY backend.\n\n" +
			"These commands need no provider, passphrase or program. Outside a project's folder,\n" +
			"name the stack in full: --stack organization/PROJECT/STACK.",
	}
	constrictor.AttachArguments(group, constrictor.NoArgs)
	offerRequire(group)
	group.AddCommand(newStatus(), newShow(), newRecover(), newDiscard())
	return append([]*cobra.Command{group, newPending(), newPrune(), newDoctor(), newLock(), newUnlock(), newRefs()}, versionCommands()...)
}

var errNotDIY = errors.New("this command is for DIY backends, and you are logged in to Pulumi Cloud; " +
	"run `pulumi login URL`, or set PULUMI_BACKEND_URL")

// invocation holds the flags that the commands share.
type invocation struct {
	*cobra.Command
	stackName      string
	json, yes, all bool
	// incomplete fails a command whose --all has not reached every project.
	incomplete error
}

func newInvocation(cmd *cobra.Command, run func(*invocation) error) *invocation {
	in := &invocation{Command: cmd}
	cmd.RunE = func(*cobra.Command, []string) error {
		err := run(in)
		return terminal.Error(cmp.Or(err, in.incomplete))
	}
	constrictor.AttachArguments(cmd, constrictor.NoArgs)
	cmd.Flags().StringVarP(&in.stackName, "stack", "s", "",
		"The name of the stack to operate on. Defaults to the current stack")
	cmd.Flags().BoolVarP(&in.json, "json", "j", false, "Emit output as JSON")
	return in
}

func (in *invocation) offerAll() {
	in.Flags().BoolVarP(&in.all, "all", "a", false, "Operate on every stack of every project in the backend")
	in.MarkFlagsMutuallyExclusive("all", "stack")
}

func (in *invocation) offerYes() {
	in.Flags().BoolVarP(&in.yes, "yes", "y", false, "Skip confirmation prompts")
}

func (in *invocation) offerTakeOver(takeOver *bool) {
	in.Flags().BoolVar(takeOver, "take-over", false,
		"Take the lock of a run that has died, waiting out its lease if need be. A live run's lock is never taken")
}

func displayOptions() display.Options { return display.Options{Color: cmdutil.GetGlobalColorization()} }

func (in *invocation) stack() (*bridge.Stack, error) {
	found, err := cmdStack.RequireStack(in.Context(), cmdutil.Diag(), pkgWorkspace.Instance,
		cmdBackend.DefaultLoginManager, in.stackName, cmdStack.LoadOnly, displayOptions(), "")
	if err != nil {
		return nil, err
	}
	fork, err := forkOf(found.Backend())
	if err != nil {
		return nil, err
	}
	return stackOf(fork, found.Ref()), nil
}

// currentProject returns nil outside a project's folder.
func currentProject() (project *workspace.Project, root string, err error) {
	project, root, err = pkgWorkspace.Instance.ReadProject("")
	if errors.Is(err, workspace.ErrProjectNotFound) {
		return nil, "", nil
	}
	return project, root, err
}

func (in *invocation) currentTeam() (backend.Backend, *team.Team, error) {
	project, _, err := currentProject()
	if err != nil {
		return nil, nil, err
	}
	b, err := cmdBackend.CurrentBackend(in.Context(), pkgWorkspace.Instance, cmdBackend.DefaultLoginManager, project, displayOptions())
	if err == nil && seam.TeamOf(b) == nil {
		err = errNotDIY
	}
	if err != nil {
		return nil, nil, err
	}
	return b, seam.TeamOf(b), nil
}

func forkOf(b backend.Backend) (*bridge.Backend, error) {
	if fork := seam.Of(b); fork != nil {
		return fork.Bridge(), nil
	}
	return nil, errNotDIY
}

// stackOf needs no case for a stack with no project, since upstream refuses the legacy layout.
func stackOf(fork *bridge.Backend, ref backend.StackReference) *bridge.Stack {
	project, _ := ref.Project()
	return fork.Stack(string(project), ref.Name().String())
}

// stacks returns the one stack asked for, or with --all every stack, by name. A stack that has only a folder in
// one of some more areas counts too, as a removed one has in [keys.Backups].
func (in *invocation) stacks(areas ...string) ([]*bridge.Stack, error) {
	if !in.all {
		stack, err := in.stack()
		return []*bridge.Stack{stack}, err
	}
	_, reach, err := in.currentTeam()
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var stacks []*bridge.Stack
	skipped, err := reach.Each(in.Context(), team.Work, func(b team.Backend) error {
		names, err := namesIn(in.Context(), b, areas)
		mu.Lock()
		defer mu.Unlock()
		if b.SkippedAProject() {
			in.incomplete = errIncomplete
		}
		for _, name := range names {
			if reach.Belongs(name, b) {
				stacks = append(stacks, b.Stack(name.Project, name.Name))
			}
		}
		return err
	})
	in.passOver(reach, skipped)
	slices.SortFunc(stacks, func(a, b *bridge.Stack) int { return cmp.Compare(a.FullName(), b.FullName()) })
	return slices.Compact(stacks), err
}

var errIncomplete = errors.New("not every project could be listed, as the warnings say; run this as a user who may read them all")

// passOver names what could not be read, and has the command fail once it has done the rest.
func (in *invocation) passOver(reach *team.Team, unread []error) {
	for _, why := range unread {
		reach.Warn(why.Error())
		in.incomplete = errors.New("not every stack could be read, as the warnings say")
	}
}

func namesIn(ctx context.Context, b team.Backend, areas []string) ([]keys.Layout, error) {
	// A stack that has lost its checkpoint shows only by its journal or its history.
	tracing := parallel.Start(func() ([]keys.Layout, error) {
		return catalog.Traces(ctx, b.Store.Optional(), slices.Concat(areas, []string{keys.Histories})...)
	})
	refs, _, err := b.Upstream.ListStackNames(ctx, backend.ListStackNamesFilter{}, nil)
	names, traceErr := tracing()
	if err := cmp.Or(err, traceErr); err != nil {
		return nil, err
	}
	for _, ref := range refs {
		names = append(names, stackOf(b.Backend, ref).Layout)
	}
	return names, nil
}

// eachBackend calls do, side by side, with the places of the stacks that share each backend.
func eachBackend(stacks []*bridge.Stack, do func(b *bridge.Backend, places []int) error) error {
	places := map[*bridge.Backend][]int{}
	for i, stack := range stacks {
		places[stack.Backend()] = append(places[stack.Backend()], i)
	}
	var group errgroup.Group
	group.SetLimit(stacksAtOnce)
	for b, own := range places {
		group.Go(func() error { return do(b, own) })
	}
	return group.Wait()
}

// confirm has the user type a word, unless --yes has answered.
func (in *invocation) confirm(prompt, word string) error {
	switch {
	case in.yes || env.SkipConfirmations.Value():
		return nil
	case !cmdutil.Interactive() || in.json:
		return fmt.Errorf("%s Nothing was changed; pass --yes to go ahead", prompt)
	case ui.ConfirmPrompt(prompt, word, displayOptions()):
		return nil
	default:
		return result.FprintBailf(in.OutOrStdout(), "confirmation declined")
	}
}

// emit prints a command's answer as JSON, or as text.
func (in *invocation) emit(value any, text string) error {
	if in.json {
		encoded, err := json.MarshalIndent(value, "", "  ")
		if err != nil {
			return err
		}
		text = terminal.JSON(encoded) + "\n"
	}
	_, err := fmt.Fprint(in.OutOrStdout(), text)
	return err
}
