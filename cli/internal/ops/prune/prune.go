// Package prune picks the copies of a stack's state that are to go: by count and age (prune.go), all that a removed stack
// has left (removed.go), or those under an earlier key (oldkeys.go).
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// clockSlack is how far a name's stamp may be ahead of the store's time of the object, and still be believed.
const clockSlack = time.Hour

// Stack is one to prune.
type Stack struct {
	*versions.Stack
	Inspect func(context.Context) (*journal.Inspection, error)
}

// Policy says what to spare. A thing is removed only if neither rule spares it.
type Policy struct {
	// Keep spares this many of the newest history entries, and as many backups.
	Keep int
	// Since spares all that is newer, unless it is zero.
	Since time.Time
}

func (p Policy) spares(made time.Time) bool { return !p.Since.IsZero() && made.After(p.Since) }

// Plan is what would be removed from one stack.
type Plan struct {
	History  int      `json:"historyEntries"`
	Backups  int      `json:"backups"`
	Archives int      `json:"archives,omitempty"`
	Bytes    int64    `json:"bytes"`
	Keys     []string `json:"keys"`
	// RemovedStack is set if this is the last of a stack that was removed.
	RemovedStack bool `json:"removedStack,omitempty"`
	// Unreadable are the objects that stay, though they may be under an earlier key.
	Unreadable []string `json:"unreadable,omitempty"`

	stack Stack
	// seen is the checkpoint, if the plan holds only while that is unchanged.
	seen *head.Head
	// reused has the versions of the keys that a writer fills anew.
	reused map[string]store.Version
}

// Listings hold the folders of history and of backups of several stacks.
type Listings struct{ history, backups map[string]store.Listed }

// List lists the folders of stacks that share a store, in few requests.
func List(ctx context.Context, s store.Store, stacks ...Stack) (listings Listings) {
	var histories, backups []string
	for _, stack := range stacks {
		histories, backups = append(histories, stack.HistoryFolder()), append(backups, stack.BackupFolder())
	}
	var listing sync.WaitGroup
	listing.Go(func() { listings.history = store.ListFolders(ctx, s, histories) })
	listings.backups = store.ListFolders(ctx, s, backups)
	listing.Wait()
	return listings
}

// Choose says what to remove from one of the listed stacks, and removes nothing. Of a stack that is there, it goes by the
// exact names that updates write, so nothing else in those folders can be picked.
func (l Listings) Choose(ctx context.Context, stack Stack, policy Policy) (*Plan, error) {
	inHistory, inBackups := l.history[stack.HistoryFolder()], l.backups[stack.BackupFolder()]
	if err := cmp.Or(inHistory.Err, inBackups.Err); err != nil {
		return nil, err
	}
	entries, backups := stack.historyIn(inHistory.Entries), byTime(inBackups.Entries, stack.BackupFolder()+stack.Name, backupName)
	// The numbers matter only where there is a choice to make.
	if len(entries) > max(policy.Keep, 1) {
		past, err := stack.History().LoadListed(ctx, inHistory.Entries)
		if err != nil {
			return nil, err
		}
		sortByNumber(entries, past)
	}
	plan := &Plan{Keys: []string{}, stack: stack}
	// Upstream restores a lost configuration from the newest entry.
	plan.History = plan.add(entries, Policy{Keep: max(policy.Keep, 1), Since: policy.Since})
	if len(entries) == 0 && policy.Keep == 0 {
		if err := plan.takeRemains(ctx, policy, backups); err != nil {
			return nil, err
		}
		return plan, nil
	}
	plan.Backups = plan.add(backups, policy)
	return plan, nil
}

// sortByNumber leaves in its place a checkpoint that lacks its entry.
func sortByNumber(groups []group, past *history.History) {
	numbers := map[int64]int{}
	for _, v := range past.Versions {
		numbers[v.Stamp] = v.Number
	}
	numbered := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return numbers[g.stamp] == 0 })
	slices.SortFunc(numbered, func(a, b group) int { return numbers[a.stamp] - numbers[b.stamp] })
	for i, g := range groups {
		if numbers[g.stamp] > 0 {
			groups[i], numbered = numbered[0], numbered[1:]
		}
	}
}

