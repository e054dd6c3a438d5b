package pending

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// maxListReads is how many resources of a list are read in search of a match.
const maxListReads = 500

// search is all that one look for a pending create turned up.
type search struct {
	op    int
	tried []string
	hits  []hit
	// missing are the ids that the provider says are not there.
	missing []resource.ID
	// isListed says that the provider listed all that it has, and that each was looked at.
	isListed bool
	// isBlocked says that the provider's answers are no evidence.
	isBlocked bool
	// isRecorded says that the state has what the create made.
	isRecorded bool
	// isRepeatable says that the program decides the id, so that creating again cannot make a second copy.
	isRepeatable bool
}

// hit is a resource that matches the recorded inputs, or nearly does.
type hit struct {
	*reading
	comparison comparison
	// from is the candidate that found it, or nil if it was in a list.
	from *candidate
	// generated names the input that holds a name made for the run, if the resource has that name. Or it is recordedID.
	generated string
	isMatch   bool
}

// recordedID stands for an id that the operation itself holds, which is as good as a generated name.
const recordedID = "(recorded id)"

func (h *search) note(format string, args ...any) {
	h.tried = append(h.tried, fmt.Sprintf(format, args...))
}

// round holds what one pass has read of the cloud, which its searches share.
type round struct {
	*Session
	lists memo[[3]string, []plugin.ListResult]
	reads memo[[3]string, *reading]
}

func (r *round) search(ctx context.Context, op int) *search {
	stored, state := r.operation(op)
	found := &search{op: op}
	live, certain := r.records.live(stored), r.records.scheme(stored).ids(stored)
	if live != nil && isImportOf(stored, *live) {
		found.isRecorded = true
		found.note("it has since been imported, as %s", live.ID)
		return found
	}
	if _, err := r.cloud.provider(ctx, state); err != nil {
		found.isBlocked = true
		// A later run that went on past it, with a new provider, has shown that its id is fixed.
		found.isRepeatable = live != nil && slices.Equal(certain, []resource.ID{live.ID})
		found.note("%v", err)
		return found
	}
	found.isRepeatable = r.hasFixedID(ctx, op)
	for _, c := range r.records.candidates(stored) {
		r.tryCandidate(ctx, found, c, certain)
		if found.isBlocked || found.isRecorded || slices.ContainsFunc(found.hits, func(h hit) bool { return h.isMatch }) {
			return found
		}
	}
	if len(certain) == 0 && !found.isRepeatable {
		r.tryList(ctx, found)
	}
	return found
}

// isImportOf reports that a person has imported a pending create's resource, and not one of another name or id.
func isImportOf(pending, live apitype.ResourceV3) bool {
	if live.ImportID == "" || live.PendingReplacement || sameTime(pending.Created, live.Created) || pending.ID != "" {
		return false
	}
	has := valuesOf(live)
	return !slices.ContainsFunc(names(pending), func(l leaf) bool { return has[l.name()] != "" && has[l.name()] != l.value })
}

func (r *round) tryCandidate(ctx context.Context, found *search, c candidate, certain []resource.ID) {
	stored, state := r.operation(found.op)
	if c.id == stored.ID {
		certain = []resource.ID{c.id}
	}
	if r.noteHolder(found, c.id, certain) {
		return
	}
	read, err := r.find(ctx, state, c.id)
	if err != nil {
		found.note("reading %s failed: %v", c.id, err)
		return
	}
	if read == nil {
		found.missing = append(found.missing, c.id)
		found.note("%s is not there", c.id)
		return
	}
	if echoes, err := r.findsAnything(ctx, state); echoes || err != nil {
		found.isBlocked = true
		found.note("the provider cannot be shown to tell %s from an id that does not exist", c.id)
		return
	}
	if read.id != c.id && r.noteHolder(found, read.id, nil) {
		return
	}

	h := hit{reading: read, from: &c}
	if h.generated = recordedID; c.id != stored.ID {
		h.generated = r.generatedIn(ctx, found.op, &c, func(l leaf) bool { return strings.Contains(string(c.id), l.value) })
	}
	if h.generated != "" {
		h.comparison = compare(state.Inputs, read)
	} else {
		// The id does not show whose the resource is, so the inputs must. A Read that is given them may only repeat
		// them, so read without.
		shown := read
		if !read.isUnprompted {
			if unprompted, _ := r.cloud.readUnprompted(ctx, state, c.id); unprompted != nil {
				shown = unprompted
			}
		}
		h.comparison, h.generated = compare(state.Inputs, shown), r.generatedShown(ctx, found.op, shown)
		if read.id == c.id && c.isPlain && len(r.records.scheme(stored).examples) == 0 && r.isFixed(ctx, found.op, c.inputs) {
			found.isRepeatable = true
		}
	}
	found.add(h)
}

func (h *search) add(found hit) {
	// With a name of the run's own, what a cloud does not give back is no reason for doubt.
	found.isMatch = len(found.comparison.differing) == 0 && (len(found.comparison.missing) == 0 || found.generated != "")
	if found.isMatch {
		found.comparison.missing = nil
	}
	if !slices.ContainsFunc(h.hits, func(other hit) bool { return other.id == found.id }) {
		h.hits = append(h.hits, found)
	}
}

