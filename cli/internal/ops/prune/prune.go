// Package prune picks the old history and backups of a stack. It goes by the exact names that updates write,
// so nothing else in those folders, such as an archived journal, can be picked.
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

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// Policy says what to spare. A thing is removed only if neither rule spares it.
type Policy struct {
	// Keep spares this many of the newest history entries, and as many backups.
	Keep int
	// Since spares all that is newer.
	Since time.Time
}

// Plan is what a policy would remove from one stack.
type Plan struct {
	History int      `json:"historyEntries"`
	Backups int      `json:"backups"`
	Bytes   int64    `json:"bytes"`
	Keys    []string `json:"keys"`

	folder history.Folder
}

const jsonSuffix = keys.JSON + `$`

// Listings hold the folders of history and of backups of several stacks.
type Listings struct{ history, backups map[string]store.Listed }

// List lists the folders of stacks that share a store, in few requests.
func List(ctx context.Context, s store.Store, stacks ...*versions.Stack) (listings Listings) {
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

// Choose says what to remove from one of the listed stacks, and removes nothing.
func (l Listings) Choose(ctx context.Context, stack *versions.Stack, policy Policy) (*Plan, error) {
	inHistory, inBackups := l.history[stack.HistoryFolder()], l.backups[stack.BackupFolder()]
	if err := cmp.Or(inHistory.Err, inBackups.Err); err != nil {
		return nil, err
	}
	entries := byTime(inHistory.Entries, stack.HistoryFolder()+stack.Name, historyName)
	backups := byTime(inBackups.Entries, stack.BackupFolder()+stack.Name, backupName)
	past := &history.History{Folder: stack.History()}
	// The numbers matter only where there is a choice to make.
	if len(entries) > max(policy.Keep, 1) {
		var err error
		if past, err = past.LoadListed(ctx, inHistory.Entries); err != nil {
			return nil, err
		}
	}
	plan := &Plan{Keys: []string{}, folder: past.Folder}
	// Upstream restores a lost configuration from the newest entry. A checkpoint that lacks its entry is not one.
	isEntry := func(object store.Entry) bool { return historyEntry.MatchString(object.Key) }
	plan.History = plan.add(entries, inOrder(entries, past), Policy{Keep: max(policy.Keep, 1), Since: policy.Since}, isEntry)
	plan.Backups = plan.add(backups, slices.Sorted(maps.Keys(backups)), policy, func(store.Entry) bool { return true })
	return plan, nil
}

// inOrder sorts the stamps of entries by number. A checkpoint that lacks its entry keeps its place.
func inOrder(groups map[int64][]store.Entry, past *history.History) []int64 {
	var byNumber []int64
	numbered := map[int64]bool{}
	for _, v := range past.Versions {
		if groups[v.Stamp] != nil && !numbered[v.Stamp] {
			byNumber, numbered[v.Stamp] = append(byNumber, v.Stamp), true
		}
	}
	stamps := slices.Sorted(maps.Keys(groups))
	for i, stamp := range stamps {
		if numbered[stamp] {
			stamps[i], byNumber = byNumber[0], byNumber[1:]
		}
	}
	return stamps
}

// Apply removes what the plan names. It first puts every number in the index, so that the survivors keep theirs.
func (p *Plan) Apply(ctx context.Context, warn func(string)) error {
	if p.History > 0 {
		if _, err := p.folder.Pin(ctx); errors.Is(err, store.ErrDenied) {
			warn(fmt.Sprintf("versions that another CLI made may get other numbers, since this role may not write the index: %v", err))
		} else if err != nil {
			return err
		}
	}
	if len(p.Keys) == 0 {
		return nil
	}
	return p.folder.Store.Delete(ctx, p.Keys...)
}

var (
	historyEntry = regexp.MustCompile(`\.history` + jsonSuffix)
	// These match what follows the stack's name.
	historyName = regexp.MustCompile(`^-(\d+)\.(?:history|checkpoint)` + jsonSuffix)
	backupName  = regexp.MustCompile(`^\.(\d+)` + jsonSuffix)
)

// byTime groups objects by the nanosecond in their names.
func byTime(entries []store.Entry, prefix string, name *regexp.Regexp) map[int64][]store.Entry {
	groups := map[int64][]store.Entry{}
	for _, entry := range entries {
		rest, isOurs := strings.CutPrefix(entry.Key, prefix)
		if match := name.FindStringSubmatch(rest); isOurs && match != nil {
			if nanos, err := strconv.ParseInt(match[1], 10, 64); err == nil {
				groups[nanos] = append(groups[nanos], entry)
			}
		}
	}
	return groups
}

func (p *Plan) add(groups map[int64][]store.Entry, oldestFirst []int64, policy Policy, counts func(store.Entry) bool) (removed int) {
	kept := 0
	for _, nanos := range slices.Backward(oldestFirst) {
		if kept < policy.Keep || time.Unix(0, nanos).After(policy.Since) {
			if slices.ContainsFunc(groups[nanos], counts) {
				kept++
			}
			continue
		}
		removed++
		for _, object := range groups[nanos] {
			p.Keys = append(p.Keys, object.Key)
			p.Bytes += object.Size
		}
	}
	return removed
}
