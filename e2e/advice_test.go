package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// followAdvice runs `status` and its commands, unread, until it exits with 0. It returns the commands.
func (s *stack) followAdvice() (ran []string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		result := s.run(ours.Bare(), s.journalArgs("status", "--json")...)
		if result.ExitCode == 0 {
			return ran
		}
		status := parseJSON[statusJSON](s.t, result.Stdout)
		if status.Status == "running" {
			time.Sleep(time.Second)
			continue
		}
		require.NotEmpty(s.t, status.Next, "there is no way out:\n%s", result)
		require.Less(s.t, len(ran), 4, "the advice goes round in circles: %q", ran)
		for _, command := range status.Next {
			s.paste(ours.Bare(), command)
			ran = append(ran, command)
		}
	}
	require.FailNow(s.t, "the stack stays locked")
	return nil
}

var injuries = map[string]func(*stack, string){
	"cut":     (*stack).truncate,
	"emptied": func(s *stack, key string) { s.put(key, nil) },
	"deleted": func(s *stack, key string) { s.remove(key) },
	"flipped": func(s *stack, key string) {
		data := s.object(key)
		data[len(data)/2] ^= 0x20
		s.put(key, data)
	},
}

// killedFirstRun is a new stack's first update, killed with r0 and r1 done and r2 unanswered. No .bak holds its base.
func killedFirstRun(t *testing.T) testbed.Image {
	s := newStack(t, servers.Files)
	s.Program = sceneProgram(3)
	s.Program.Resources = testbed.Chain(s.Program.Resources)
	s.killAt(testbed.After(testbed.Create, "r2"), ours, "up")
	s.remove(s.keys(s.LockPrefix())...)
	image, err := s.Capture(t.Context(), s.backend)
	require.NoError(t, err)
	return image
}

func TestAdviceLeadsOutOfDamageToAnyObject(t *testing.T) {
	t.Parallel()
	kinds := []string{"cut", "deleted", "emptied", "flipped"}
	for name, image := range map[string]testbed.Image{"killed": imageOf(t, killed), "first run": killedFirstRun(t)} {
		require.Greater(t, len(image.Objects), 5)
		for i, key := range slices.Sorted(maps.Keys(image.Objects)) {
			chosen := kinds
			if path.Base(key) == "meta.yaml" {
				chosen = []string{"deleted"} // Upstream reads it before any command starts, and names it if it cannot.
			} else if name == "first run" && path.Ext(key) == ".seg" {
				chosen = kinds[i%len(kinds):][:1] // It has many, and the other scene has each injury of each.
			}
			for _, injury := range chosen {
				t.Run(fmt.Sprintf("%s/%s/%s", name, path.Base(key), injury), func(t *testing.T) {
					t.Parallel()
					s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{})
					require.NoError(t, s.Restore(t.Context(), image, s.backend))
					injuries[injury](s, key)
					ran := strings.Join(s.followAdvice(), "\n")
					if !strings.Contains(key, "/journal/") {
						assert.NotContains(t, ran, "discard")
					}
					assert.NotContains(t, ran, "pulumi cancel")
					s.assertLostOnlyWhatWasIn(image, key)
					assertPasswordsDecryptIfAny(t, s.export(upstream, "--show-secrets"))
				})
			}
		}
	}
}

func assertPasswordsDecryptIfAny(t *testing.T, state testbed.State) {
	if len(state.Names()) > 0 {
		assertPasswordsDecrypt(t, state)
	}
}

// assertLostOnlyWhatWasIn requires each thing's id in the state if an object other than the destroyed one held it,
// and else at least its pending create if another held that.
func (s *stack) assertLostOnlyWhatWasIn(image testbed.Image, destroyed string) {
	s.t.Helper()
	survives := func(text string) bool {
		for key, data := range image.Objects {
			if key != destroyed && strings.Contains(string(data), text) {
				return true
			}
		}
		return false
	}
	stored := string(s.object(s.CheckpointKey()))
	for _, thing := range s.Provider.Things() {
		for _, record := range []string{`"id":"` + thing.ID + `"`, `"` + urnOf(thing.Name) + `"`} {
			if survives(record) {
				assert.Contains(s.t, stored, record)
			}
		}
	}
	if path.Ext(destroyed) != ".seg" || path.Base(destroyed) == "0000000000.seg" {
		assert.Empty(s.t, testbed.Audit(s.checkpoint(), s.Provider.Things(), nil))
	}
}

