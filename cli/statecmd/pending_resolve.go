package statecmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	cmdBackend "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/constrictor"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/ui"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

type findingsJSON struct {
	Stack      tokens.QName      `json:"stack"`
	Operations []pending.Finding `json:"operations"`
	// Written is whether this command changed the state.
	Written bool `json:"written"`
}

func newPendingResolve() *cobra.Command {
	var adoptMatches bool
	e := newEditing(&cobra.Command{
		Use:   "resolve",
		Short: "Look for each pending operation's resource, and settle what the evidence allows",
		Long: "Look for each pending operation's resource at its provider, and settle what the evidence allows.\n\n" +
			"It adopts what only the interrupted run can have made, clears what is absent, and\n" +
			"refreshes the resources of pending updates and deletes. Any other match may be someone else's:\n" +
			"on a terminal it asks, and with --yes it leaves those pending. Run it in the project's folder,\n" +
			"with the credentials that an update has. The exit code is 23 if a create is left pending.",
	}, func(e *editing, stack *bridge.Stack) error { return runPendingResolve(e, stack, adoptMatches) })
	e.Flags().BoolVar(&adoptMatches, "adopt-matches", false,
		"Also adopt matches that may be older than the run, or another stack's. A later destroy deletes them")
	return e.Command
}

func runPendingResolve(e *editing, stack *bridge.Stack, adoptMatches bool) error {
	out, err := e.settle(stack, func(ctx context.Context, session *pending.Session, _ *bridge.State) ([]pending.Finding, error) {
		return session.Resolve(ctx, func(f pending.Finding) bool { return adoptMatches || e.askToAdopt(f) })
	})
	if err != nil {
		return err
	}
	if len(out.Operations) == 0 {
		return e.emit(out, noPendingOperations(out.Stack))
	}
	text := e.outcome(report.Tally(out.Operations))
	isUnsettled := slices.ContainsFunc(out.Operations, pending.Finding.IsLeftCreate)
	text += report.Unresolved(out.Stack, out.Operations)
	if err := e.emit(out, text); err != nil || !isUnsettled {
		return err
	}
	return exitStatus(advice.ExitPending)
}

func (e *editing) askToAdopt(f pending.Finding) bool {
	if e.yes || e.json || e.dryRun || env.SkipConfirmations.Value() || !cmdutil.Interactive() {
		return false
	}
	const leave, adopt = "leave it pending", "adopt it; a later destroy deletes it"
	e.show(report.Findings([]pending.Finding{f}))
	question := fmt.Sprintf("Is %s this stack's own?", terminal.Text(f.ID))
	return ui.PromptUser(question, []string{leave, adopt}, leave, displayOptions().Color) == adopt
}

func newPendingAdopt() *cobra.Command {
	var file string
	e := newEditing(&cobra.Command{
		Use:   "adopt",
		Short: "Record the resource that a pending create made, given its id",
		Long: "Record the resource that a pending create made, given its URN or name, and its id.\n\n" +
			"It is read with the create's recorded inputs, and keeps its parent, provider and options.\n" +
			"One that was to replace another stays pending with its id, for the next update to take.\n" +
			"With --file, either all are adopted or none is.",
	}, func(e *editing, stack *bridge.Stack) error { return runPendingAdopt(e, stack, file) })
	constrictor.AttachArguments(e.Command, &constrictor.Arguments{Arguments: []constrictor.Argument{{Name: "urn"}, {Name: "id"}}})
	e.Flags().StringVarP(&file, "file", "f", "", "Read URNs and ids from this file, or - for standard input: JSON, or two columns")
	return e.Command
}

func runPendingAdopt(e *editing, stack *bridge.Stack, path string) error {
	args := e.Flags().Args()
	if path == "" && len(args) != 2 || path != "" && len(args) > 0 {
		return errors.New("give either a URN and an id, or --file")
	}
	file := e.InOrStdin()
	if path != "" && path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return err
		}
		defer opened.Close()
		file = opened
	}
	out, err := e.settle(stack, func(ctx context.Context, session *pending.Session, state *bridge.State) (_ []pending.Finding, err error) {
		var pairs []pending.Pair
		if path == "" {
			pairs = []pending.Pair{{Name: args[0], ID: resource.ID(args[1])}}
		} else if pairs, err = pending.ReadPairs(file, pending.URNs(state.Latest)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		findings, err := session.Adopt(ctx, pairs)
		if err != nil {
			err = fmt.Errorf("%w\nNothing was adopted", err)
		}
		return findings, err
	})
	if err == nil && len(out.Operations) == 0 {
		err = fmt.Errorf("%s has no pending operations, so there is nothing to adopt", out.Stack)
	}
	if err != nil {
		return err
	}
	return e.emit(out, e.outcome(fmt.Sprintf("%d adopted", len(out.Operations))))
}

type looking func(context.Context, *pending.Session, *bridge.State) ([]pending.Finding, error)

// settle shows what look finds, and applies that once it is approved.
func (e *editing) settle(stack *bridge.Stack, look looking) (findingsJSON, error) {
	return e.editWithProviders(stack, func(ctx context.Context, session *pending.Session, state *bridge.State) ([]pending.Finding, error) {
		findings, err := look(ctx, session, state)
		if err == nil {
			e.show(report.Findings(findings))
		}
		return findings, err
	}, func() error { return e.approve("This changes the state as shown, and no resource.") })
}

// editWithProviders starts providers, and applies what look finds. It finds nothing if nothing is pending.
func (e *editing) editWithProviders(stack *bridge.Stack, look looking, beforeWrite func() error) (out findingsJSON, err error) {
	out = findingsJSON{Stack: stack.FullName(), Operations: []pending.Finding{}}
	out.Written, err = e.edit(stack, func(ctx context.Context, state *bridge.State) (*apitype.TypedDeployment, error) {
		if state.Latest == nil || len(state.Latest.PendingOperations) == 0 {
			return nil, nil
		}
		project, root, err := currentProject()
		if err != nil {
			return nil, err
		}
		if project != nil && string(project.Name) != stack.Project {
			project = nil // Dynamic and local providers need the stack's own.
		}
		setting := pending.Setting{Project: project, Root: root, Wait: stack.Settings().PendingWait}
		secrets := cmdBackend.SecretsProvider(cmdBackend.DefaultLoginManager)
		next, err := pending.Edit(ctx, state.Latest, secrets, setting, func(session *pending.Session) (_ []pending.Finding, err error) {
			out.Operations, err = look(ctx, session, state)
			return out.Operations, err
		})
		if next == nil || err != nil {
			return nil, err
		}
		return next, beforeWrite()
	})
	return out, err
}
