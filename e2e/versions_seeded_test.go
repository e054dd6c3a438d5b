package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var (
	versionsSeed   = flag.Uint64("versions-seed", 1, "the seed of the mix of commands whose versions are checked")
	versionsRounds = flag.Int("versions-rounds", 1, "how many times that mix has each kind of step")
)

// life is a stack, and what each of its surviving versions must export.
type life struct {
	*stack
	random *rand.Rand
	states map[int]string
	last   int
	// indexed is the last version when this CLI last wrote. Only the index keeps a number through a deletion.
	indexed int
	// copied is set while every entry is a copy, so that the store's times say nothing.
	copied bool
}

func TestNumbersSurviveAMixOfEverything(t *testing.T) {
	t.Parallel()
	l := &life{stack: stage(t, servers.Files, deployed), random: rand.New(rand.NewPCG(*versionsSeed, 0)), states: map[int]string{}}
	kinds := map[string]func(){
		"update": l.update, "kill": l.kill, "edit": l.edit, "prune": l.prune, "expire": l.expire, "rename": l.rename,
		"copy": l.copy, "restore": l.restore, "upstream": l.upstreamUpdates,
	}
	steps := slices.Repeat(slices.Sorted(maps.Keys(kinds)), *versionsRounds)
	l.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	l.change()
	l.succeed(upstream, "up")
	l.made(false)
	for _, step := range steps {
		t.Logf("seed %d: %s, with the versions %v", *versionsSeed, step, l.numbers())
		kinds[step]()
		l.check()
	}
}

func (l *life) numbers() []int { return slices.Sorted(maps.Keys(l.states)) }

// nameless spells a state's resources the same way under any name of the stack.
func (l *life) nameless(state testbed.State) string {
	spelled, err := json.Marshal([]any{state.Resources, state.PendingOperations})
	require.NoError(l.t, err)
	return strings.NewReplacer("urn:pulumi:"+l.Name+"::", "urn:pulumi:STACK::", "project-"+l.Name, "project-STACK").Replace(string(spelled))
}

func (l *life) made(byUs bool) {
	l.last++
	l.states[l.last] = l.nameless(l.checkpoint())
	if byUs {
		l.indexed, l.copied = l.last, false
	}
}

func (l *life) check() {
	shown := numbersOf(l.log("--limit", "0"))
	slices.Reverse(shown)
	require.Equal(l.t, l.numbers(), shown)
	for number, want := range l.states {
		require.JSONEq(l.t, want, l.nameless(l.export(ours, "--version", strconv.Itoa(number))), "version %d", number)
	}
}

func (l *life) change() {
	l.Program.Resources = testbed.Resources(2, testbed.Values{"turn": l.last + 1, "password": testbed.Secret(scenePassword)})
}

func (l *life) update() {
	l.change()
	l.succeed(ours, "up")
	l.made(true)
}

func (l *life) kill() {
	l.change()
	l.killAt(testbed.After(testbed.Update), ours, "up")
	l.remove(l.keys(l.LockPrefix())...)
	l.recoverJournal()
	l.made(true)
}

func (l *life) edit() {
	r0 := l.checkpoint().Resource("r0")
	l.succeed(ours, "state", map[bool]string{true: "unprotect", false: "protect"}[r0.Protect], "--yes", string(r0.URN))
	l.made(true)
}

func (l *life) prune() {
	keep := 1 + l.random.IntN(2)
	// A skewed entry may be from the future, and is then spared.
	l.succeed(ours, "state", "prune", "--yes", "--keep", strconv.Itoa(keep))
	shown := numbersOf(l.log("--limit", "0"))
	numbers := l.numbers()
	require.Subset(l.t, shown, numbers[max(len(numbers)-keep, 0):])
	maps.DeleteFunc(l.states, func(number int, _ string) bool { return !slices.Contains(shown, number) })
}

// expire does what a lifecycle rule or the first release's prune does: it deletes an entry, and writes nothing.
func (l *life) expire() {
	oldest := l.numbers()[0]
	if oldest > l.indexed || len(l.states) == 1 {
		l.update()
	}
	folder := ".pulumi/history/project/" + l.Name + "/" + l.Name
	for id, number := range parseJSON[struct{ Numbers map[string]int }](l.t, string(l.object(folder+"-versions.idx"))).Numbers {
		if number == oldest {
			l.remove(l.keys(folder + "-" + id + ".")...)
		}
	}
	delete(l.states, oldest)
}

func (l *life) rename() {
	name := fmt.Sprint("name-", l.random.Uint32())
	// Upstream's rename copies entries in the order of their names, so that of two without numbers is lost.
	if l.last-l.indexed <= 1 && l.random.IntN(2) == 0 {
		l.succeed(upstream, "stack", "rename", name)
		l.Name, l.copied = name, true
		return
	}
	l.succeed(ours, "stack", "rename", name)
	l.Name = name
	l.made(true)
}

func (l *life) copy() {
	backend := newBackend(l.t, servers.Files, servers.Options{})
	l.copyTo(backend)
	l.stack, l.indexed, l.copied = l.at(backend), l.last, true
}

func (l *life) restore() {
	number := l.numbers()[l.random.IntN(len(l.states))]
	l.succeed(ours, "state", "restore", "--yes", "--version", strconv.Itoa(number))
	l.made(true)
	require.JSONEq(l.t, l.states[number], l.states[l.last])
}

var stampInName = regexp.MustCompile(`-(\d{19})\.`)

// upstreamUpdates runs two updates on machines whose clocks disagree, by moving the stamps that they wrote.
func (l *life) upstreamUpdates() {
	if l.copied {
		l.update()
	}
	for _, direction := range []int64{1 - 2*l.random.Int64N(2), -2} {
		before := l.keys(".pulumi/history/")
		l.change()
		l.succeed(upstream, "up")
		skew := direction * int64(time.Hour)
		for _, key := range l.keys(".pulumi/history/") {
			if match := stampInName.FindStringSubmatch(key); match != nil && !slices.Contains(before, key) {
				stamp, err := strconv.ParseInt(match[1], 10, 64)
				require.NoError(l.t, err)
				path := filepath.Join(strings.TrimPrefix(l.backend.URL(), "file://"), key)
				require.NoError(l.t, os.Rename(path, strings.Replace(path, match[1], strconv.FormatInt(stamp+skew, 10), 1)))
			}
		}
		l.made(false)
	}
}
