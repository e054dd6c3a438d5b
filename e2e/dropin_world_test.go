package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const worldSecrets = "hashivault://testbed"

// world is one CLI with a backend, a project and a cloud of its own.
type world struct {
	*stack
	cli testbed.CLI
	// results are those of the move that is being played.
	results []testbed.Result
	// live is an update that is held at gate.
	live *testbed.Process
	gate *testbed.Gate
	// exports remembers what an unfinished stack gave, by the objects that it was made from.
	exports map[string]testbed.State
}

func newWorld(t *testing.T, kind servers.Kind, cli testbed.CLI) *world {
	s := newProject(t, newBackend(t, kind, servers.Options{}), testbed.StackOptions{})
	return &world{stack: s, cli: cli.With("PULUMI_STACK="), exports: map[string]testbed.State{}}
}

func (w *world) launch(cli testbed.CLI, args ...string) *testbed.Process {
	if isEngineCommand(args[0]) {
		args = append(args, "--parallel=1") // So that both worlds come to the same call of the provider.
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	process, err := w.Start(ctx, cli, args...)
	w.t.Cleanup(func() {
		if cancel(); err == nil {
			process.Wait()
		}
	})
	require.NoError(w.t, err)
	return process
}

func isEngineCommand(word string) bool {
	return slices.Contains([]string{"up", "preview", "refresh", "destroy", "import"}, word)
}

func (w *world) note(result testbed.Result) testbed.Result {
	w.results = append(w.results, result)
	return result
}

func (w *world) do(args ...string) testbed.Result { return w.note(w.launch(w.cli, args...).Wait()) }

// begin leaves a command live at the nth moment of a change, unless it ends first.
func (w *world) begin(nth int, args ...string) {
	gate := testbed.NewGate()
	defer w.Provider.On(testbed.Nth(nth, testbed.Changes), func(ctx context.Context, _ testbed.Event) error { return gate.Pass(ctx) })()
	process := w.launch(w.cli, args...)
	select {
	case <-gate.Reached():
		w.live, w.gate = process, gate
	case <-process.Done():
		w.note(process.Wait())
	}
}

func (w *world) finish() {
	if w.live != nil {
		w.gate.Open()
		w.note(w.live.Wait())
		w.live = nil
	}
}

// kill notes no result, since how much a killed process has printed is a matter of chance.
func (w *world) kill() {
	if w.live != nil {
		w.live.Kill()
		w.live.Wait()
		w.live = nil
	}
}

// sdkCommand is how the Automation API runs a CLI.
type sdkCommand func(env, args []string) testbed.Result

func (sdkCommand) Version() semver.Version { return semver.MustParse("3.275.0") }

func (c sdkCommand) Run(_ context.Context, _ string, _ io.Reader, _, _ []io.Writer, env []string, args ...string) (string, string, int, error) {
	result := c(env, args)
	return result.Stdout, result.Stderr, result.ExitCode, result.Err()
}

// automate runs a script of the Automation API. Its error counts as one more result.
func (w *world) automate(script func(context.Context, auto.Workspace) error) {
	workspace, err := auto.NewLocalWorkspace(w.t.Context(), auto.WorkDir(w.Dir), auto.SecretsProvider(worldSecrets),
		auto.Pulumi(sdkCommand(func(env, args []string) testbed.Result {
			at := slices.Index(append(slices.Clone(args), "--"), "--")
			args = slices.Insert(slices.Clone(args), at, "--non-interactive")
			return w.note(w.launch(w.cli.With(env...).With("PULUMI_AUTOMATION_API=true"), args...).Wait())
		})))
	require.NoError(w.t, err)
	ending := testbed.Result{Args: []string{"script", "ends"}}
	if script(w.t.Context(), workspace) != nil {
		ending.ExitCode = 1
	}
	w.note(ending)
}

// errorClass is what the SDK makes of a result.
func errorClass(t *testing.T, result testbed.Result) (classes []string) {
	workspace, err := auto.NewLocalWorkspace(t.Context(), auto.WorkDir(os.TempDir()),
		auto.Pulumi(sdkCommand(func(_, _ []string) testbed.Result { return result })))
	require.NoError(t, err)
	err = workspace.SelectStack(t.Context(), "any")
	for class, is := range map[string]func(error) bool{
		"concurrent update": auto.IsConcurrentUpdateError, "no such stack": auto.IsSelectStack404Error,
		"stack exists": auto.IsCreateStack409Error, "runtime": auto.IsRuntimeError, "engine": auto.IsUnexpectedEngineError,
	} {
		if is(err) {
			classes = append(classes, class)
		}
	}
	slices.Sort(classes)
	return classes
}

const worldStacks = ".pulumi/stacks/project/"

// stored returns a stack's checkpoint, and false if there is none.
func (w *world) stored(name string) (testbed.State, bool) {
	key := worldStacks + name + ".json"
	if !slices.Contains(w.keys(key), key) {
		return testbed.State{}, false
	}
	envelope := parseJSON[struct {
		Features   []string
		Checkpoint struct{ Latest apitype.DeploymentV3 }
	}](w.t, string(w.object(key)))
	return testbed.State{DeploymentV3: envelope.Checkpoint.Latest, Features: envelope.Features}, true
}

// state is stored, with the changes of an unfinished update.
func (w *world) state(name string) (testbed.State, bool) {
	state, exists := w.stored(name)
	if !state.IsGuarded() {
		return state, exists
	}
	objects := strings.Join(w.keys(".pulumi/journal/project/"+name+"/"), " ")
	if _, known := w.exports[objects]; !known {
		export := w.launch(w.cli, "stack", "export", "--stack", name).Wait()
		require.NoError(w.t, export.Err())
		state, err := testbed.ParseExport([]byte(export.Stdout))
		require.NoError(w.t, err)
		w.exports[objects] = state
	}
	return w.exports[objects], true
}

func (w *world) localFiles() []string {
	files, err := filepath.Glob(filepath.Join(w.Dir, "*.*"))
	require.NoError(w.t, err)
	return files
}

func (w *world) read(file string) []byte {
	data, err := os.ReadFile(file)
	require.NoError(w.t, err)
	return data
}

// describeStack has the shape of an export.
func (w *world) describeStack(name string) string {
	state, exists := w.state(name)
	text, err := json.MarshalIndent(map[string]any{
		"stack": name, "exists": exists, "locks": len(w.keys(".pulumi/locks/organization/project/" + name + "/")), "deployment": state,
	}, "", " ")
	require.NoError(w.t, err)
	return w.steady(string(text))
}

// describeRest gives the configuration and the cloud.
func (w *world) describeRest() string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", " ")
	for _, file := range w.localFiles() {
		if strings.HasSuffix(file, ".yaml") {
			fmt.Fprintf(&out, "%s\n%s", filepath.Base(file), w.read(file))
		}
	}
	require.NoError(w.t, encoder.Encode(w.Provider.Things()))
	return w.steady(out.String())
}

