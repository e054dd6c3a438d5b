package transcript

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	blocks, err := Parse("```sh\n$ ignored\n```\n```console after=a\n$ cat <<'EOF'\n$ text\nEOF\nout\n$ false\n[exit 1]\n```\n")
	require.NoError(t, err)
	assert.Equal(t, []Block{{Options: map[string]string{"after": "a"}, Steps: []Step{
		{Line: 5, Command: "cat <<'EOF'\n$ text\nEOF", Output: []string{"out"}},
		{Line: 9, Command: "false", ExitCode: 1},
	}}}, blocks)

	for page, fault := range map[string]string{
		"```console\noutput\n```":          "does not start with",
		"```console\n```":                  "does not start with",
		"```console\n$ true\n":             "no closing",
		"```console\n$ a\n[exit x]\n```\n": "bad exit code",
	} {
		_, err := Parse(page)
		assert.ErrorContains(t, err, fault)
	}
}

func TestMatches(t *testing.T) {
	mask := func(text string) string { return regexp.MustCompile(`pid \d+`).ReplaceAllString(text, "pid") }
	const printed = "one   pid 7\n\ntwo\nthree\n"
	for shown, want := range map[string]bool{
		"one pid 42|two|three": true, "…|two|…": true, "one pid 1|…|two|three": true,
		"": false, "one pid 7|two": false, "two|three": false, "…|three|two|…": false, "one pid 7|two|three|four": false,
		"…|tw|…": false, "…|tw…|…": true, "…|wo…|…": false,
	} {
		assert.Equal(t, want, Step{Output: strings.Split(shown, "|")}.Matches(printed, mask), shown)
	}
}
