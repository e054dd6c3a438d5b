package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// A scene is a stack at one moment. The real CLI makes each once, and tests copy it.
type scene int

const (
	// deployed holds r0 and r1, and the output "first".
	deployed scene = iota
	// advanced is deployed after an update that added r2.
	advanced
	// killed is deployed after SIGKILL ended an update. That created r2, and left r3 and r4 pending. The
	// provider has r3 and not r4. The lock is still there.
	killed
	// unfinished is killed without the lock.
	unfinished
)

const (
	scenePassword = "correct horse battery staple"
	lockedMessage = "the stack is currently locked by"
)

func sceneProgram(count int) testbed.Program {
	resources := testbed.Resources(count, testbed.Values{"password": testbed.Secret(scenePassword)})
	for i := 3; i < count; i++ {
		resources[i].DependsOn = []string{"r2"}
	}
	return testbed.Program{Resources: resources, Outputs: testbed.Values{"first": testbed.IDOf("r0")}}
}

func urnOf(name string) string {
	return "urn:pulumi:dev::project::" + testbed.ResourceType + "::" + name
}

var scenes struct {
	sync.Mutex
	images map[scene]testbed.Image
}

func imageOf(t *testing.T, which scene) testbed.Image {
	t.Helper()
	scenes.Lock()
	defer scenes.Unlock()
	if scenes.images == nil {
		scenes.images = makeScenes(t)
	}
	return scenes.images[which]
}

func makeScenes(t *testing.T) map[scene]testbed.Image {
	images := map[scene]testbed.Image{}
	s := newStack(t, servers.Files)
	capture := func(which scene) {
		image, err := s.Capture(t.Context(), s.backend)
		require.NoError(t, err)
		image.Objects[s.CheckpointKey()+".bak"] = s.object(s.CheckpointKey() + ".bak")
		images[which] = image
	}
	s.Program = sceneProgram(2)
	s.succeed(ours, "up")
	capture(deployed)
	s.Program = sceneProgram(3)
	s.succeed(ours, "up")
	capture(advanced)

	require.NoError(t, s.Restore(t.Context(), images[deployed], s.backend))
	s.Program = sceneProgram(5)
	created := s.Provider.Hold(testbed.After(testbed.Create, "r3"))
	process, _ := s.startUntil(testbed.Before(testbed.Create, "r4"), ours, "up")
	s.await(process, created.Reached())
	process.Kill()
	process.Wait()
	// No process can have an id this large, whereas the real one may be given out again while the tests run.
	lock := s.keys(s.LockPrefix())[0]
	s.put(lock, regexp.MustCompile(`"pid":\d+`).ReplaceAll(s.object(lock), []byte(`"pid":99999999`)))
	capture(killed)
	s.remove(s.keys(s.LockPrefix())...)
	capture(unfinished)
	return images
}

// stage copies a scene to a new backend. The program is the one that the scene's last update ran.
func stage(t *testing.T, kind servers.Kind, which scene) *stack {
	t.Helper()
	return stageOn(t, newBackend(t, kind, servers.Options{}), which)
}

func stageOn(t *testing.T, backend servers.Backend, which scene) *stack {
	t.Helper()
	s := newProject(t, backend, testbed.StackOptions{})
	require.NoError(t, s.Restore(t.Context(), imageOf(t, which), backend))
	s.Program = sceneProgram(map[scene]int{deployed: 2, advanced: 3, killed: 5, unfinished: 5}[which])
	return s
}

// subtests runs one parallel subtest for each case.
func subtests[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cases[name])
		})
	}
}

func (s *stack) put(key string, data []byte) {
	s.t.Helper()
	require.NoError(s.t, s.backend.Put(s.t.Context(), key, data))
}

func (s *stack) remove(keys ...string) {
	s.t.Helper()
	for _, key := range keys {
		require.NoError(s.t, s.backend.Delete(s.t.Context(), key))
	}
}

// rewrite replaces text in an object.
func (s *stack) rewrite(key, old, replacement string) {
	s.t.Helper()
	text := string(s.object(key))
	require.Contains(s.t, text, old)
	s.put(key, []byte(strings.Replace(text, old, replacement, 1)))
}

// contents returns every object under a prefix.
func (s *stack) contents(prefix string) map[string]string {
	s.t.Helper()
	objects := map[string]string{}
	for _, key := range s.keys(prefix) {
		objects[key] = string(s.object(key))
	}
	return objects
}

// file writes a file in the project's folder, and returns its path.
func (s *stack) file(name string, data []byte) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.WriteFile(path, data, 0o600))
	return path
}

// journalArgs spells a `state journal` command so that it works in any folder.
func (s *stack) journalArgs(args ...string) []string {
	return slices.Concat([]string{"state", "journal"}, args, []string{"--stack", s.FullName()})
}

// paste runs a line as a person would: in bash, with the CLI on the path.
func (s *stack) paste(cli testbed.CLI, line string) testbed.Result {
	s.t.Helper()
	cli = cli.With(cli.SearchPath())
	cli.Path = "bash"
	return s.succeed(cli, "-c", line)
}

// printedCommands returns the lines of a message that are commands.
func printedCommands(message string) []string {
	var commands []string
	for line := range strings.Lines(message) {
		if strings.HasPrefix(line, " ") && strings.HasPrefix(strings.TrimSpace(line), "pulumi ") {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// converse runs a command on a terminal, and types an answer at its prompt.
func (s *stack) converse(cli testbed.CLI, prompt, answer string, args ...string) testbed.Result {
	s.t.Helper()
	process, keyboard := s.startOnTerminal(cli, args...)
	s.awaitUnlessEnded(process, func() bool { return strings.Contains(process.Output(), prompt) })
	_, _ = keyboard.WriteString(answer) // The command may have ended before it asked.
	return process.Wait()
}

func (s *stack) startOnTerminal(cli testbed.CLI, args ...string) (process *testbed.Process, keyboard *os.File) {
	s.t.Helper()
	const spawn = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])) & 255)"
	cli.Wrapper = append([]string{"python3", "-c", spawn}, cli.Wrapper...)
	cli = cli.With("TERM=screen") // Under any other name, the CLI waits 5 s for the terminal to tell its colours.
	input, keyboard, err := os.Pipe()
	require.NoError(s.t, err)
	defer input.Close()
	cli.Stdin = input
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	if args[0] == "up" { // It needs the program.
		process, err = s.Start(ctx, cli, args...)
	} else {
		process, err = testbed.Start(ctx, s.Command(cli, args...))
	}
	s.t.Cleanup(func() {
		cancel()
		assert.NoError(s.t, keyboard.Close())
	})
	require.NoError(s.t, err)
	return process, keyboard
}

func parseJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// assertAtRest checks that the stack is clean and unlocked, and holds just what the provider does.
func (s *stack) assertAtRest(names ...string) {
	s.t.Helper()
	state := s.checkpoint()
	assert.False(s.t, state.IsGuarded())
	assert.Equal(s.t, names, state.Names())
	assert.Empty(s.t, state.PendingOperations)
	assert.Empty(s.t, testbed.Audit(state, s.Provider.Things(), nil))
	assert.Empty(s.t, s.keys(s.LockPrefix()))
}
