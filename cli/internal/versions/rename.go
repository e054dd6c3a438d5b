package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

const (
	parallelCopies = 16
	// renamedFrom starts the message of a rename's version.
	renamedFrom = "Renamed from "
)

var (
	// ErrNameTaken means that the new name is another stack's.
	ErrNameTaken = errors.New("a stack of that name already exists")
	// ErrHistoryInTheWay means that a name has no checkpoint, but still has the history of another stack.
	ErrHistoryInTheWay = errors.New("the history of an earlier stack is still under that name")
)

// Rename moves a stack, with all that is its own, for the holder of both locks:
//
//  1. Mark the new name, and copy the numbers, the backups, the history and the tags there.
//  2. Put the state aside, mark the old name, and delete its checkpoint if that is unchanged. This is the commit.
//  3. Create the new checkpoint, as a version, and delete the state that was put aside.
//  4. Delete what was copied, then the new name's mark, and then the old one's.
//
// So the two names never both have a checkpoint, and not even upstream's CLI can give a resource two owners. Until
// step 2 the old name works as ever. Wherever a rename is cut short, the next one goes on from there.
type Rename struct {
	From, To *Writer
	// Progress may be nil. Calls take turns.
	Progress func(done, total int)
	// Vet fails if a third stack manages any resource of a state that was put aside.
	Vet func(*apitype.DeploymentV3) error

	mark Mark
	// state is under the old name and renamed under the new. state is nil once step 3 is done.
	state, renamed *checkpoint.Checkpoint
	// leaves is set if state is in the old name's checkpoint.
	leaves bool
	// renaming waits for renamed, which takes a large state as long as all of step 1.
	renaming func() (*checkpoint.Checkpoint, error)
}

// Anticipate starts on the old name's state, while the new name's lock is still to be taken.
func (r *Rename) Anticipate(to keys.Layout) {
	if state := r.From.head.Checkpoint; state != nil {
		r.startRenaming(state, to)
	}
}

func (r *Rename) startRenaming(state *checkpoint.Checkpoint, to keys.Layout) {
	from := r.From.stack.Layout
	r.renaming = parallel.Start(func() (*checkpoint.Checkpoint, error) { return state.Renamed(from, to) })
}

// Prepare does step 1, which may take long.
func (r *Rename) Prepare(ctx context.Context) error {
	from, to := r.From.stack, r.To.stack
	r.mark = Mark{From: from.Layout, To: to.Layout}
	for _, w := range []*Writer{r.To, r.From} {
		marked, err := w.stack.Marked(ctx, w.head)
		switch {
		case err != nil:
			return err
		case marked == nil:
			w.head.Marked = false
		case marked.From != from.Layout || marked.To != to.Layout || marked.Abandoned:
			return marked
		default:
			r.mark.Lineage = marked.Lineage
		}
	}
	if err := r.findState(ctx); err != nil || r.state == nil {
		return err
	}
	if r.leaves {
		r.From.LookAhead(ctx)
	}
	if r.renaming == nil || !r.leaves {
		r.startRenaming(r.state, to.Layout)
	}
	// A role that could create the new name and not delete the old would be left with two stacks.
	if err := parallel.Each(ctx, 2, []*Stack{from, to}, func(ctx context.Context, _ int, s *Stack) error {
		return s.Store.Delete(ctx, s.MarkKey()+"~probe")
	}); err != nil {
		return fmt.Errorf("a rename must delete under %s, so nothing was changed: %w", keys.Stacks, err)
	}
	if r.leaves {
		if r.mark.Lineage = r.From.Lineage(ctx); r.From.head.Loads() {
			if err := r.From.KeepAsVersion(ctx); err != nil {
				return err
			}
		}
	}
	err := r.copyBelongings(ctx)
	if err != nil {
		return err
	}
	if r.renamed, err = r.renaming(); err == nil {
		r.renamed.Lineage = r.mark.Lineage
	} else if r.leaves {
		err = errors.Join(err, r.giveUp(ctx))
	}
	return err
}

