package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Source is a copy that can stand in for a damaged or missing checkpoint.
type Source struct {
	Key string
	// Vouched is set if a journal's manifest holds the copy's hash, so that nothing is lost. Otherwise the stack has
	// no journal, and this is its newest copy.
	Vouched bool
	// Evidence is where the damaged checkpoint was kept, once it has been replaced.
	Evidence string

	// State is what is written.
	State *checkpoint.Checkpoint
}

// PutBack replaces a damaged or missing checkpoint, and keeps the damaged one. With a journal it writes that
// journal's guard again, for a recovery to finish. It returns nil if nothing is wrong. The caller holds the lock.
// A copy that no journal vouches for is written only if approve calls write.
func (s *Stack) PutBack(ctx context.Context, approve func(source *Source, write func() error) error) (*Source, error) {
	found, err := s.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	source := found.Source
	if source == nil {
		return nil, cmp.Or(found.Problem, found.Invalid)
	}
	write := func() (err error) {
		if found.Head.Exists() {
			if source.Evidence, err = s.KeepDamaged(ctx, s.Store, found.Head); err != nil {
				return err
			}
		}
		if !source.Vouched {
			return s.Writer(found.Head).Commit(ctx, source.State, versions.Edit{Message: "Put back from " + source.Key, Repair: true})
		}
		_, err = s.Replace(ctx, found.Head, source.State)
		return err
	}
	if source.Vouched {
		return source, write()
	}
	return source, approve(source, write)
}

// Doubt says why the newest copy needs a person to look at it before it is put back.
type Doubt struct{ Reason string }

func (d *Doubt) Error() string { return d.Reason }

// findSource returns nil if the checkpoint is not what is damaged, or if no copy would lose nothing. Its error may be
// a [*Doubt].
func (s *Stack) findSource(ctx context.Context, present *head.Head, logs []wal.Log) (*Source, error) {
	var newest *orphan
	hasRecords := false
	for _, log := range logs {
		o, err := s.examine(ctx, present, log)
		if err != nil {
			return nil, err
		}
		hasRecords = hasRecords || o.fate > neverBegun
		if o.hasManifest && mayHaveBeenGuard(present, o.manifest.Guard) && (newest == nil || log.Written.After(newest.log.Written)) {
			newest = &o
		}
	}
	if newest == nil && (hasRecords || present.Guard() != nil) {
		return nil, nil
	}
	if newest != nil {
		copies, err := s.Copies(ctx, present)
		if err != nil {
			return nil, err
		}
		source, err := s.vouchedSource(ctx, *newest, append(newest.manifest.bases(newest.log), copies...))
		if source != nil || err != nil || hasRecords || present.Guard() != nil {
			return source, err
		}
	}
	last, err := s.NewestCopy(ctx)
	switch {
	case errors.Is(err, versions.ErrUndoesMove):
		return nil, &Doubt{err.Error()}
	case last == nil:
		return nil, err
	case last.MayPredateRemoval:
		return nil, &Doubt{"the newest copy, " + last.Key + ", is in none of the stack's history, so it may be the state " +
			"of an earlier stack of this name that was removed or renamed"}
	}
	return &Source{Key: last.Key, State: last.State}, nil
}

// mayHaveBeenGuard reports whether head may have been the guard that a manifest repeats. If head is still a guard, its
// hash must agree, and either its epoch or its time, since one of those may be what is damaged.
func mayHaveBeenGuard(present *head.Head, vouched checkpoint.Guard) bool {
	guard := present.Guard()
	return guard == nil || guard.BodySHA256 == vouched.BodySHA256 &&
		(guard.Epoch == vouched.Epoch || guard.StartedAt.Equal(vouched.StartedAt))
}

// vouchedSource finds the state that a log started from, provided that the log is whole.
func (s *Stack) vouchedSource(ctx context.Context, o orphan, copies []*head.Head) (*Source, error) {
	guard := o.manifest.Guard
	at := slices.IndexFunc(copies, func(c *head.Head) bool { return c.Checkpoint.Hash() == guard.BodySHA256 })
	if at < 0 {
		return nil, nil
	}
	guarded := &checkpoint.Checkpoint{Version: guard.Version, Features: guard.Features, Body: copies[at].Checkpoint.Body, Guard: &guard}
	contents, err := o.log.Read(ctx)
	if err == nil {
		_, err = s.replay(&head.Head{Checkpoint: guarded}, o.log, contents)
	}
	if _, isDamage := errors.AsType[*head.DamagedError](s.explain(err)); isDamage {
		return nil, nil
	}
	return &Source{Key: copies[at].Key, Vouched: true, State: guarded}, err
}

// bases returns the state that the manifest itself holds, if it holds one.
func (m manifest) bases(log wal.Log) []*head.Head {
	if m.Base == nil {
		return nil
	}
	base := &checkpoint.Checkpoint{Version: m.Guard.Version, Features: m.Guard.Features, Body: m.Base}
	return []*head.Head{{Key: log.ManifestKey(), Checkpoint: base}}
}
