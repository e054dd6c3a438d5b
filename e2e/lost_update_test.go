package e2e

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const otherStackKey = ".pulumi/stacks/project/other.json"

// stateWriter is a command that writes the state of dev.
type stateWriter struct {
	args []string
	// start takes the place of args.
	start func(*stack) testbed.Result
	// spoil, if set, is text of a clean checkpoint and its replacement, without which the command would not write.
	spoil []string
	// locksFirst is set if the command reads only once it has the lock.
	locksFirst bool
	// afterRecovery checks the outcome on the unfinished scene, where r2 is only in the journal.
	afterRecovery func(*stack, testbed.Result)
}

func (w stateWriter) run(s *stack) testbed.Result {
	if w.start != nil {
		return w.start(s)
	}
	return s.run(ours, w.args...)
}

// leaves expects success, and a state with those resources.
func leaves(names ...string) func(*stack, testbed.Result) {
	return func(s *stack, result testbed.Result) {
		require.NoError(s.t, result.Err())
		assert.False(s.t, s.checkpoint().IsGuarded())
		assert.Equal(s.t, names, s.checkpoint().Names())
	}
}

// refusesAfterRecovering expects an error that only the recovered state explains, or that leaves it whole.
func refusesAfterRecovering(message string) func(*stack, testbed.Result) {
	return func(s *stack, result testbed.Result) {
		assert.Positive(s.t, result.ExitCode)
		assert.Contains(s.t, result.Output(), message)
		s.assertRecovered()
	}
}

func (s *stack) stateAt(key string) testbed.State {
	stored := parseJSON[struct {
		Checkpoint struct{ Latest apitype.DeploymentV3 }
	}](s.t, string(s.object(key)))
	return testbed.State{DeploymentV3: stored.Checkpoint.Latest}
}

// addOtherStack adds the stack "other", which holds o0 and o1.
func (s *stack) addOtherStack() {
	rename := strings.NewReplacer("pulumi:dev:", "pulumi:other:", "project/dev", "project/other", "project-dev", "project-other",
		"::r0", "::o0", "::r1", "::o1")
	s.put(otherStackKey, []byte(rename.Replace(string(imageOf(s.t, deployed).Objects[s.CheckpointKey()]))))
}