// findState works out how far an earlier try has got. Upstream's CLI sees no mark, and may have used either name since.
func (r *Rename) findState(ctx context.Context) error {
	from, old, present := r.From.stack, r.From.head, r.To.head
	aside := &head.Head{}
	if old.Marked {
		found, err := from.Read(ctx, from.RenamingKey())
		if err == nil {
			aside, err = found, from.Fault(found)
		}
		if err = store.Ignore(err, store.ErrNotFound); err != nil {
			return err
		}
	}
	isOwn := func(h *head.Head) bool { return h.Checkpoint != nil && h.Checkpoint.Lineage == r.mark.Lineage }
	isStill := isOwn(old) || old.Checkpoint != nil && aside.Exists() && old.Checkpoint.Hash() == aside.Checkpoint.Hash()
	hasLeft := old.Marked && (!old.Exists() || !isStill && (!aside.Exists() || old.IsEmpty() && r.isNewest(ctx, aside)))
	switch {
	case old.Marked && !isStill && present.Exists() && (isOwn(present) || aside.Exists() && sharesResources(aside, present)), hasLeft && !aside.Exists():
		return nil
	case hasLeft && (!present.Exists() || present.IsEmpty()):
		state, _ := aside.Checkpoint.Parsed()
		if err := r.Vet(state.Latest); errors.As(err, new(*owners.SharedError)) {
			return errors.Join(fmt.Errorf("the rename is given up: %w", err), r.giveUp(ctx))
		} else if err != nil {
			return err
		}
		r.state = aside.Checkpoint
		return nil
	case hasLeft:
		back := aside.Checkpoint.Unguarded()
		back.Lineage = r.mark.Lineage
		if err := r.From.Commit(ctx, back, Edit{Message: "Put back, since the new name was taken"}); err != nil {
			return err
		}
		fallthrough
	case present.Exists():
		return errors.Join(ErrNameTaken, r.giveUp(ctx))
	}
	r.state, r.leaves = old.Checkpoint, true
	return from.Fault(old)
}

// isNewest reports whether no run has been recorded since a state, so that none can have emptied the stack.
func (r *Rename) isNewest(ctx context.Context, aside *head.Head) bool {
	past, err := r.From.stack.History().Load(ctx)
	if err != nil || len(past.Versions) == 0 {
		return false
	}
	newest, err := past.State(ctx, past.Versions[len(past.Versions)-1])
	return err == nil && newest.Hash() == aside.Checkpoint.Hash()
}

func sharesResources(a, b *head.Head) bool {
	if !b.Is(head.Sound, head.Invalid) {
		return false
	}
	x, _ := a.Checkpoint.Parsed()
	y, _ := b.Checkpoint.Parsed()
	return len(owners.NotIn(x.Latest, y.Latest)) < len(owners.Claims(x.Latest))
}

// giveUp takes back the marks, and what was copied. The history of a stack that has taken the new name stays.
func (r *Rename) giveUp(ctx context.Context) error {
	from, to := r.From.stack, r.To.stack
	if r.From.head.Marked {
		if err := r.From.Unmark(ctx); err != nil {
			return err
		}
		if err := from.Store.Delete(ctx, from.RenamingKey()); err != nil {
			return err
		}
	}
	if !r.To.head.Marked {
		return nil
	}
	own, _, err := from.ownBelongings(ctx, r.mark.Lineage)
	if err != nil {
		return err
	}
	copied := &Belongings{History: own.History, Backups: slices.Concat(own.Backups, own.Retained)}
	for _, objects := range [][]store.Entry{copied.History, copied.Backups} {
		for i := range objects {
			objects[i].Key = from.KeyIn(to.Layout, objects[i].Key)
		}
	}
	if err := to.DeleteBelongings(ctx, copied); err != nil {
		return err
	}
	return r.To.Unmark(ctx)
}

func (r *Rename) copyBelongings(ctx context.Context) error {
	from, to := r.From.stack, r.To.stack
	var past, there *history.History
	var own, arrived *Belongings
	var others int
	if err := parallel.All(
		func() (err error) { past, err = from.History().Load(ctx); return err },
		func() (err error) { there, err = to.History().Load(ctx); return err },
		func() (err error) { own, others, err = from.ownBelongings(ctx, r.mark.Lineage); return err },
		func() (err error) { arrived, err = to.Belongings(ctx); return err },
	); err != nil {
		return err
	}
	// What an earlier try has left is in nobody's way. The last release left no mark with it.
	if !r.To.head.Marked && len(there.Versions) > 0 && past.NumberOf(there.LastID()) == 0 {
		return ErrHistoryInTheWay
	}
	if err := r.To.PutMark(ctx, r.mark); err != nil {
		return err
	}
	there.Become(past)
	there.SetLineage(r.mark.Lineage)
	if err := there.Save(ctx); err != nil {
		return err
	}
	if others > 0 {
		from.Warnf("the backups of an earlier stack named %s stay under that name", from.FullName())
	}

	isThere := map[string]bool{to.RemovalKey(): true} // The note is of no use to a stack that is there.
	for _, key := range store.Keys(slices.Concat(arrived.History, arrived.Backups, arrived.Retained)) {
		isThere[key] = key != to.ReceiptKey()
	}
	missing := func(objects []store.Entry) []store.Entry {
		return slices.DeleteFunc(objects, func(e store.Entry) bool { return isThere[from.KeyIn(to.Layout, e.Key)] })
	}
	entries, states := own.splitHistory(from)
	backups, states, entries := missing(slices.Concat(own.Backups, own.Retained)), missing(append(states, own.Tags...)), missing(entries)
	step := parallel.Counter(len(backups)+len(states)+len(entries), r.Progress)
	copyAll := func(through store.Store, objects []store.Entry) error {
		return parallel.Each(ctx, parallelCopies, objects, func(ctx context.Context, _ int, object store.Entry) error {
			defer step()
			// A prune takes no lock.
			return store.Ignore(through.Copy(ctx, from.KeyIn(to.Layout, object.Key), object.Key, ""), store.ErrNotFound)
		})
	}
	// Upstream's rename leaves the backups, so a role needs no right to them.
	if err := cmp.Or(copyAll(from.Optional(), backups), own.BackupsDenied); errors.Is(err, store.ErrDenied) {
		from.Warnf("the stack's backups stay under the old name: %v", err)
	} else if err != nil {
		return err
	}
	if err := copyAll(from.Store, states); err != nil {
		return err
	}
	return copyAll(from.Store, entries)
}