// become makes this world a copy of another, neither of which has a live update.
func (w *world) become(other *world) {
	w.remove(w.keys("")...)
	// In order, since history entries that were stamped just now are numbered as the store takes them.
	contents := other.contents("")
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		w.put(key, []byte(contents[key]))
	}
	var failures []error
	for _, file := range w.localFiles() {
		failures = append(failures, os.Remove(file))
	}
	require.NoError(w.t, errors.Join(failures...))
	for _, file := range other.localFiles() {
		w.file(filepath.Base(file), other.read(file))
	}
	w.Provider.Mirror(other.Provider)
}

type rewrite struct {
	pattern     *regexp.Regexp
	replacement string
}

func rewriting(pattern, replacement string) rewrite {
	return rewrite{regexp.MustCompile(pattern), replacement}
}

func (r rewrite) apply(text string) string { return r.pattern.ReplaceAllString(text, r.replacement) }

// chance is what also differs between two runs of one CLI.
var chance = []rewrite{
	rewriting(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d| [+-]\d{4} \w+)`, "TIME"),
	rewriting(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, "UUID"),
	rewriting(`("?(?:ciphertext|encryptedkey|secure|salt|encryptionsalt)"?: ?"?)[\w+/=:]+`, "${1}RANDOM"),
	rewriting(`\b(now|\d+ (second|minute)s? ago)\b`, "LATELY"),
	rewriting(`pid \d+`, "pid PID"),
	rewriting(`(?m) ?\(\d+(\.\d+)?s\)|^Duration: .*$|^@ \w+\.+\n|^\.+\n`, ""),
	rewriting(`(?m)^SDK .* WARN Response has no supported checksum.*\n`, ""), // The emulator sends none.
	rewriting(`[ \t]+`, " "),
}

// steady takes chance out of a text.
func (w *world) steady(text string) string {
	location, _, _ := strings.Cut(w.backend.URL(), "?")
	text = strings.NewReplacer(w.backend.URL(), "BACKEND", location, "BACKEND", filepath.Dir(w.Dir), "HOME").Replace(text)
	for _, r := range chance {
		text = r.apply(text)
	}
	return text
}
