package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Folder is one stack's history folder.
type Folder struct {
	keys.Layout
	Store store.Store
}

// Version is one entry.
type Version struct {
	Number int
	// ID is what the entry's names have in common, less the stack's name. It is nearly always the stamp.
	ID string
	// Stamp is the nanosecond in the name, or zero.
	Stamp int64
	// Checkpoint has no key if that object is missing.
	Entry, Checkpoint store.Entry
}

// History is a folder as one listing found it. It is for one goroutine at a time, unless all only read.
type History struct {
	Folder
	// Versions are in order, oldest first.
	Versions []Version
	// IndexDamage is set if the index could not be read, so that the numbers come from the entries.
	IndexDamage error

	index index
	// stored is the version of the index's object, and unsaved is set while that lacks something.
	stored  store.Version
	unsaved bool
	// refusal is set if the index is there, and the store will not give it.
	refusal error
}

var objectName = regexp.MustCompile(`^(.+)\.(history|checkpoint)` + keys.JSON + `$`)

// Load lists and numbers the entries. It writes nothing. With [ErrNumbersUnknown] it returns them too, as version 0.
func (f Folder) Load(ctx context.Context) (*History, error) {
	h := &History{Folder: f}
	var listed []store.Entry
	if err := parallel.All(func() error { return h.readIndex(ctx) }, func() (err error) {
		listed, err = f.Store.List(ctx, f.HistoryFolder(), store.Shallow)
		return err
	}); err != nil {
		return nil, err
	}
	return h, h.numberAll(ctx, listed)
}

// LoadListed is Load for a shallow listing that is at hand.
func (f Folder) LoadListed(ctx context.Context, listed []store.Entry) (*History, error) {
	h := &History{Folder: f}
	if err := h.readIndex(ctx); err != nil {
		return nil, err
	}
	return h, h.numberAll(ctx, listed)
}

func (h *History) numberAll(ctx context.Context, listed []store.Entry) error {
	found := h.group(listed)
	if !slices.Contains(store.Keys(listed), h.IndexKey()) {
		h.refusal = nil // Some stores refuse a read of what is not there.
	}
	if h.index.Last == 0 {
		if err := h.rebuildIndex(ctx, found); err != nil {
			h.Versions = found
			return err
		}
	}
	h.number(found)
	if len(h.Versions) > 0 && h.index.forgetBefore(h.Versions[0].Number) {
		h.unsaved = true
	}
	return nil
}

// group pairs entries with their checkpoints, in the order of their names.
func (f Folder) group(listed []store.Entry) []Version {
	byID := map[string]Version{}
	for _, object := range listed {
		match := objectName.FindStringSubmatch(strings.TrimPrefix(object.Key, f.HistoryFolder()))
		if match == nil {
			continue
		}
		id := strings.TrimPrefix(match[1], f.Name+"-")
		v := byID[id]
		v.ID, v.Stamp = id, stampOf(id)
		if match[2] == "history" {
			v.Entry = object
		} else {
			v.Checkpoint = object
		}
		byID[id] = v
	}
	var found []Version
	for _, v := range byID {
		if v.Entry.Key != "" {
			found = append(found, v)
		}
	}
	slices.SortFunc(found, byName)
	return found
}

func stampOf(id string) int64 {
	stamp, err := strconv.ParseInt(id[strings.LastIndex(id, "-")+1:], 10, 64)
	if err != nil {
		return 0
	}
	return stamp
}

func (h *History) number(found []Version) {
	unnumbered := slices.DeleteFunc(slices.Clone(found), func(v Version) bool { return h.index.Numbers[v.ID] > 0 })
	for _, v := range inOrderOfArrival(unnumbered, trustedFrom(found)) {
		h.index.give(v.ID, h.index.Last+1)
		h.unsaved = true
	}
	for i, v := range found {
		found[i].Number = h.index.Numbers[v.ID]
	}
	slices.SortFunc(found, func(a, b Version) int { return cmp.Compare(a.Number, b.Number) })
	h.Versions = found
}

// Last is the highest number that was ever given.
func (h *History) Last() int { return h.index.Last }

// Newest returns false for a history with no entry.
func (h *History) Newest() (Version, bool) {
	if len(h.Versions) == 0 {
		return Version{}, false
	}
	return h.Versions[len(h.Versions)-1], true
}

// ErrNoVersion means that no entry has the number that was asked for.
var ErrNoVersion = errors.New("there is no version")

// Find returns the place in Versions of a number.
func (h *History) Find(number int) (int, error) {
	at, found := slices.BinarySearchFunc(h.Versions, number, func(v Version, n int) int { return cmp.Compare(v.Number, n) })
	newest, exists := h.Newest()
	switch {
	case found:
		return at, nil
	case !exists:
		return 0, fmt.Errorf("%w %d: the stack has no history", ErrNoVersion, number)
	case number < newest.Number:
		return 0, fmt.Errorf("%w %d any more: the stack's history runs from %d to %d", ErrNoVersion, number, h.Versions[0].Number, newest.Number)
	}
	return 0, fmt.Errorf("%w %d: the newest is %d", ErrNoVersion, number, newest.Number)
}

// ParseNumber reads a version as a person types it.
func ParseNumber(text string) (int, error) {
	number, err := strconv.Atoi(strings.TrimLeft(strings.TrimSpace(text), "vV#"))
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%q is not a version: give a number from 1, as `pulumi state log` shows them", text)
	}
	return number, nil
}
