package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const versionsFixture = "testdata/backends/7dc859f"

// load puts a stored `.pulumi` folder in the backend.
func (s *stack) load(folder string) {
	s.t.Helper()
	stored := os.DirFS(folder)
	require.NoError(s.t, fs.WalkDir(stored, ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(stored, key)
		s.put(".pulumi/"+key, data)
		return err
	}))
}

// save is the reverse of load.
func (s *stack) save(folder string) {
	s.t.Helper()
	for key, data := range s.contents(".pulumi/") {
		if !strings.HasPrefix(key, ".pulumi/tmp/") && !strings.HasSuffix(key, ".attrs") {
			saveFile(s.t, filepath.Join(folder, strings.TrimPrefix(key, ".pulumi/")), []byte(data))
		}
	}
}

func saveFile(t *testing.T, path string, data []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

// assertVersions checks a stack's numbers, and what each version holds.
func (s *stack) assertVersions(want map[int][]string) {
	s.t.Helper()
	got := map[int][]string{}
	for _, number := range numbersOf(s.log()) {
		got[number] = s.export(ours.Bare(), "--version", fmt.Sprint(number), "--stack", s.FullName()).Names()
	}
	assert.Equal(s.t, want, got)
}

func TestABackendThatTheSecondReleaseWroteOpensWhole(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(versionsFixture); err != nil && *releasedCLI != "" {
		writeVersionsFixture(t)
	}
	subtests(t, map[string]func(*testing.T, *stack){
		"pruned": func(t *testing.T, s *stack) {
			before := s.contents("")
			verified := s.succeed(ours, "state", "verify", "--all", "--secrets").Stdout
			assert.Contains(t, verified, "organization/project/pruned: ok (2 versions")
			assert.Contains(t, s.succeed(ours, "stack", "ls", "--json").Stdout, `"resourceCount": 5`)
			assert.Equal(t, before, s.contents(""))

			s.succeed(ours, "state", "restore", "--version", "3", "--yes")
			s.assertVersions(map[int][]string{3: {"a", "b"}, 4: {"a", "b", "large"}, 5: {"a", "b"}})
			state := s.export(upstream, "--show-secrets")
			assert.True(t, state.Resource("a").Protect)
			assertPasswordsDecrypt(t, state)
		},
		"removed": func(t *testing.T, s *stack) {
			assert.Contains(t, s.succeed(ours, "state", "restore", "--yes").Stdout, "as version 3")
			state := s.export(upstream, "--show-secrets")
			assert.Equal(t, []string{"c", "d"}, state.Names())
			assertPasswordsDecrypt(t, state)
			config := s.succeed(upstream, "config", "--show-secrets").Stdout
			assert.Regexp(t, `colour +blue`, config)
			assert.Regexp(t, `token +t0ken`, config)
			assert.Equal(t, "storage\n", s.succeed(upstream, "stack", "tag", "get", "team").Stdout)
		},
		// The source has been pruned past all that the target has, so only the receipt shows that they are one stack.
		"copied": func(t *testing.T, s *stack) {
			source := s.at(newBackend(t, servers.Files, servers.Options{}))
			source.load(filepath.Join(versionsFixture, "source", "state"))
			assert.Equal(t, 1, source.copyTo(s.backend).Stacks[0].Versions)
			s.assertVersions(map[int][]string{1: {"e"}, 2: {"e", "f"}})
			assert.Equal(t, []string{"e", "f"}, s.checkpoint().Names())
		},
		"killed": func(t *testing.T, s *stack) {
			s.recoverJournal()
			assert.Equal(t, []int{2, 1}, numbersOf(s.log()))
			state := s.export(upstream, "--show-secrets")
			assert.Equal(t, []string{"g", "h"}, state.Names())
			assert.Equal(t, []string{"i"}, state.Pending(apitype.OperationTypeCreating))
			assertPasswordsDecrypt(t, state)
		},
		"rescued": func(t *testing.T, s *stack) {
			data, err := os.ReadFile(filepath.Join(versionsFixture, "rescue.json"))
			require.NoError(t, err)
			s.succeed(ours.Bare(), s.journalArgs("recover", "--rescue-file", s.file("rescue.json", data))...)
			assert.Equal(t, []int{2, 1}, numbersOf(s.log()))
			state := s.export(upstream, "--show-secrets")
			assert.Equal(t, []string{"j", "k"}, state.Names())
			assert.Empty(t, state.PendingOperations)
			assertPasswordsDecrypt(t, state)
		},
	}, func(t *testing.T, test func(*testing.T, *stack)) {
		// On S3 an object's version is the hash of its bytes, so the stored summary is still tied to its checkpoint.
		s := newProject(t, newBackend(t, servers.S3, servers.Options{}), testbed.StackOptions{Name: filepath.Base(t.Name())})
		s.load(filepath.Join(versionsFixture, "state"))
		test(t, s)
	})
}

func writeVersionsFixture(t *testing.T) {
	cli := testbed.CLI{Path: *releasedCLI, Env: ours.Env}
	backend, tap := newTappedBackend(t)
	s := newProject(t, backend, testbed.StackOptions{UsePassphrase: true})
	declare := func(s *stack, names ...string) {
		for _, name := range names {
			s.Program.Resources = append(s.Program.Resources,
				testbed.Resource{Name: name, Inputs: testbed.Values{"password": testbed.Secret(scenePassword)}})
		}
		s.Program.Resources = testbed.Chain(s.Program.Resources)
	}
	deploy := func(s *stack, name string) {
		declare(s, name)
		s.succeed(cli, "up")
	}
	begin := func(s *stack, name string) {
		s.Name, s.Program = name, testbed.Program{}
		require.NoError(t, s.Init(t.Context(), cli))
	}

	begin(s, "pruned")
	deploy(s, "a")
	deploy(s, "b")
	s.succeed(cli, "state", "protect", "--yes", "urn:pulumi:pruned::project::"+testbed.ResourceType+"::a")
	declare(s, "large")
	s.Program.Resources[2].Inputs["padding"] = strings.Repeat("large enough for a summary ", 120)
	s.succeed(cli, "up")
	s.succeed(cli, "state", "prune", "--keep", "2", "--yes")

	begin(s, "removed")
	s.succeed(cli, "config", "set", "colour", "blue")
	s.succeed(cli, "config", "set", "--secret", "token", "t0ken")
	s.succeed(cli, "stack", "tag", "set", "team", "storage")
	deploy(s, "c")
	deploy(s, "d")
	s.succeed(cli, "stack", "rm", "--yes", "--force")

	source := s.at(newBackend(t, servers.Files, servers.Options{}))
	begin(source, "copied")
	deploy(source, "e")
	source.succeed(cli.With(backend.Env()...), copyArgs(backend)...)
	deploy(source, "f")
	source.succeed(cli, "state", "prune", "--keep", "1", "--yes")

	begin(s, "killed")
	deploy(s, "g")
	declare(s, "h", "i")
	s.killAt(testbed.After(testbed.Create, "i"), cli, "up")
	s.succeed(cli, "cancel", "--yes")

	begin(s, "rescued")
	deploy(s, "j")
	declare(s, "k")
	process, gate := s.startUntil(testbed.Before(testbed.Create, "k"), cli.With("PULUMI_DIY_BACKEND_STORE_TIMEOUT=1s"), "up")
	tap.refuse(anyWrite, http.StatusForbidden, "ExpiredToken")
	gate.Open()
	named := rescuePath.FindStringSubmatch(process.Wait().Stderr)
	require.NotNil(t, named)
	rescue, err := os.ReadFile(named[1])
	require.NoError(t, err)
	tap.set(nil)
	s.succeed(cli, "cancel", "--yes")

	s.save(filepath.Join(versionsFixture, "state"))
	source.save(filepath.Join(versionsFixture, "source", "state"))
	saveFile(t, filepath.Join(versionsFixture, "rescue.json"), rescue)
}
