package lease

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// HoldName is the file in a stack's lock folder by which a person holds it. Having no lease, it stops every CLI.
const HoldName = "hold.json"

// IsHold is true of a lock with a reason and no lease, whoever wrote it.
func (h Holder) IsHold() bool { return h.File != nil && h.File.Reason != "" && h.File.Lease == nil }

// A hold has only the hash of its pass, so that the right to read it is no right to pass it.
func hashOf(pass string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(pass))) }

// IsOwn reports a hold that this process may work under.
func (l Lock) IsOwn(h Holder) bool {
	return h.IsHold() && l.Passes != nil && slices.ContainsFunc(l.Passes(), h.Opens)
}

// Opens reports whether a pass is that of a hold.
func (h Holder) Opens(pass string) bool { return hashOf(pass) == h.File.Pass }

func (l Lock) inTheWay(holders []Holder, err error) ([]Holder, error) {
	return slices.DeleteFunc(holders, l.IsOwn), err
}

// Hold stops every later command but those that have the pass, and returns the other locks that are there. A run that
// has its lock already goes on. It changes the reason of a hold that is this process's own.
func (l Lock) Hold(ctx context.Context, reason, pass string) (running []Holder, err error) {
	holders, err := l.inTheWay(l.Others(ctx))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(holders, Holder.IsHold) {
		return nil, l.refusal(ctx, holders)
	}
	file, key := Self(), l.folder()+HoldName
	file.Reason, file.Pass = reason, hashOf(pass)
	_, err = l.Store.Create(ctx, key, file.encode())
	if errors.Is(err, store.ErrConflict) {
		if holders, err = l.inTheWay(l.Others(ctx)); err == nil && slices.ContainsFunc(holders, Holder.IsHold) {
			return nil, l.refusal(ctx, holders)
		}
		err = cmp.Or(err, store.ErrUnsupported)
	}
	if errors.Is(err, store.ErrUnsupported) {
		err = l.Store.Put(ctx, key, file.encode())
	}
	if err != nil {
		return nil, err
	}
	holders, err = l.Others(ctx)
	return slices.DeleteFunc(holders, func(h Holder) bool { return h.IsHold() || h.Liveness() == Gone }), err
}

// Holds returns the stack's holds.
func (l Lock) Holds(ctx context.Context) ([]Holder, error) {
	holders, err := l.Others(ctx)
	return slices.DeleteFunc(holders, func(h Holder) bool { return !h.IsHold() }), err
}

// End removes a hold, unless another has taken its place.
func (l Lock) End(ctx context.Context, hold Holder) error {
	err := l.Store.DeleteVersion(ctx, hold.Key, hold.version)
	if errors.Is(err, store.ErrUnsupported) {
		return l.Store.Delete(ctx, hold.Key)
	}
	return err
}

// PutHold gives the stack the hold that it had under another name.
func (l Lock) PutHold(ctx context.Context, hold Holder) error {
	return l.Store.Put(ctx, l.folder()+HoldName, hold.File.encode())
}
