package journal

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// maxCopiesTried bounds the search, in each place, for a copy that can be read.
	maxCopiesTried = 10
	// MoveCommand is the command whose versions hand resources to another stack.
	MoveCommand = "pulumi state move"
)

// ErrUndoesMove means that every copy that can be read is from before a `state move`.
var ErrUndoesMove = errors.New("the only good copies are from before a `" + MoveCommand + "`, and would make two stacks manage the same resources")

// stateCopy is a clean state that can be read, from somewhere other than the checkpoint.
type stateCopy struct {
	*Head
	listed store.Entry
	// outdated is set if the newest version is known to have come after it, whatever the store's times say.
	outdated bool
	// undoesMove is set if a move came after it.
	undoesMove bool
}

// NewestCopy returns the last good state of a stack whose checkpoint is damaged or gone, under the stack's present
// name, and where it is from. It returns nil if there is none.
func (s *Stack) NewestCopy(ctx context.Context) (key string, state *checkpoint.Checkpoint, err error) {
	found, err := s.storedCopies(ctx)
	if err != nil || len(found) == 0 {
		return "", nil, err
	}
	at := slices.IndexFunc(found, func(c stateCopy) bool { return !c.undoesMove })
	if at < 0 {
		return "", nil, ErrUndoesMove
	}
	if state, err = found[at].Checkpoint.As(s.Project, s.Name); err != nil {
		return "", nil, fmt.Errorf("%s: %w", found[at].Key, err)
	}
	return found[at].Key, state, nil
}

// copies returns the states that may have come last before head, best first, and then whatever head still holds.
func (s *Stack) copies(ctx context.Context, head *Head) ([]*Head, error) {
	found, err := s.storedCopies(ctx)
	if err != nil {
		return nil, err
	}
	var copies []*Head
	for _, c := range found {
		copies = append(copies, c.Head)
	}
	own := &Head{Key: head.Key, Checkpoint: head.Checkpoint}
	if torn, ok := errors.AsType[*checkpoint.GuardError](head.Unreadable); ok {
		own.Checkpoint = torn.Checkpoint
	}
	if own.Checkpoint != nil {
		if own.Checkpoint = own.Checkpoint.Unguarded(); own.parses() {
			copies = append(copies, own)
		}
	}
	return copies, nil
}

// storedCopies returns the newest good version, the newest good backup and each .bak, in the order in which the
// store took them. Another CLI's edit makes no version, so a .bak can be the newest.
func (s *Stack) storedCopies(ctx context.Context) ([]stateCopy, error) {
	var versions []history.Version
	past, err := s.optionalHistory().Load(ctx)
	if err == nil {
		versions = past.Versions[max(len(past.Versions)-maxCopiesTried, 0):]
	} else if !errors.Is(err, store.ErrDenied) {
		return nil, err
	}
	var found []stateCopy
	// passed are the versions down to the first good one, newest first.
	var passed []history.Version
	for _, v := range slices.Backward(versions) {
		passed = append(passed, v)
		if found, err = s.appendCopy(ctx, nil, v.Checkpoint); err != nil {
			return nil, err
		} else if len(found) > 0 {
			break
		}
	}
	for _, place := range []struct {
		prefix  string
		matches func(string) bool
		limit   int
	}{
		{s.BackupFolder(), s.IsBackup, 1},
		{s.path("stacks") + ".json", func(key string) bool { return bakSuffixes.MatchString(strings.TrimPrefix(key, s.path("stacks"))) }, len(compressions)},
	} {
		listed, err := s.optional().List(ctx, place.prefix, store.Shallow)
		if err != nil && !errors.Is(err, store.ErrDenied) {
			return nil, err
		}
		listed = slices.DeleteFunc(listed, func(e store.Entry) bool { return !place.matches(e.Key) })
		enough := len(found) + place.limit
		for i := len(listed) - 1; i >= max(len(listed)-maxCopiesTried, 0) && len(found) < enough; i-- {
			if found, err = s.appendCopy(ctx, found, listed[i]); err != nil {
				return nil, err
			}
		}
	}
	s.markOutdated(ctx, found, passed)
	slices.SortStableFunc(found, func(a, b stateCopy) int {
		if a.outdated != b.outdated {
			return map[bool]int{true: 1, false: -1}[a.outdated]
		}
		return b.listed.ModTime.Compare(a.listed.ModTime)
	})
	return found, nil
}

func (s *Stack) appendCopy(ctx context.Context, found []stateCopy, listed store.Entry) ([]stateCopy, error) {
	if listed.Key == "" {
		return found, nil
	}
	head, err := s.read(ctx, listed.Key)
	if err == nil && head.Guard() == nil && head.parses() {
		return append(found, stateCopy{Head: head, listed: listed}), nil
	}
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return found, err
}

// markOutdated goes by what versions say, since a tool that copies a backend gives every object a new time.
func (s *Stack) markOutdated(ctx context.Context, found []stateCopy, newestFirst []history.Version) {
	for _, v := range newestFirst {
		entry, err := s.optionalHistory().Read(ctx, v)
		if err != nil {
			entry = &history.Entry{}
		}
		for i, c := range found {
			name := path.Base(c.Key)
			isOlder := c.Checkpoint.Hash() == entry.Details.Replaced
			if s.IsBackup(c.Key) {
				// Only this CLI's stamps are sure to be later than all that came before.
				isOlder = isOlder || entry.Details.Origin != history.Origin{} && name < s.Name+"."+v.ID
			} else if !strings.HasSuffix(name, bakSuffix) {
				isOlder = c.Key != v.Checkpoint.Key
			}
			if isOlder {
				found[i].outdated = true
				found[i].undoesMove = c.undoesMove || entry.Details.Command == MoveCommand
			}
		}
	}
}
