package lock_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

func sample() lock.Lock {
	l := lock.Lock{
		Version: "v3.275.0", Revision: "2", Commit: strings.Repeat("c", 40),
		PkgSum: "h1:" + strings.Repeat("P", 43) + "=", SDKSum: "h1:" + strings.Repeat("s", 43) + "=",
		Archives: map[platform.Platform]string{},
	}
	for i, p := range platform.All() {
		l.Archives[p] = strings.Repeat("abcd"[i:i+1], 64)
	}
	return l
}

func TestVersionSpellings(t *testing.T) {
	assert.Equal(t, "v3.275.0+journaling.2", sample().CLIVersion())
	assert.Equal(t, "3.275.0.post2", sample().PythonVersion())
	assert.Equal(t, "pulumi-v3.275.0-darwin-x64.tar.gz", sample().ArchiveName(platform.Platform{OS: "darwin", Arch: "amd64"}))
}

func TestHandEditedLocksReadTheSame(t *testing.T) {
	text := string(sample().Format())
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for name, variant := range map[string]string{
		"as written":       text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"BOM":              "\ufeff" + text[strings.Index(text, "version v"):],
		"UTF-16":           utf16,
		"blank lines":      strings.ReplaceAll(text, "\n", "\n \n\n"),
		"comments":         strings.ReplaceAll(text, "\n", " # caf\xe9\n  #version v3.1.0\n"),
		"tabs and indents": strings.NewReplacer(" ", "\t ", "\n", " \n  ").Replace(text),
		"no final newline": strings.TrimSpace(text),
		"capital digits":   strings.Replace(text, sample().Commit, strings.ToUpper(sample().Commit), 1),
	} {
		got, err := lock.Parse([]byte(variant))
		require.NoError(t, err, name)
		assert.Equal(t, sample(), got, name)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	text := string(sample().Format())
	for want, variant := range map[string]string{
		"version is missing":          "",
		"archive-darwin-arm64 is mis": text[:strings.Index(text, "archive-darwin-arm64")],
		"revision is set twice":       text + "revision 3\n",
		`unknown key "revision=3"`:    text + "revision=3\n",
		`line 6: revision is "0"`:     strings.Replace(text, "revision 2", "revision 0", 1),
		`version is "v3.275.0-rc.1"`:  strings.Replace(text, "v3.275.0", "v3.275.0-rc.1", 1),
		"64 hexadecimal digits":       text[:len(text)-2],
		"line 1 is not text":          "\x00\x01",
	} {
		_, err := lock.Parse([]byte(variant))
		assert.ErrorContains(t, err, want)
	}
}

func TestHugeLockIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), lock.FileName)
	require.NoError(t, os.WriteFile(path, sample().Format(), 0o644))
	require.NoError(t, os.Truncate(path, 64<<30))
	_, err := lock.Read(path)
	assert.ErrorIs(t, err, textfile.ErrTooLarge)
}

func TestTruncationNeverChangesTheMeaning(t *testing.T) {
	text := sample().Format()
	for size := range len(text) - 1 {
		_, err := lock.Parse(text[:size])
		require.Error(t, err, "cut to %d bytes", size)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample().Format())
	f.Add([]byte("\xff\xfev\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := lock.Parse(data)
		if err != nil {
			return
		}
		again, err := lock.Parse(l.Format())
		require.NoError(t, err)
		require.Equal(t, l, again)
	})
}
