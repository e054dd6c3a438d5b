package terminal

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var awkward = []string{
	"", "plain", "two words", "it's", `"quoted"`, `back\slash`, "$HOME", "$(echo ran)", "`echo ran`", "a;b", "*", "~", "!!",
	"{a,b}", "#", "a=b", "né", "日本", "line\nbreak", "\r", "\x1b[2J", "\x1bf", "\u009b", "\u202e", "\U000e0041", "<{%fg 1%}>",
	"\xff\xfe", "'\t'",
}

func assertPrintable(t *testing.T, text string) {
	t.Helper()
	assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), "%q", text)
}

func TestText(t *testing.T) {
	assert.Equal(t, `né 'a' \x1b[2J\n\u202e`, Text("né 'a' \x1b[2J\n\u202e"))
	for _, text := range awkward {
		assertPrintable(t, colors.Always.Colorize(Text(text)))
	}
}

func TestBashReadsBackEachShellWord(t *testing.T) {
	words := append([]string{}, awkward...)
	for b := 1; b < 256; b++ {
		words = append(words, string([]byte{'a', byte(b), 'f'}))
	}
	line := `printf '%s\0'`
	for _, word := range words {
		line += " " + ShellWord(word)
	}
	assertPrintable(t, colors.Always.Colorize(line))

	bash := exec.Command("bash", "-c", line)
	bash.Dir = t.TempDir()
	output, err := bash.Output()
	require.NoError(t, err)
	assert.Equal(t, append(words, ""), strings.Split(string(output), "\x00"))
}

func TestJSONKeepsValues(t *testing.T) {
	encoded, err := json.Marshal(awkward)
	require.NoError(t, err)
	assertPrintable(t, JSON(encoded))
	assert.JSONEq(t, string(encoded), JSON(encoded))
}

func TestErrorKeepsLinesAndCause(t *testing.T) {
	cause := errors.New("cause")
	assert.NoError(t, Error(nil))
	assert.Same(t, cause, Error(cause))
	err := Error(fmt.Errorf("a\x1b\nb: %w", cause))
	assert.EqualError(t, err, "a\\x1b\nb: cause")
	assert.ErrorIs(t, err, cause)
}
