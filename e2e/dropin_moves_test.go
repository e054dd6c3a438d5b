package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// The program of prod refers to dev, and qa starts as a name to rename to.
var worldStackNames = []string{"dev", "prod", "qa"}

// move is what a person or a script does at one go, to one stack.
type move struct {
	name, stack string
	play        func(*world)
}

// dice draws a move's details, once for both worlds.
type dice struct {
	*rand.Rand
	stack string
	// urns are the stack's resources.
	urns []string
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) other() string {
	return pick(d, slices.DeleteFunc(slices.Clone(worldStackNames), func(name string) bool { return name == d.stack })...)
}

func (d dice) urn() string {
	if len(d.urns) == 0 {
		return urnOf("absent")
	}
	return pick(d, d.urns...)
}

func (d dice) program() testbed.Program {
	var resources []testbed.Resource
	for i := range 1 + d.IntN(4) {
		resources = append(resources, testbed.Resource{Name: fmt.Sprint(d.stack, i), Inputs: testbed.Values{
			"size": pick(d, 1, 1, 2), "replace": pick(d, 1, 1, 1, 2), "password": testbed.Secret("hunter2"),
		}})
	}
	program := testbed.Program{
		Resources: testbed.Chain(resources),
		Outputs:   testbed.Values{"last": testbed.IDOf(resources[len(resources)-1].Name), "token": testbed.Secret("hunter3")},
	}
	if d.stack == "prod" {
		program.References = []string{"organization/project/dev"}
	}
	return program
}

func (d dice) words(line string) []string { return append(strings.Fields(line), "--stack", d.stack) }

// command plays one of some lines on the stack.
func (d dice) command(lines ...string) func(*world) {
	args := d.words(pick(d, lines...))
	return func(w *world) { w.do(args...) }
}

// running gives a play a program.
func (d dice) running(play func(*world)) func(*world) {
	program := d.program()
	return func(w *world) {
		w.Program = program
		play(w)
	}
}

func (d dice) beginning(line string) func(*world) {
	nth := 1 + d.IntN(4)
	return d.running(func(w *world) { w.begin(nth, d.words(line)...) })
}