// Apply removes what the plan names. It first puts every number in the index, so that the survivors keep theirs.
func (p *Plan) Apply(ctx context.Context, warn func(string)) error {
	if len(p.Keys) == 0 {
		return nil
	}
	if p.seen != nil {
		if present, err := p.stack.Load(ctx); err != nil {
			return err
		} else if !p.seen.Same(present) {
			return fmt.Errorf("%s has changed meanwhile", p.stack.FullName())
		}
	}
	if p.History > 0 {
		if _, err := p.stack.History().Pin(ctx); errors.Is(err, store.ErrDenied) {
			warn(fmt.Sprintf("versions that another CLI made may get other numbers, since this role may not write the index: %v", err))
		} else if err != nil {
			return err
		}
	}
	// A kill must leave no entry without its state, and a removed stack with something by which the next prune finds it.
	var batches [3][]string
	for _, key := range p.Keys {
		if version, isReused := p.reused[key]; isReused {
			if err := p.stack.Store.DeleteVersion(ctx, key, version); !errors.Is(err, store.ErrUnsupported) {
				if err = store.Ignore(err, store.ErrConflict); err != nil {
					return err
				}
				continue
			}
		}
		switch {
		case historyEntry.MatchString(key):
			batches[0] = append(batches[0], key)
		case p.RemovedStack && strings.HasPrefix(key, keys.Backups):
			batches[2] = append(batches[2], key)
		default:
			batches[1] = append(batches[1], key)
		}
	}
	for _, batch := range batches {
		if len(batch) > 0 {
			if err := p.stack.Store.Delete(ctx, batch...); err != nil {
				return err
			}
		}
	}
	return nil
}

const jsonSuffix = keys.JSON + `$`

var (
	historyEntry = regexp.MustCompile(`\.history` + jsonSuffix)
	// These match what follows the stack's name.
	historyName = regexp.MustCompile(`^-(\d+)\.(?:history|checkpoint)` + jsonSuffix)
	backupName  = regexp.MustCompile(`^\.(\d+)` + jsonSuffix)
)

// group is the objects that have one nanosecond in their names, in the order of those names.
type group struct {
	stamp   int64
	objects []store.Entry
	// isStray marks a history's checkpoint that lacks its entry, and so is no version.
	isStray bool
}

// made is the stamp, unless the object was stored long before it. Then a writer's clock was ahead, and every later
// version has had to be stamped later still.
func (g group) made() time.Time {
	stamp, stored := time.Unix(0, g.stamp), g.objects[0].ModTime
	if !stored.IsZero() && stamp.After(stored.Add(clockSlack)) {
		return stored
	}
	return stamp
}

func (s Stack) historyIn(listed []store.Entry) []group {
	groups := byTime(listed, s.HistoryFolder()+s.Name, historyName)
	for i, g := range groups {
		groups[i].isStray = !slices.ContainsFunc(g.objects, func(e store.Entry) bool { return historyEntry.MatchString(e.Key) })
	}
	return groups
}

// byTime returns the oldest first.
func byTime(entries []store.Entry, prefix string, name *regexp.Regexp) []group {
	groups := map[int64]group{}
	for _, entry := range entries {
		rest, isOurs := strings.CutPrefix(entry.Key, prefix)
		if match := name.FindStringSubmatch(rest); isOurs && match != nil {
			if stamp, err := strconv.ParseInt(match[1], 10, 64); err == nil {
				groups[stamp] = group{stamp: stamp, objects: append(groups[stamp].objects, entry)}
			}
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b group) int {
		return cmp.Or(a.made().Compare(b.made()), cmp.Compare(a.stamp, b.stamp))
	})
}

func (p *Plan) add(oldestFirst []group, policy Policy) (removed int) {
	kept := 0
	for _, g := range slices.Backward(oldestFirst) {
		if kept >= policy.Keep && !policy.spares(g.made()) {
			removed++
			p.take(g.objects...)
		} else if !g.isStray {
			kept++
		}
	}
	return removed
}

func (p *Plan) take(objects ...store.Entry) {
	for _, object := range objects {
		p.Keys = append(p.Keys, object.Key)
		p.Bytes += object.Size
	}
}
