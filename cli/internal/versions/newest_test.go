package versions_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// layout is what CLIs have left of a stack. Its times are seconds on their writers' clocks.
type layout map[string]string

func moment(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 0).UTC() }

// madeAt is a state with one resource, or with no name none, that an update wrote at a time.
func madeAt(second int, name string) string {
	state := fixture.State(strings.Fields(name)...)
	state.Body = []byte(strings.Replace(string(state.Body), `"latest":{`,
		`"latest":{"manifest":{"time":"`+moment(second).Format(time.RFC3339)+`"},`, 1))
	return fmt.Sprintf(`{"version":3,"checkpoint":%s}`, state.Body)
}

func (l layout) backup(second int, state string) layout {
	l[fmt.Sprintf(".pulumi/backups/app/dev/dev.%d.json", moment(second).UnixNano()+1e6)] = state
	return l
}

func (l layout) version(second int, entry, state string) layout {
	name := fmt.Sprintf(".pulumi/history/app/dev/dev-%d", moment(second).UnixNano())
	l[name+".history.json"], l[name+".checkpoint.json"] = entry, state
	return l
}

func startedAt(second int) string { return fmt.Sprintf(`{"startTime":%d}`, moment(second).Unix()) }

func (l layout) update(second int, name string) layout {
	return l.version(second+1, startedAt(second-9), madeAt(second, name)).backup(second+1, madeAt(second, name))
}

// edit is one by this CLI.
func (l layout) edit(second int, command, replaced, state string) layout {
	old, _ := checkpoint.Decode([]byte(replaced))
	return l.version(second, fmt.Sprintf(`{"startTime":%d,"journaling":{"command":%q,"replacedSha256":%q}}`,
		moment(second).Unix(), command, old.Hash()), state)
}

func (l layout) bak(state string) layout {
	l[stateKey+keys.Bak] = state
	return l
}

func (l layout) numbered(seconds ...int) layout {
	var numbers []string
	for i, second := range seconds {
		numbers = append(numbers, fmt.Sprintf(`"%d":%d`, moment(second).UnixNano(), i+1))
	}
	l[".pulumi/history/app/dev/dev-versions.idx"] = fmt.Sprintf(`{"last":%d,"numbers":{%s}}`, len(seconds), strings.Join(numbers, ","))
	return l
}

func TestTheNewestCopyIsFoundWhateverTheStoresTimes(t *testing.T) {
	updated := func() layout { return layout{}.update(100, "a").update(200, "b") }
	removed := func() layout { return layout{}.backup(101, madeAt(100, "old")).bak(madeAt(100, "old")) }
	for name, c := range map[string]struct {
		layout
		want string
		// doubt is part of the reason for which no recovery takes it.
		doubt string
	}{
		"the .bak is the version before":      {layout: updated().bak(madeAt(100, "a")), want: "b"},
		"the .bak is from within the update":  {layout: updated().bak(madeAt(199, "half")), want: "b"},
		"the .bak is from a killed update":    {layout: updated().bak(madeAt(300, "c")), want: "c"},
		"the .bak is an edit with no version": {layout: updated().bak(madeAt(200, "edited")), want: "edited"},
		"a run that wrote nothing followed edits": {
			layout: layout{}.update(100, "a").version(300, startedAt(299), madeAt(100, "last")).bak(madeAt(100, "first")), want: "last",
		},
		"the version before is from a fast clock": {
			layout: layout{}.update(9000, "a").update(200, "b").numbered(9001, 201).bak(madeAt(9000, "a")), want: "b",
		},
		"only the version's backup is whole": {layout: updated().version(201, "{}", "{").bak(madeAt(100, "a")), want: "b"},
		"the .bak is what our edit replaced": {
			layout: updated().edit(300, "edit", madeAt(200, "x"), madeAt(200, "y")).bak(madeAt(200, "x")), want: "y",
		},
		"the .bak is what a lost version replaced": {
			layout: updated().edit(300, versions.MoveCommand, madeAt(200, "b"), "{").edit(400, "edit", madeAt(200, "x"), "{").bak(madeAt(200, "x")), want: "x",
		},
		"every copy is from before a move": {
			layout: updated().edit(300, versions.MoveCommand, madeAt(200, "b"), "{").bak(madeAt(200, "b")), doubt: versions.MoveCommand,
		},
		"the stack was removed":          {layout: removed(), want: "old", doubt: "removed"},
		"it was removed and made again":  {layout: removed().bak(`{"version":3,"checkpoint":{}}`), want: "old", doubt: "removed"},
		"it was edited and removed":      {layout: removed().bak(madeAt(100, "edited")), want: "edited", doubt: "removed"},
		"it was destroyed and removed":   {layout: removed().backup(201, madeAt(200, ""))},
		"its successor has been updated": {layout: removed().update(200, "new"), want: "new"},
		"its successor has imported a state of the same age": {
			layout: removed().edit(300, "import", madeAt(0, ""), madeAt(100, "new")), want: "new",
		},
		"its successor's only version is lost": {layout: removed().version(201, "{}", "{"), want: "old", doubt: "removed"},
	} {
		t.Run(name, func(t *testing.T) {
			names := slices.Sorted(maps.Keys(c.layout))
			for range 2 {
				r := newRig(t)
				slices.Reverse(names)
				for _, key := range names {
					r.put(key, []byte(c.layout[key]))
				}
				r.put(stateKey, nil)
				if newest, err := r.NewestCopy(ctx); c.doubt == versions.MoveCommand {
					require.ErrorIs(t, err, versions.ErrUndoesMove)
				} else {
					require.NoError(t, err)
					held, _ := fixture.Names(newest.State.Body)
					assert.Equal(t, c.want, strings.Join(held, " "))
				}
				found, err := r.Inspect(ctx)
				require.NoError(t, err)
				if assert.Equal(t, c.doubt == "", found.Source != nil) && c.doubt != "" {
					assert.Contains(t, found.Doubt.Reason, c.doubt)
				}
			}
		})
	}
}

func TestANoteOfRemovalIsNotForALaterStack(t *testing.T) {
	r := newRig(t)
	r.write("a")
	require.NoError(t, r.writer().NoteRemoval(ctx))
	r.delete(r.keys(r.HistoryFolder())...)
	note := func() *versions.Removal {
		left, err := r.NewestCopy(ctx)
		require.NoError(t, err)
		removal, err := r.Removal(ctx, left)
		require.NoError(t, err)
		return removal
	}
	assert.NotNil(t, note())
	r.put(fmt.Sprintf("%sdev.%d.json", r.BackupFolder(), time.Now().Add(time.Hour).UnixNano()), []byte(madeAt(0, "a")))
	assert.Nil(t, note())
}
