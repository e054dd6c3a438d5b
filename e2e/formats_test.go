package e2e

import (
	"flag"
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

const formatsFolder = "testdata/journals"

var addFormats = flag.Bool("add-formats", false, "write the fixtures that "+formatsFolder+" lacks; see its README.md")

type storedFormat struct {
	kind servers.Kind
	env  []string
}

// storedFormats only ever grows.
var storedFormats = map[string]storedFormat{
	"v1-segments":   {servers.Files, nil},
	"v1-stream":     {servers.Rapid, nil},
	"v1-gzip-guard": {servers.Files, []string{"PULUMI_DIY_BACKEND_GZIP=true"}},
	"v1-zstd-guard": {servers.Files, []string{"PULUMI_DIY_BACKEND_ZSTD=true"}},
}

func TestEveryStoredFormatRecovers(t *testing.T) {
	t.Parallel()
	subtests(t, storedFormats, func(t *testing.T, format storedFormat) {
		folder := filepath.Join(formatsFolder, filepath.Base(t.Name()))
		if _, err := os.Stat(folder); err != nil && *addFormats {
			writeFormat(t, folder, format)
		}
		golden, err := os.ReadFile(filepath.Join(folder, "recovered.json"))
		require.NoError(t, err)
		want, err := testbed.ParseExport(golden)
		require.NoError(t, err)
		// The file pins every field. These lines say why it is right.
		require.Equal(t, []string{"created", "replaced", "same", "updated"}, want.Names())
		require.Equal(t, []string{"pending"}, want.Pending(apitype.OperationTypeCreating))
		require.EqualValues(t, "replaced-2", want.Resource("replaced").ID)
		require.EqualValues(t, 2, want.Resource("updated").Outputs["size"])

		// A copy in a plain folder must recover too.
		for kind := range map[servers.Kind]bool{format.kind: true, servers.Files: true} {
			s := newProject(t, newBackend(t, kind, servers.Options{}), testbed.StackOptions{})
			s.load(filepath.Join(folder, "state"))
			s.recoverJournal()
			got := s.export(ours, "--show-secrets")
			assert.Equal(t, want.Resources, got.Resources, kind)
			assert.Equal(t, want.PendingOperations, got.PendingOperations, kind)
			assertPasswordsDecrypt(t, got)
		}
	})
}

func writeFormat(t *testing.T, folder string, format storedFormat) {
	cli := ours.With(format.env...)
	s := newStackOn(t, newBackend(t, format.kind, servers.Options{}), testbed.StackOptions{UsePassphrase: true})
	password := testbed.Secret(scenePassword)
	resources := func(version int) []testbed.Resource {
		return []testbed.Resource{
			{Name: "same", Inputs: testbed.Values{"password": password}},
			{Name: "updated", Inputs: testbed.Values{"password": password, "size": version}},
			{Name: "replaced", Inputs: testbed.Values{"password": password, "replace": version}, DeleteBeforeReplace: true},
			{Name: "created", Inputs: testbed.Values{"password": password}},
			{Name: "pending", Inputs: testbed.Values{"password": password}},
		}
	}
	s.Program.Resources = testbed.Chain(resources(1)[:3])
	s.succeed(cli, "up")
	s.Program.Resources = testbed.Chain(resources(2))
	s.killAt(testbed.Before(testbed.Create, "pending"), cli, "up")
	s.cancel()

	image, err := s.Capture(t.Context(), s.backend)
	require.NoError(t, err)
	save := func(name string, data []byte) {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, data, 0o644))
	}
	for key, data := range image.Objects {
		save(strings.Replace(key, ".pulumi/", "state/", 1), data)
	}
	s.recoverJournal()
	save("recovered.json", []byte(s.succeed(cli, "stack", "export", "--show-secrets").Stdout))
}