// noteHolder reports whether a resource in the state has an id.
func (r *round) noteHolder(found *search, id resource.ID, certain []resource.ID) bool {
	stored, _ := r.operation(found.op)
	holder := r.records.holder(stored, id)
	switch {
	case holder == nil:
	case slices.Contains(certain, id) && holder == r.records.live(stored) && holder.Provider == stored.Provider:
		found.missing = append(found.missing, id) // The create made nothing that the state lacks.
		found.isRecorded = !slices.ContainsFunc(certain, func(other resource.ID) bool { return other != id })
		found.note("its id would be %s, which the state has for it", id)
	default:
		found.note("%s belongs to %s", id, holder.URN)
	}
	return holder != nil
}

// generatedIn names a generated input that a resource holds. It considers names, and the parts of a candidate.
func (r *round) generatedIn(ctx context.Context, op int, c *candidate, holds func(leaf) bool) string {
	stored, _ := r.operation(op)
	considered := names(stored)
	for _, l := range leaves(stored.Inputs) {
		if c != nil && slices.Contains(c.inputs, l.name()) {
			considered = append(considered, l)
		}
	}
	for _, l := range considered {
		if holds(l) && r.originOf(ctx, op, l) == generated {
			return l.name()
		}
	}
	return ""
}

func (r *round) generatedShown(ctx context.Context, op int, shown *reading) string {
	return r.generatedIn(ctx, op, nil, func(l leaf) bool {
		value, _ := scalar(shown.value(l.path))
		return shown.isUnprompted && value == l.value
	})
}

func (r *round) tryList(ctx context.Context, found *search) {
	stored, state := r.operation(found.op)
	query, err := r.query(ctx, state)
	var listed []plugin.ListResult
	if err == nil {
		listed, err = r.lists.get([3]string{state.Provider, string(state.Type), fmt.Sprint(plainQuery(query))},
			func() ([]plugin.ListResult, error) { return r.cloud.list(ctx, state, query) })
	}
	if err != nil {
		found.note("%v", err)
		return
	}
	unclaimed := slices.DeleteFunc(slices.Clone(listed), func(item plugin.ListResult) bool { return r.records.holder(stored, item.ID) != nil })
	showsOwn := len(unclaimed) < len(listed)
	found.note("the provider lists %d, of which %d are not in the state", len(listed), len(unclaimed))
	found.isListed = true
	if len(unclaimed) > maxListReads {
		found.isListed = false
		found.note("that is too many to read, so only those with its name were")
		unclaimed = slices.DeleteFunc(unclaimed, func(item plugin.ListResult) bool { return !isNamedAs(stored, item) })
		unclaimed = unclaimed[:min(len(unclaimed), maxListReads)]
	}

	readings, failures := make([]*reading, len(unclaimed)), make([]error, len(unclaimed))
	var group sync.WaitGroup
	for i, item := range unclaimed {
		group.Go(func() {
			readings[i], failures[i] = r.reads.get([3]string{state.Provider, string(state.Type), string(item.ID)},
				func() (*reading, error) { return r.cloud.readUnprompted(ctx, state, item.ID) })
		})
	}
	group.Wait()
	for i, read := range readings {
		switch {
		case read == nil && found.isListed:
			found.isListed = false
			found.note("%s is listed but could not be read: %v", unclaimed[i].ID, orGone(failures[i]))
		case read == nil:
		case r.records.holder(stored, read.id) != nil:
			showsOwn = true
		default:
			r.weighListed(ctx, found, read)
		}
	}
	if found.isListed && !showsOwn && len(query) == 0 && r.sight(ctx, state) == seesAsRecorded {
		found.isListed = false
		found.note("the list lacks resources that exist, so it is not complete")
	}
}

// weighListed keeps a listed resource unless it is clearly another: it has another name, or differs more than not.
func (r *round) weighListed(ctx context.Context, found *search, read *reading) {
	stored, state := r.operation(found.op)
	h := hit{reading: read, comparison: compare(state.Inputs, read), generated: r.generatedShown(ctx, found.op, read)}
	if h.generated == "" {
		hasOtherName := slices.ContainsFunc(names(stored), func(l leaf) bool {
			value, _ := scalar(read.value(l.path))
			return value != "" && !strings.Contains(folded(value), folded(l.value))
		})
		if c := h.comparison; hasOtherName || c.disagreed-c.respelled > c.agreed+c.respelled {
			return
		}
	}
	if found.add(h); found.hits[len(found.hits)-1].isMatch {
		// What is adopted should be as whole as a refresh would give it.
		if whole, _ := r.cloud.readAsRecorded(ctx, state, read.id); whole != nil && whole.id == read.id {
			found.hits[len(found.hits)-1].reading = whole
		}
	}
}

func isNamedAs(stored apitype.ResourceV3, item plugin.ListResult) bool {
	return slices.ContainsFunc(names(stored), func(l leaf) bool { return item.Name == l.value || strings.Contains(string(item.ID), l.value) })
}

func plainQuery(query resource.PropertyMap) map[string]any {
	return query.MapRepl(nil, func(value resource.PropertyValue) (any, bool) {
		if value.IsSecret() {
			return revealed(value).Mappable(), true
		}
		return nil, false
	})
}

func orGone(err error) any {
	if err == nil {
		return "the provider does not find it"
	}
	return err
}
