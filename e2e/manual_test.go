package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/transcript"
)

// Every `console` block of the docs is run here, in bash, and must print what it shows. A block goes on where the one
// before it on its page ended, unless it has one of these options:
//
//	name=N   in the tutorial, names the moment after the block
//	after=N  starts again from that moment of the tutorial
//	with=S   first sets up one of the situations below

const tutorialPage, teamsPage = "docs/tutorial.md", "docs/teams.md"

var situations = map[string]func(*shell){
	"live-run": func(sh *shell) {
		sh.prepare(`pulumi config set files:delay 1h; pulumi config set edition second
			pulumi up --yes --skip-preview >/dev/null 2>&1 &
			until pulumi state journal show 2>&1 | grep -q ' pending '; do sleep 0.2; done`)
	},
	"recovered":        func(sh *shell) { sh.prepare(`pulumi state journal recover --take-over`) },
	"empty-checkpoint": func(sh *shell) { sh.prepare(`: >.pulumi/stacks/blog/dev.json`) },
	"brief-outage": func(sh *shell) {
		failOnceAFileIsReplaced(sh, func() bool { return strings.Contains(sh.printed(), "The state store is failing") })
	},
	"long-outage": func(sh *shell) {
		failOnceAFileIsReplaced(sh, func() bool { return strings.Contains(sh.printed(), "could not be saved") })
	},
}

// failOnceAFileIsReplaced moves the stack to a bucket that fails from the first create of the next update, until it
// is told to stop.
func failOnceAFileIsReplaced(sh *shell, isOver func() bool) {
	backend, tap := newTappedBackend(sh.t)
	for _, variable := range backend.Env() {
		sh.prepare(fmt.Sprintf("export '%s'", variable))
	}
	sh.prepare(fmt.Sprintf("pulumi state copy --yes --to '%[1]s' && export PULUMI_BACKEND_URL='%[1]s' && "+
		"pulumi stack select dev && pulumi config set edition second", backend.URL()))
	var hasEnded atomic.Bool
	tap.refuse(func(*http.Request) bool {
		created, _ := filepath.Glob(filepath.Join(sh.clone, "build", "tutorial", "public", "second-*"))
		if len(created) > 0 && isOver() {
			hasEnded.Store(true)
		}
		return len(created) > 0 && !hasEnded.Load()
	}, http.StatusServiceUnavailable, "SlowDown")
}

// volatile is what differs from run to run, or from machine to machine, and what takes its place.
var volatile = []struct{ pattern, replacement string }{
	{`(?m)^(@ [a-z ]+)?\.*([A-Z]|$)`, "$2"},                    // the display's ticks, which a message can follow on the same line
	{`warning: using pulumi-language-yaml from \$PATH .*`, ""}, // from upstream's versions that no longer bundle it
	{`bash: line \d+: +\d+ Killed.*`, "Killed"},
	{`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\dZ?`, "TIME"},
	{`[\w.-]+@[\w.-]+`, "USER@HOST"},
	{`pid \d+`, "pid PID"},
	{`\d+ journal entries`, "N journal entries"}, // An entry that protects nothing is written only along with a later one.
	{`\S+(/\.pulumi/locks/\S+/)[0-9a-f-]{36}`, "BACKEND${1}ID"},
	{`\S+/rescue/`, "HOME/rescue/"},
	{`\b([0-9a-f]{7}|[0-9a-f]{32}|[0-9a-f]{40}|\d{19})\b`, "RANDOM"},
	{`(?m)^(The slowest steps:|# is the chain|Storage took).*`, "$1"},
	{`(?m)\|[ #=]{30}\| +\S+$`, "BAR"},
	{`\b(last|back after|paused for up to) [\dm]+s\b`, "$1 DURATION"},
}

func maskVolatile(text string) string {
	for _, v := range volatile {
		text = regexp.MustCompile(v.pattern).ReplaceAllString(text, v.replacement)
	}
	return text
}

// manualPages returns the transcripts of the README and the docs, by page.
func manualPages(t *testing.T) map[string][]transcript.Block {
	root, err := testbed.Root()
	require.NoError(t, err)
	pages := map[string][]transcript.Block{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		files, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			name := strings.TrimPrefix(file, root+"/")
			pages[name], err = transcript.Parse(string(text))
			require.NoError(t, err, name)
		}
	}
	require.NotEmpty(t, pages[tutorialPage])
	return pages
}

// A sitting is the blocks of a page that share one shell.
type sitting struct {
	page   string
	blocks []transcript.Block
}

func TestTheManualShowsWhatTheCLIPrints(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	sittings := map[string]*sitting{}
	for page, blocks := range pages {
		var current *sitting
		for _, block := range blocks {
			if page == teamsPage {
				break // TestATeamsWeek plays it.
			}
			if current == nil || block.Options["after"] != "" {
				current = &sitting{page: page}
				sittings[fmt.Sprintf("%s:%d", strings.ReplaceAll(page, "/", "-"), block.Steps[0].Line)] = current
			}
			current.blocks = append(current.blocks, block)
		}
	}
	subtests(t, sittings, func(t *testing.T, s *sitting) {
		sh := newShell(t)
		if moment := s.blocks[0].Options["after"]; moment != "" {
			sh.followTutorial(pages[tutorialPage], moment)
		}
		for _, block := range s.blocks {
			require.Subset(t, []string{"name", "after", "with"}, slices.Collect(maps.Keys(block.Options)))
			if name := block.Options["with"]; name != "" {
				require.Contains(t, situations, name)
				situations[name](sh)
			}
			sh.play(s.page, block)
		}
	})
}

func (sh *shell) play(page string, block transcript.Block) {
	for _, step := range block.Steps {
		output, exitCode := sh.run(step.Command)
		assert.True(sh.t, exitCode == step.ExitCode && step.Matches(output, maskVolatile),
			"%s:%d is not what happens. This is:\n$ %s\n%s[exit %d]", page, step.Line, step.Command, output, exitCode)
	}
}

func (sh *shell) followTutorial(tutorial []transcript.Block, moment string) {
	last := slices.IndexFunc(tutorial, func(b transcript.Block) bool { return b.Options["name"] == moment })
	require.NotEqual(sh.t, -1, last, "the tutorial has no moment %q", moment)
	for _, block := range tutorial[:last+1] {
		for _, step := range block.Steps {
			output, exitCode := sh.run(step.Command)
			require.Equal(sh.t, step.ExitCode, exitCode, "$ %s\n%s", step.Command, output)
		}
	}
}