func TestOneCommandPutsBackAKilledRunsCheckpoint(t *testing.T) {
	t.Parallel()
	edit := func(old, replacement string) func(*stack, string) {
		return func(s *stack, key string) { s.rewrite(key, old, replacement) }
	}
	subtests(t, map[string]func(*stack, string){
		"cut": injuries["cut"], "deleted": injuries["deleted"],
		"format digit": edit(`"format":1`, `"format":3`),
		"author":       edit(`"host":"`, `"host":"x`),
		"epoch": func(s *stack, key string) {
			s.rewrite(key, path.Base(path.Dir(s.keys(s.JournalPrefix())[0])), strings.Repeat("a", 32))
		},
	}, func(t *testing.T, injure func(*stack, string)) {
		s := stage(t, servers.S3, killed)
		injure(s, s.CheckpointKey())
		damaged := s.contents(s.CheckpointKey())
		all := s.run(ours.Bare(), "state", "journal", "status", "--all")
		assert.Equal(t, 22, all.ExitCode, all)
		next := "pulumi state journal recover --from-backup --take-over --stack " + s.FullName()
		assert.Contains(t, all.Stdout, "Next:    "+next+"\n")
		assert.Contains(t, s.fail(waiting(), "stack", "init", "dev").Stderr, "--from-backup")
		assert.Equal(t, damaged, s.contents(s.CheckpointKey()))

		s.paste(ours.Bare(), next)
		s.assertRecovered()
		var evidence []string
		for key, data := range s.contents(".pulumi/backups/") {
			if strings.HasSuffix(key, ".damaged") {
				evidence = append(evidence, data)
			}
		}
		original, existed := damaged[s.CheckpointKey()]
		assert.Equal(t, existed, slices.Contains(evidence, original))
	})
}

func TestAdviceLeadsOutOfDamageToACleanCheckpoint(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*stack, string){"cut": injuries["cut"], "emptied": injuries["emptied"], "deleted": injuries["deleted"]},
		func(t *testing.T, injure func(*stack, string)) {
			s := stage(t, servers.Files, deployed)
			s.Program = sceneProgram(3)
			s.succeed(ours, "up")
			injure(s, s.CheckpointKey())
			assert.Equal(t, 22, s.run(ours.Bare(), "state", "journal", "status", "--all").ExitCode)
			assert.Contains(t, s.fail(ours, "up").Stderr, "--from-backup")
			assert.Len(t, s.followAdvice(), 1)
			s.assertAtRest("r0", "r1", "r2")
		})
}

// stages are the moments of an update, each as the first request of its kind.
func stages(s *stack) map[string]func(*http.Request) bool {
	var checkpointWrites atomic.Int64
	return map[string]func(*http.Request) bool{
		"lock":     writeUnder(s.LockPrefix()),
		"manifest": writeTo("0000000000.seg"),
		"guard":    writeTo(s.CheckpointKey()),
		"result":   func(r *http.Request) bool { return writeTo(".seg")(r) && len(s.Provider.Things()) > 2 },
		"commit":   func(r *http.Request) bool { return writeTo(s.CheckpointKey())(r) && checkpointWrites.Add(1) == 2 },
		"history":  s.writeOfTheRunsVersion(4),
		"unlock":   func(r *http.Request) bool { return r.Method == http.MethodDelete && writeUnder(s.LockPrefix())(r) },
	}
}

func TestAdviceLeadsOutOfAnyInterruptionAtAnyStage(t *testing.T) {
	t.Parallel()
	signalled := func(signal syscall.Signal) func(*testbed.Process) bool {
		return func(p *testbed.Process) bool { _ = p.Signal(signal); return false }
	}
	// Each returns whether the store refuses from then on.
	for name, interrupt := range map[string]func(*testbed.Process) bool{
		"SIGINT": signalled(syscall.SIGINT), "SIGTERM": signalled(syscall.SIGTERM), "SIGHUP": signalled(syscall.SIGHUP),
		"SIGKILL": signalled(syscall.SIGKILL), "refusal": func(*testbed.Process) bool { return true },
	} {
		for moment := range stages(&stack{Stack: &testbed.Stack{}}) {
			t.Run(name+"/"+moment, func(t *testing.T) {
				t.Parallel()
				s, tap := stageTapped(t, deployed)
				s.Program = sceneProgram(4)
				started, isDue := make(chan *testbed.Process, 1), stages(s)[moment]
				var reached, refusing atomic.Bool
				strike := sync.OnceFunc(func() { refusing.Store(interrupt(<-started)); reached.Store(true) })
				tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
					if isDue(r) {
						strike()
					}
					if refusing.Load() {
						servers.WriteS3Error(w, http.StatusForbidden, "AccessDenied")
					} else {
						store.ServeHTTP(w, r)
					}
				})
				process := s.start(ours.With("PULUMI_DIY_BACKEND_STORE_TIMEOUT=1s"), "up")
				started <- process
				result := process.Wait()
				require.True(t, reached.Load())
				assert.NotContains(t, result.Output(), "import --force")

				tap.set(nil)
				ran := s.followAdvice()
				assert.Empty(t, testbed.Audit(s.checkpoint(), s.Provider.Things(), result.Seen))
				assert.NotContains(t, strings.Join(ran, "\n"), "discard")
				if name != "SIGKILL" {
					assert.Empty(t, testbed.Untracked(s.checkpoint(), s.Provider.Things()))
				}
				if name != "SIGKILL" && name != "refusal" {
					assert.Empty(t, ran, "a signal should leave nothing to do")
				}
			})
		}
	}
}
