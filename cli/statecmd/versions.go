package statecmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	cmdBackend "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/input"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

func versionCommands() []*cobra.Command {
	return []*cobra.Command{newLog(), newDiff(), newRestore(), newVerify(), newCopy()}
}

// stackThatMayBeGone is stack for a command that can bring one back.
func (in *invocation) stackThatMayBeGone() (*bridge.Stack, error) {
	name := cmp.Or(in.stackName, os.Getenv("PULUMI_STACK"))
	if name == "" {
		return in.stack()
	}
	b, reach, err := in.currentTeam()
	if err != nil {
		return nil, err
	}
	ref, err := b.ParseStackReference(name)
	if err != nil {
		return nil, err
	}
	stack, err := reach.Stack(in.Context(), stackOf(reach.Only.Backend, ref).Layout, team.Work)
	if errors.Is(err, team.ErrNoBackend) {
		return nil, backenderr.StackNotFoundError{StackName: name}
	}
	return stack, err
}

// stacksOrRemoved is stacks for a command that covers what a removed stack has left, too.
func (in *invocation) stacksOrRemoved() ([]*bridge.Stack, error) {
	stacks, err := in.stacks(keys.Backups)
	if err == nil || in.all || cmp.Or(in.stackName, os.Getenv("PULUMI_STACK")) == "" {
		return stacks, err
	}
	if stack, goneErr := in.stackThatMayBeGone(); goneErr == nil {
		if left, listErr := stack.Versions().Belongings(in.Context()); listErr == nil && len(left.Backups)+len(left.Baks) > 0 {
			return []*bridge.Stack{stack}, nil
		}
	}
	return nil, err
}

func newKeyring() *keyring.Keyring {
	return &keyring.Keyring{Provider: cmdBackend.SecretsProvider(cmdBackend.DefaultLoginManager)}
}

// offerKeys returns a function that gives the keyring once the flags are parsed.
func (in *invocation) offerKeys(neverAsk bool) func() (*keyring.Keyring, error) {
	files := in.Flags().StringArray("old-passphrase-file", nil,
		"A file with the passphrase of versions from before it was changed. Repeat it for several")
	return func() (*keyring.Keyring, error) {
		keys := newKeyring()
		keys.NeverAsk = neverAsk
		for _, file := range *files {
			if file == "" {
				continue
			}
			phrase, err := input.Passphrase(file)
			if err != nil {
				return nil, fmt.Errorf("--old-passphrase-file: %w", err)
			}
			keys.OldPassphrases = append(keys.OldPassphrases, phrase)
		}
		return keys, nil
	}
}

// progress returns a function that says how far work has got, once it has gone on for a while. Calls take turns.
func (in *invocation) progress() func(what string, done, total int) {
	var label string
	tell := report.Progress(func(line string) { fmt.Fprintf(in.ErrOrStderr(), "%s: %s\n", terminal.Text(label), line) })
	return func(what string, done, total int) {
		label = what
		tell(done, total)
	}
}

// spellCounts gives changes as "+2 ~1 -1", and any other kind by name.
func spellCounts(counts display.ResourceChanges) string {
	var parts []string
	rest := maps.Clone(counts)
	delete(rest, "same")
	for _, kind := range []struct {
		op   display.StepOp
		sign string
	}{{"create", "+"}, {"update", "~"}, {"replace", "+-"}, {"delete", "-"}} {
		if counts[kind.op] > 0 {
			parts = append(parts, fmt.Sprint(kind.sign, counts[kind.op]))
		}
		delete(rest, kind.op)
	}
	for _, op := range slices.Sorted(maps.Keys(rest)) {
		parts = append(parts, fmt.Sprintf("%d %s", rest[op], terminal.Text(op)))
	}
	return cmp.Or(strings.Join(parts, " "), "none")
}