func stateWriters() map[string]stateWriter {
	edit := func(verb string, args ...string) []string { return append([]string{"state", verb, "--yes"}, args...) }
	kept := leaves("r0", "r1", "r2")
	r1 := `"id":"r1-1"`
	return map[string]stateWriter{
		"state protect":   {args: edit("protect", urnOf("r1")), afterRecovery: kept},
		"state unprotect": {args: edit("unprotect", "--all"), afterRecovery: kept},
		"state taint":     {args: edit("taint", urnOf("r1")), afterRecovery: kept},
		"state untaint":   {args: edit("untaint", "--all"), afterRecovery: kept},
		"state delete":    {args: edit("delete", urnOf("r1")), afterRecovery: leaves("r0", "r2")},
		"state rename":    {args: edit("rename", urnOf("r1"), "new"), afterRecovery: leaves("new", "r0", "r2")},
		"state repair": {
			args: edit("repair"), spoil: []string{r1, r1 + `,"deletedWith":"` + urnOf("gone") + `"`}, afterRecovery: kept,
		},
		"state promote": {
			args: edit("promote", "loose"),
			spoil: []string{`"resources":[`, `"snippets":[{"uuid":"6f1d2c3e-0a4b-4c5d-8e6f-7a8b9c0d1e2f","name":"loose","type":"` +
				testbed.ResourceType + `","code":"","descriptor":{"name":"testbed"}}],"resources":[`},
			// The scene has no snippet, which the command may conclude only from the recovered state.
			afterRecovery: refusesAfterRecovering("loose"),
		},
		"state edit": {
			start: func(s *stack) testbed.Result {
				editor := s.file("editor", []byte("#!/bin/sh\nsed -i.old s/::r1/::new/ \"$1\" && rm \"$1.old\"\n"))
				require.NoError(s.t, os.Chmod(editor, 0o700))
				return s.converse(ours.With("EDITOR="+editor), "perform this edit?", "accept\r", "state", "edit")
			},
			afterRecovery: leaves("new", "r0", "r2"),
		},
		"state move out": {
			start: func(s *stack) testbed.Result {
				s.addOtherStack()
				return s.run(ours, edit("move", "--source", "dev", "--dest", "other", urnOf("r1"))...)
			},
			afterRecovery: leaves("r0", "r2"),
		},
		"state move in": {
			start: func(s *stack) testbed.Result {
				s.addOtherStack()
				urn := strings.Replace(urnOf("o1"), ":dev:", ":other:", 1)
				return s.run(ours, edit("move", "--source", "other", "--dest", "dev", urn)...)
			},
			afterRecovery: leaves("o1", "r0", "r1", "r2"),
		},
		"refresh --clear-pending-creates": {
			args: []string{"refresh", "--clear-pending-creates"},
			spoil: []string{`"resources":[`, `"pending_operations":[{"type":"creating","resource":{"urn":"` + urnOf("lost") +
				`","type":"` + testbed.ResourceType + `"}}],"resources":[`},
			afterRecovery: func(s *stack, result testbed.Result) {
				kept(s, result)
				assert.Empty(s.t, s.checkpoint().PendingOperations)
			},
		},
		"stack change-secrets-provider": {
			args: []string{"stack", "change-secrets-provider", "hashivault://another"},
			afterRecovery: func(s *stack, result testbed.Result) {
				kept(s, result)
				assert.Contains(s.t, string(s.checkpoint().SecretsProviders.State), "hashivault://another")
				assertPasswordsDecrypt(s.t, s.export(ours, "--show-secrets"))
			},
			locksFirst: true,
		},
		"stack rename": {
			args: []string{"stack", "rename", "renamed"}, locksFirst: true,
			afterRecovery: func(s *stack, result testbed.Result) {
				require.NoError(s.t, result.Err())
				assert.Equal(s.t, []string{"r0", "r1", "r2"}, s.stateAt(".pulumi/stacks/project/renamed.json").Names())
				assert.NotContains(s.t, s.keys(""), s.CheckpointKey())
			},
		},
		"stack rm --force": {
			args: []string{"stack", "rm", "--yes", "--force"}, locksFirst: true,
			afterRecovery: func(s *stack, result testbed.Result) {
				require.NoError(s.t, result.Err())
				assert.Equal(s.t, []string{"r0", "r1", "r2"}, s.stateAt(s.CheckpointKey()+".bak").Names())
				assert.NotContains(s.t, s.keys(""), s.CheckpointKey())
				assert.Len(s.t, s.keys(s.JournalPrefix()), 1, "the fence should outlive the stack")
			},
		},
		"stack import": {
			start:      func(s *stack) testbed.Result { return s.run(ours, "stack", "import", "--file", s.importable(deployed)) },
			locksFirst: true,
			afterRecovery: func(s *stack, result testbed.Result) {
				assert.Positive(s.t, result.ExitCode)
				assert.Contains(s.t, result.Stderr, urnOf("r2")+"  (id r2-1)")
				for key, data := range imageOf(s.t, unfinished).Objects {
					assert.Equal(s.t, data, s.object(key), key)
				}
			},
		},
		"stack import --force": {
			start: func(s *stack) testbed.Result {
				return s.run(ours, "stack", "import", "--force", "--file", s.importable(deployed))
			},
			locksFirst: true,
			afterRecovery: func(s *stack, result testbed.Result) {
				leaves("r0", "r1")(s, result)
				archived := s.keys(".pulumi/backups/project/dev/journal-")
				require.Len(s.t, archived, 1)
				assert.Contains(s.t, result.Stderr, archived[0])
				assert.Equal(s.t, []string{"r0", "r1", "r2"}, s.stateAt(archived[0]).Names())
			},
		},
		"destroy": {
			args: []string{"destroy"}, locksFirst: true,
			afterRecovery: func(s *stack, result testbed.Result) {
				assert.Equal(s.t, 23, result.ExitCode)
				assert.Equal(s.t, []string{"r2"}, s.checkpoint().Names(), "the pending creates depend on it")
				assert.Equal(s.t, []string{"r3", "r4"}, s.checkpoint().Pending(apitype.OperationTypeCreating))
				assert.Equal(s.t, []string{"r2", "r3"}, s.Provider.Names())
			},
		},
		"import": {
			start:      func(s *stack) testbed.Result { return s.run(ours, importArgs("new", s.Provider.Add("new", nil))...) },
			locksFirst: true, afterRecovery: leaves("new", "r0", "r1", "r2"),
		},
	}
}

