package checkpoint

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const export = `{"version":4,"features":["taint"],"deployment":` + deployment + "}\r\n"

// savedForms returns a text in each form that people's tools leave it in.
func savedForms(t testing.TB, text []byte) map[string][]byte {
	t.Helper()
	must := func(data []byte, err error) []byte {
		require.NoError(t, err)
		return data
	}
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text))
	return map[string][]byte{
		"plain":           text,
		"UTF-8 with BOM":  append([]byte("\xef\xbb\xbf"), text...),
		"UTF-16LE":        utf16,
		"UTF-16BE":        must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(text)),
		"gzip":            must(Compress(text, compressions[1])),
		"zstd":            must(Compress(text, compressions[2])),
		"UTF-16 and gzip": must(Compress(utf16, compressions[1])),
	}
}

func TestReadImportTakesExportsAndCheckpointsInAnyForm(t *testing.T) {
	want := apitype.UntypedDeployment{Version: 4, Features: []string{"taint"}, Deployment: []byte(deployment)}
	for source, text := range map[string]string{
		"export":                      export,
		"our .bak, backup or history": string(clean().plain()),
		"upstream's":                  "{\n  \"version\": 4,\n  \"features\": [\"taint\"],\n  \"checkpoint\": " + body + "\n}\n",
	} {
		for form, data := range savedForms(t, []byte(text)) {
			got, err := readImport(bytes.NewReader(data))
			require.NoError(t, err, "%s, %s", source, form)
			assert.Equal(t, marshalled(t, want), marshalled(t, got), "%s, %s", source, form)
		}
	}
}

func TestReadImportTakesTheStateInAGuardAndSaysSo(t *testing.T) {
	for form, data := range savedForms(t, guarded().plain()) {
		warning := ""
		got, err := readImportWarning(bytes.NewReader(data), func(message string) { warning = message })
		require.NoError(t, err, form)
		assert.JSONEq(t, export, marshalled(t, got), form)
		assert.Contains(t, warning, "none of its changes", form)
	}
}

func marshalled(t *testing.T, value any) string {
	data, err := Marshal(value)
	require.NoError(t, err)
	return string(data)
}

// huge claims a size, and fails the test that reads it.
type huge struct {
	*os.File
	t *testing.T
}

func (h huge) Read([]byte) (int, error) {
	h.t.Error("the file was read")
	return 0, io.EOF
}

func TestReadImportRefusesAFilePastTheLimitUnread(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "huge.json"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(3<<30))
	_, err = readImport(huge{file, t})
	assert.ErrorContains(t, err, "larger than 2048 MiB")
}

func readImport(source io.Reader) (apitype.UntypedDeployment, error) {
	return readImportWarning(source, func(string) {})
}

// readImportWarning goes on as upstream's command does.
func readImportWarning(source io.Reader, warn func(string)) (parsed apitype.UntypedDeployment, _ error) {
	data, err := ReadImport(source, warn)
	if err == nil {
		err = json.Unmarshal(data, &parsed)
	}
	return parsed, err
}

func TestReadImportTakesANewStacksCheckpoint(t *testing.T) {
	for _, empty := range []string{`{"stack":"dev"}`, `{"stack":"dev","latest":null}`} {
		got, err := readImport(strings.NewReader(`{"version":3,"checkpoint":` + empty + `}`))
		require.NoError(t, err)
		assert.Equal(t, "{}", string(got.Deployment))
	}
}

func TestReadImportRefusesWhatHoldsNoState(t *testing.T) {
	history := `{"kind":"update","startTime":1,"result":"succeeded","version":3}`
	for _, text := range []string{"", "null", "[]", "name: app", history, `{"version":3,"checkpoint":null}`} {
		_, err := readImport(strings.NewReader(text))
		assert.ErrorContains(t, err, "not an export or a checkpoint", text)
	}
}

func TestReadImportRefusesEveryTruncation(t *testing.T) {
	for form, data := range savedForms(t, clean().plain()) {
		for size := range data {
			_, err := readImport(bytes.NewReader(data[:size]))
			require.Error(t, err, "%s cut at %d", form, size)
		}
	}
}

func FuzzReadImport(f *testing.F) {
	for _, text := range [][]byte{[]byte(export), clean().plain(), guarded().plain()} {
		for _, data := range savedForms(f, text) {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := readImport(bytes.NewReader(data)); err == nil {
			require.True(t, json.Valid(got.Deployment), "%q", got.Deployment)
		}
	})
}

func TestADeploymentIsEnclosedAsUpstreamWouldOrLeftToIt(t *testing.T) {
	for deployment, isEnclosed := range map[string]bool{`{}`: true, `{"resources":[{"urn":"\u003c"}]}`: true, ``: false, "{\n}": false, `{"a":[`: false} {
		untyped := &apitype.UntypedDeployment{Version: 4, Features: []string{"taint"}, Deployment: []byte(deployment)}
		got := Enclose("org/p/dev", untyped)
		if require.Equal(t, isEnclosed, got != nil, deployment); isEnclosed {
			want, err := stack.MarshalUntypedDeploymentToVersionedCheckpoint("org/p/dev", untyped)
			require.NoError(t, err)
			assert.Equal(t, marshalled(t, want), marshalled(t, got))
		}
	}
}