// Finish does steps 2 to 4.
func (r *Rename) Finish(ctx context.Context) error {
	from, to := r.From.stack, r.To.stack
	if r.leaves {
		r.To.LookAhead(ctx)
		err := from.Duplicate(ctx, r.From.head, from.RenamingKey())
		if err == nil {
			err = r.From.PutMark(ctx, r.mark)
		}
		if err == nil {
			err = r.From.Remove(ctx, false)
		}
		if err != nil {
			return err
		}
	}
	err := r.arrive(ctx)
	if errors.Is(err, head.ErrChanged) {
		// Something that takes no lock has written the new name.
		var taken *head.Head
		if taken, err = to.LoadToWrite(ctx); err != nil {
			return err
		}
		r.state, r.To.head, r.To.past = nil, taken, nil
		if err = r.findState(ctx); err == nil {
			err = r.arrive(ctx)
		}
	}
	if err != nil {
		return err
	}
	if err := from.Store.Delete(ctx, from.RenamingKey()); err != nil {
		return err
	}
	if err := r.deleteCopied(ctx); errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrRejected) {
		from.Warnf("the stack is renamed, but copies of its history or backups are still under the old name: %v", err)
	} else if err != nil {
		return err
	}
	if err := r.To.Unmark(ctx); err != nil {
		return err
	}
	return r.From.Unmark(ctx)
}

func (r *Rename) arrive(ctx context.Context) error {
	if r.state == nil {
		return nil
	}
	from, to := r.From.stack, r.To.stack
	edit := Edit{Kind: apitype.RenameUpdate, Message: renamedFrom + string(from.FullName())}
	if (&head.Head{Checkpoint: r.renamed}).IsEmpty() {
		edit = Edit{} // It has no URN to change.
	}
	if err := r.To.Commit(ctx, r.renamed, edit); err != nil {
		return err
	}
	if err := to.SaveBak(ctx, r.To.head, r.To.head.Loads()); err != nil && !errors.Is(err, head.ErrChanged) {
		to.Warnf("the new name has no .bak yet: %v", err)
	}
	return nil
}

// deleteCopied deletes what the new name is seen to have, whichever try copied it.
func (r *Rename) deleteCopied(ctx context.Context) error {
	from, to := r.From.stack, r.To.stack
	var all, left, arrived *Belongings
	if err := parallel.All(
		func() (err error) { all, err = from.Belongings(ctx); return err },
		func() (err error) { left, _, err = from.ownBelongings(ctx, r.mark.Lineage); return err },
		func() (err error) { arrived, err = to.Belongings(ctx); return err },
	); err != nil {
		return err
	}
	isThere := map[string]bool{}
	for _, key := range store.Keys(slices.Concat(arrived.History, arrived.Backups, arrived.Retained)) {
		isThere[key] = true
	}
	isThere[to.RemovalKey()] = slices.Contains(store.Keys(left.Backups), from.RemovalKey())
	stays := func(e store.Entry) bool { return !isThere[from.KeyIn(to.Layout, e.Key)] }
	left.Backups, left.Retained = slices.DeleteFunc(all.Backups, stays), slices.DeleteFunc(all.Retained, stays)
	if r.From.head.Exists() {
		left.History, left.Tags, left.Baks = slices.DeleteFunc(left.History, stays), nil, nil
	}
	return from.DeleteBelongings(ctx, left)
}

// WasNamed reports whether the history tells of a rename from a name.
func (s *Stack) WasNamed(ctx context.Context, name tokens.QName) (bool, error) {
	past, err := s.History().Load(ctx)
	if err != nil {
		return false, err
	}
	renames, err := past.Matching(ctx, past.Versions, func(entry *history.Entry) bool { return entry.Message == renamedFrom+string(name) })
	return len(renames) > 0, err
}