func importArgs(name, id string) []string {
	return []string{"import", "--yes", "--skip-preview", "--generate-code=false", testbed.ResourceType, name, id}
}

func TestNoCommandLosesAnUnfinishedUpdate(t *testing.T) {
	t.Parallel()
	writers := stateWriters()
	writers["stack rm"] = stateWriter{
		args: []string{"stack", "rm", "--yes"}, afterRecovery: refusesAfterRecovering("still has resources"),
	}
	writers["stack init"] = stateWriter{
		args: []string{"stack", "init", "dev"}, afterRecovery: refusesAfterRecovering("already exists"),
	}
	subtests(t, writers, func(t *testing.T, writer stateWriter) {
		s := stage(t, servers.Files, unfinished)
		writer.afterRecovery(s, writer.run(s))
		assert.Empty(t, s.keys(".pulumi/locks/"))
	})
}

func TestNoCommandWritesBesideARunningUpdate(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntil(testbed.Before(testbed.Create, "r3"), ours, "up")
	guard := s.object(s.CheckpointKey())
	config, err := os.ReadFile(s.ConfigPath())
	require.NoError(t, err)

	writers := stateWriters()
	writers["stack init"] = stateWriter{args: []string{"stack", "init", "dev"}}
	for name, writer := range writers {
		result := writer.run(s)
		assert.Positive(t, result.ExitCode, name)
		assert.Contains(t, result.Output(), lockedMessage, name)
		require.Equal(t, guard, s.object(s.CheckpointKey()), name)
	}
	configAfter, err := os.ReadFile(s.ConfigPath())
	require.NoError(t, err)
	assert.Equal(t, config, configAfter)

	gate.Open()
	require.NoError(t, process.Wait().Err())
	assert.Equal(t, []string{"r0", "r1", "r2", "r3"}, s.checkpoint().Names())
}

// The store puts in what a real update committed, at the last moment that a command could miss it: before the lock
// for one that reads first, and else before the write, as after `pulumi cancel`.
func TestNoCommandOverwritesAnUpdateThatFinishesFirst(t *testing.T) {
	t.Parallel()
	subtests(t, stateWriters(), func(t *testing.T, writer stateWriter) {
		s, tap := stageTapped(t, deployed)
		if writer.spoil != nil {
			s.rewrite(s.CheckpointKey(), writer.spoil[0], writer.spoil[1])
		}
		moment := writeUnder(s.LockPrefix())
		if writer.locksFirst {
			moment = writeTo(s.CheckpointKey())
		}
		winner := imageOf(t, advanced).Objects[s.CheckpointKey()]
		tap.before(moment, func() { assert.NoError(t, s.backend.Put(context.Background(), s.CheckpointKey(), winner)) })

		result := writer.run(s)
		assert.Positive(t, result.ExitCode, result)
		assert.Contains(t, result.Output(), "another process changed the stack's state")
		assert.Equal(t, string(winner), string(s.object(s.CheckpointKey())))
		assert.Subset(t, s.Provider.Names(), []string{"r0", "r1"})
		assert.Empty(t, s.keys(".pulumi/locks/"))
		if slices.Contains(s.keys(""), otherStackKey) {
			assert.Equal(t, []string{"o0", "o1"}, s.stateAt(otherStackKey).Names(), "a failed move should move nothing")
		}
	})
}

