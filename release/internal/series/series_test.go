package series_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

const (
	diff  = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
	patch = "Subject\n\nReason.\n\n" + diff
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func TestHandEditedListsReadTheSame(t *testing.T) {
	for _, list := range []string{
		"a.patch\nb.patch\n", "a.patch\r\nb.patch\r\n", "a.patch\rb.patch", "\ufeffa.patch\nb.patch",
		"# top\n\n  a.patch -p1 # why\n\t\n#c.patch\nb.patch\t\n\n",
	} {
		names, err := series.ParseList([]byte(list))
		require.NoError(t, err, "%q", list)
		assert.Equal(t, []string{"a.patch", "b.patch"}, names, "%q", list)
	}
}

func TestAbsentSeriesIsEmpty(t *testing.T) {
	s, err := series.Read(filepath.Join(t.TempDir(), "patches"))
	require.NoError(t, err)
	assert.Empty(t, s)
}

func TestMistakesAreNamed(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"line 2: a.patch is listed twice":    {"series": "a.patch\na.patch\n", "a.patch": patch},
		`"../a.patch" cannot name a patch`:   {"series": "../a.patch\n"},
		`unexpected "-p0"`:                   {"series": "a.patch -p0\n", "a.patch": patch},
		"lists a.patch, which cannot be":     {"series": "a.patch\n"},
		"b.patch is not in the series":       {"series": "a.patch\n", "a.patch": patch, "b.patch": patch},
		"a.patch does not say why it exists": {"series": "a.patch\n", "a.patch": "Subject\n\n" + diff},
		"a.patch changes nothing":            {"series": "a.patch\n", "a.patch": "Subject\n\nReason.\n"},
	} {
		_, err := series.Read(folder(t, files))
		assert.ErrorContains(t, err, want)
	}
	_, err := series.New("a.patch", "Subject\n\n--- a/rule", diff)
	assert.ErrorContains(t, err, "reword it")
}

func TestHugeFilesAreRefusedUnread(t *testing.T) {
	for _, name := range []string{"series", "a.patch"} {
		dir := folder(t, map[string]string{"series": "a.patch\n", "a.patch": patch})
		require.NoError(t, os.Truncate(filepath.Join(dir, name), 64<<30))
		_, err := series.Read(dir)
		assert.ErrorIs(t, err, textfile.ErrTooLarge, name)
	}
}

func TestHashCoversNamesOrderAndText(t *testing.T) {
	a, b := series.Patch{Name: "a", Text: "1"}, series.Patch{Name: "b", Text: "2"}
	hashes := map[string]bool{}
	for _, s := range []series.Series{{}, {a}, {a, b}, {b, a}, {{Name: "b", Text: "1"}}, {{Name: "a", Text: "2"}}} {
		hashes[s.Hash()] = true
	}
	assert.Len(t, hashes, 6)
}

func TestWriteKeepsCommentsWithTheirPatches(t *testing.T) {
	dir := folder(t, map[string]string{"series": "# top\na.patch\n# about b\nb.patch\n# end\n", "a.patch": patch, "b.patch": patch})
	s := series.Series{{Name: "c.patch", Text: patch}, {Name: "b.patch", Text: patch}}
	require.NoError(t, s.Write(dir))
	list, err := os.ReadFile(filepath.Join(dir, "series"))
	require.NoError(t, err)
	assert.Equal(t, "# top\nc.patch\n# about b\nb.patch\n# end\n", string(list))
	assert.NoFileExists(t, filepath.Join(dir, "a.patch"))
	again, err := series.Read(dir)
	require.NoError(t, err)
	assert.Equal(t, s, again)
}

func FuzzParseList(f *testing.F) {
	f.Add([]byte("\ufeff# top\r\na.patch -p1 # why\r\n\r\nb.patch"))
	f.Fuzz(func(t *testing.T, data []byte) {
		names, err := series.ParseList(data)
		if err != nil {
			return
		}
		for _, name := range names {
			require.True(t, filepath.IsLocal(name) && name == filepath.Base(name), name)
		}
		again, err := series.ParseList([]byte(strings.Join(names, "\n")))
		require.NoError(t, err)
		require.Equal(t, names, again)
	})
}