// onStack is a script of the Automation API that first selects the stack.
func (d dice) onStack(script func(context.Context, auto.Stack) error) func(*world) {
	return func(w *world) {
		w.automate(func(ctx context.Context, workspace auto.Workspace) error {
			s, err := auto.SelectStack(ctx, d.stack, workspace)
			if err != nil {
				return err
			}
			return script(ctx, s)
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }

// roundTrip is an export and an import, with an edit of the deployment between them.
func (d dice) roundTrip(edit func(deployment map[string]any)) func(*world) {
	return func(w *world) {
		export := w.do(d.words("stack export")...)
		if export.ExitCode != 0 {
			return
		}
		file := parseJSON[map[string]any](w.t, export.Stdout)
		if deployment, ok := file["deployment"].(map[string]any); ok {
			edit(deployment)
		}
		edited, err := json.Marshal(file)
		require.NoError(w.t, err)
		w.do(d.words("stack import --file " + w.file("edited.json", edited))...)
	}
}

type moveKind struct {
	weight int
	// alone is set if it cannot be played during a live update.
	alone bool
	draw  func(dice) func(*world)
}

var moveKinds = map[string]moveKind{
	"up": {weight: 8, draw: func(d dice) func(*world) {
		return d.running(d.command("up", "up", "up --refresh", "up --skip-preview=false"))
	}},
	"failing up": {weight: 2, draw: func(d dice) func(*world) {
		nth := 1 + d.IntN(2)
		return d.running(func(w *world) {
			defer w.Provider.Fail(testbed.Nth(nth, testbed.Before(testbed.Create)), errors.New("out of quota"))()
			w.do(d.words("up")...)
		})
	}},
	"preview": {weight: 3, draw: func(d dice) func(*world) {
		return d.running(d.command("preview", "preview --diff", "preview --expect-no-changes"))
	}},
	"refresh": {weight: 3, draw: func(d dice) func(*world) {
		return d.running(d.command("refresh", "refresh --clear-pending-creates"))
	}},
	"destroy": {weight: 2, draw: func(d dice) func(*world) { return d.running(d.command("destroy", "destroy", "destroy --remove")) }},
	"import": {weight: 1, draw: func(d dice) func(*world) {
		name := fmt.Sprint("found", d.IntN(100))
		return func(w *world) { w.do(append(importArgs(name, w.Provider.Add(name, nil)), "--stack", d.stack)...) }
	}},
	"live": {weight: 5, alone: true, draw: func(d dice) func(*world) { return d.beginning(pick(d, "up", "up", "up", "destroy")) }},
	"kill": {weight: 5, alone: true, draw: func(d dice) func(*world) {
		begin := d.beginning(pick(d, "up", "up", "up", "up --refresh", "destroy"))
		return func(w *world) {
			begin(w)
			w.kill()
		}
	}},
	"cancel": {weight: 2, draw: func(d dice) func(*world) { return d.command("cancel --yes") }},

	"init": {weight: 1, draw: func(d dice) func(*world) { return d.command("stack init --secrets-provider " + worldSecrets) }},
	"select": {weight: 1, draw: func(d dice) func(*world) {
		line := pick(d, "stack select", "stack select --create --secrets-provider "+worldSecrets)
		return func(w *world) {
			if w.do(d.words(line)...).ExitCode == 0 {
				w.do("stack", "--show-name")
			}
		}
	}},
	"rm": {weight: 1, draw: func(d dice) func(*world) {
		return d.command("stack rm --yes", "stack rm --yes --force", "stack rm --yes --force --preserve-config")
	}},
	"rename": {weight: 1, draw: func(d dice) func(*world) { return d.command("stack rename " + d.other()) }},
	"rekey":  {weight: 1, draw: func(d dice) func(*world) { return d.command("stack change-secrets-provider hashivault://another") }},
	"ls": {weight: 2, draw: func(d dice) func(*world) {
		args := strings.Fields(pick(d, "stack ls", "stack ls --json", "stack ls --all --json", "stack ls --tag team"))
		return func(w *world) { w.do(args...) }
	}},
	"read": {weight: 4, draw: func(d dice) func(*world) {
		return d.command("stack --show-urns --show-ids", "stack output", "stack output --json --show-secrets", "stack output last")
	}},
	"history": {weight: 3, draw: func(d dice) func(*world) {
		return d.command("stack history --page-size 999 --json", "stack history --page-size 999 --json --show-secrets")
	}},
	"tag": {weight: 3, draw: func(d dice) func(*world) {
		return d.command("stack tag set team red", "stack tag set team blue", "stack tag get team", "stack tag ls --json", "stack tag rm team")
	}},
	"config": {weight: 4, draw: func(d dice) func(*world) {
		return d.command("config set region north", "config set region south", "config set --secret key hunter4", "config get key",
			"config rm region", "config --json --show-secrets", "config cp --dest "+d.other())
	}},
	"config refresh": {weight: 1, draw: func(d dice) func(*world) { return d.command("config refresh --force") }},
	"edit": {weight: 5, draw: func(d dice) func(*world) {
		urn := d.urn()
		return d.command("state protect --yes "+urn, "state unprotect --yes --all", "state taint --yes "+urn, "state untaint --yes "+urn,
			"state delete --yes "+urn, "state delete --yes --force --target-dependents "+urn, "state rename --yes "+urn+" renamed",
			"state repair --yes")
	}},
	"move": {weight: 1, draw: func(d dice) func(*world) {
		args := []string{"state", "move", "--yes", "--source", d.stack, "--dest", d.other(), d.urn()}
		return func(w *world) { w.do(args...) }
	}},

	"export": {weight: 4, draw: func(d dice) func(*world) { return d.command("stack export", "stack export --show-secrets") }},
	"backup": {weight: 2, draw: func(d dice) func(*world) { return d.command("stack export --file " + d.stack + ".backup") }},
	"restore": {weight: 3, draw: func(d dice) func(*world) {
		return d.command("stack import --file "+d.stack+".backup", "stack import --force --file "+d.stack+".backup")
	}},
	"round trip": {weight: 2, draw: func(d dice) func(*world) { return d.roundTrip(func(map[string]any) {}) }},
	"runbook": {weight: 2, alone: true, draw: func(d dice) func(*world) {
		return func(w *world) {
			w.do(d.words("cancel --yes")...)
			d.roundTrip(func(deployment map[string]any) { delete(deployment, "pending_operations") })(w)
		}
	}},

	"sdk up": {weight: 2, draw: func(d dice) func(*world) {
		return d.running(func(w *world) {
			w.automate(func(ctx context.Context, workspace auto.Workspace) error {
				s, err := auto.UpsertStack(ctx, d.stack, workspace)
				if err != nil {
					return err
				}
				return errorOf(s.Up(ctx))
			})
		})
	}},
	"sdk create": {weight: 1, draw: func(d dice) func(*world) {
		return func(w *world) {
			w.automate(func(ctx context.Context, workspace auto.Workspace) error { return workspace.CreateStack(ctx, d.stack) })
		}
	}},
	"sdk outputs": {weight: 1, draw: func(d dice) func(*world) {
		return d.onStack(func(ctx context.Context, s auto.Stack) error { return errorOf(s.Outputs(ctx)) })
	}},
	"sdk runbook": {weight: 2, alone: true, draw: func(d dice) func(*world) {
		return d.onStack(func(ctx context.Context, s auto.Stack) error {
			if err := s.Cancel(ctx); err != nil {
				return err
			}
			state, err := s.Export(ctx)
			if err != nil {
				return err
			}
			return s.Import(ctx, state)
		})
	}},
}

// The two ways in which a live update ends.
var liveEndings = map[string]func(*world){"finish": (*world).finish, "kill live": (*world).kill}