func TestAnEditThatAnotherCommandOvertakesSaysToRunItAgain(t *testing.T) {
	t.Parallel()
	subtests(t, map[string][]string{"up": {"up"}, "edit": {"state", "taint", "--yes", urnOf("r0")}},
		func(t *testing.T, rival []string) {
			s, tap := stageTapped(t, deployed)
			s.Program = sceneProgram(3)
			late := make(chan *testbed.Process, 1)
			paused, resumed := make(chan struct{}), testbed.NewGate()
			tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
				if writeUnder(s.LockPrefix())(r) {
					tap.set(nil)
					assert.NoError(t, (<-late).Signal(syscall.SIGSTOP))
					close(paused)
					_ = resumed.Pass(t.Context())
				}
				store.ServeHTTP(w, r)
			})
			protect := []string{"state", "protect", "--yes", urnOf("r1")}
			process := s.start(ours, protect...)
			late <- process
			s.await(process, paused)
			s.succeed(ours, rival...)
			won := s.object(s.CheckpointKey())
			resumed.Open()
			require.NoError(t, process.Signal(syscall.SIGCONT))

			assert.Positive(t, process.Wait().ExitCode)
			assert.Contains(t, process.Output(), "run the command again")
			assert.Equal(t, won, s.object(s.CheckpointKey()))
			s.succeed(ours, protect...)
			assert.True(t, s.checkpoint().Resource("r1").Protect)
		})
}

func TestAnImportDoesNotEraseTheUpdateThatItWaitedFor(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(3)
	update, gate := s.startUntil(testbed.Before(testbed.Create), ours, "up")
	var imports []*testbed.Process
	for _, force := range []string{"--force=false", "--force"} {
		process := s.start(waiting(), "stack", "import", force, "--file", s.importable(deployed))
		s.awaitOutput(process, "Waiting up to")
		imports = append(imports, process)
	}
	gate.Open()
	require.NoError(t, update.Wait().Err())
	for _, process := range imports {
		assert.Positive(t, process.Wait().ExitCode)
		assert.Contains(t, process.Output(), "run the command again")
	}
	s.assertAtRest("r0", "r1", "r2")
}

func TestNoStackIsCreatedOverAnother(t *testing.T) {
	t.Parallel()
	subtests(t, map[string][]string{
		"init": {"stack", "init", "other", "--secrets-provider", "hashivault://testbed"}, "rename": {"stack", "rename", "other"},
	}, func(t *testing.T, args []string) {
		s, tap := stageTapped(t, deployed)
		winner := []byte(`{"version":3,"checkpoint":{"latest":{"resources":[{"urn":"urn:pulumi:other::project::a:b:C::own","type":"a:b:C"}]}}}`)
		tap.before(writeTo(otherStackKey), func() { assert.NoError(t, s.backend.Put(context.Background(), otherStackKey, winner)) })
		s.fail(ours, args...)
		assert.Equal(t, winner, s.object(otherStackKey))
		s.assertAtRest("r0", "r1")
	})
}

func TestInitNeverOverwritesAStackThatItCannotCheck(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"on": ours, "off": ours.WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s, tap := stageTapped(t, deployed)
		before := s.contents("")
		tap.refuse(func(r *http.Request) bool {
			return !anyWrite(r) && strings.Contains(r.URL.Path+r.URL.Query().Get("prefix"), ".pulumi/stacks/")
		}, http.StatusForbidden, "AccessDenied")
		refusal := s.fail(cli, "stack", "init", "dev").Stderr
		assert.Contains(t, refusal, "AccessDenied")
		assert.NotRegexp(t, "no stack named|already exists", refusal)
		assert.Equal(t, before, s.contents(""))

		s = stage(t, servers.Files, deployed)
		s.put(s.CheckpointKey()+".attrs", nil)
		assert.Contains(t, s.fail(cli, "stack", "init", "dev").Stderr, "already exists")
		assert.Equal(t, before, s.contents(""))
		s.Program = sceneProgram(3)
		s.succeed(cli, "up")
		s.assertAtRest("r0", "r1", "r2")
	})
}

func TestARunWithJournalingOffRefusesAGuardThatAppearsUnderItsLock(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(3)
	process, keyboard := s.startOnTerminal(ours.WithoutJournal(), "up", "--yes=false", "--skip-preview=false")
	s.awaitOutput(process, "Do you want to perform this update?")
	guard := imageOf(t, unfinished).Objects[s.CheckpointKey()]
	s.put(s.CheckpointKey(), guard)
	_, err := keyboard.WriteString("yes\r")
	require.NoError(t, err)

	assert.Positive(t, process.Wait().ExitCode)
	assert.Contains(t, process.Output(), "has an unfinished update")
	assert.Equal(t, string(guard), string(s.object(s.CheckpointKey())))
}
