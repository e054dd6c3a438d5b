package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// maxSurveys bounds the looks at a backend whose stacks keep changing.
	maxSurveys = 4
	// parallelSurveyed is small, since each state is parsed whole.
	parallelSurveyed = 4
	// bringingBack names the lock that keeps two commands from each bringing one resource back. No stack can have it.
	bringingBack = "~restore"
)

// Survey knows what the other stacks manage, in every backend that can be found. It reads each of them again only when it has changed.
type Survey struct {
	backend *Backend
	except  []keys.Layout
	stacks  map[*Stack]*surveyed
}

type surveyed struct {
	// listed is what a listing said of the stack's objects.
	listed string
	claims []owners.Claim
	err    error
}

// Survey returns one of all stacks but this and some others. It makes no request.
func (s *Stack) Survey(except ...*Stack) *Survey {
	v := &Survey{backend: s.backend, except: []keys.Layout{s.Layout}}
	for _, other := range except {
		v.except = append(v.except, other.Layout)
	}
	return v
}

// SurveyBut returns one of all stacks but those of some names, or nil if there is no other.
func (b *Backend) SurveyBut(ctx context.Context, except []keys.Layout) *Survey {
	entries, err := b.listStacks(ctx)
	if err == nil && !slices.ContainsFunc(entries, func(entry store.Entry) bool {
		name, isState := keys.StackOf(entry.Key)
		return isState && !slices.Contains(except, name)
	}) {
		return nil
	}
	return &Survey{backend: b, except: except}
}

// Owned returns the claims that another stack has too, and warns of each stack that it cannot read.
// See [owners.Claim.MayBe] for commonOrigin.
func (v *Survey) Owned(ctx context.Context, claims []owners.Claim, commonOrigin bool) (owned []owners.Owned, err error) {
	if len(claims) == 0 {
		return nil, nil
	}
	// A resource that is moving can be missed in both of its stacks, so look until nothing has changed meanwhile.
	for looks, changed := 0, true; changed && looks < maxSurveys; looks++ {
		if changed, err = v.look(ctx); errors.Is(err, store.ErrDenied) {
			v.backend.warnOnce("whether another stack manages these resources is not known: " + err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	wanted := map[owners.Kind][]owners.Claim{}
	for _, c := range claims {
		wanted[c.Kind()] = append(wanted[c.Kind()], c)
	}
	for s, other := range v.stacks {
		if other.err != nil {
			v.backend.warnOnce(fmt.Sprintf("whether %s manages any of these resources is not known: %v", s.FullName(), other.err))
		}
		for _, theirs := range other.claims {
			for _, c := range wanted[theirs.Kind()] {
				if c.MayBe(theirs, commonOrigin) {
					owned = append(owned, owners.Owned{URN: c.URN, ID: c.ID, Owner: s.FullName()})
				}
			}
		}
	}
	slices.SortFunc(owned, func(a, b owners.Owned) int { return cmp.Or(cmp.Compare(a.URN, b.URN), cmp.Compare(a.Owner, b.Owner)) })
	return slices.Compact(owned), nil
}

// Refuse is Owned with an [owners.SharedError] for what it finds.
func (v *Survey) Refuse(ctx context.Context, claims []owners.Claim, commonOrigin bool) error {
	owned, err := v.Owned(ctx, claims, commonOrigin)
	if len(owned) > 0 {
		return &owners.SharedError{Owned: owned}
	}
	return err
}

func (v *Survey) look(ctx context.Context) (changed bool, err error) {
	found := map[*Stack]*surveyed{}
	var mu sync.Mutex
	list := func(b *Backend) error {
		entries, err := b.listStacks(ctx)
		mu.Lock()
		defer mu.Unlock()
		for _, entry := range entries {
			if name, isState := keys.StackOf(entry.Key); isState && !slices.Contains(v.except, name) {
				s := b.Stack(name.Project, name.Name)
				found[s] = cmp.Or(found[s], &surveyed{})
				found[s].listed += fmt.Sprintln(entry.Key, entry.Size, entry.ModTime.UnixNano(), entry.Version)
			}
		}
		return err
	}
	if v.backend.EachBackend == nil {
		err = list(v.backend)
	} else {
		err = v.backend.EachBackend(ctx, list)
	}
	if err != nil {
		return false, err
	}
	var stale []*Stack
	for s, now := range found {
		if before := v.stacks[s]; before != nil && before.listed == now.listed {
			found[s] = before
		} else {
			stale = append(stale, s)
		}
	}
	v.stacks = found
	return len(stale) > 0, parallel.Each(ctx, cmp.Or(v.backend.Parallel, parallelSurveyed), stale, func(ctx context.Context, _ int, s *Stack) error {
		other := found[s]
		if other.claims, other.err = s.claims(ctx); other.err != nil && !IsOneStacksFault(other.err) {
			return other.err
		}
		return nil
	})
}

// claims includes what an unfinished update has made, and what a rename has put aside.
func (s *Stack) claims(ctx context.Context) ([]owners.Claim, error) {
	found, err := s.journal.AsReader().Inspect(ctx)
	if err != nil {
		return nil, err
	}
	if found.Recovery != nil {
		return owners.Claims(found.Recovery.Deployment), nil
	}
	present := found.Head
	if !present.Exists() && present.Marked {
		present, err = s.journal.Read(ctx, s.RenamingKey())
	}
	if err == nil {
		err = s.journal.Fault(present)
	}
	if err != nil {
		return nil, store.Ignore(err, store.ErrNotFound)
	}
	state, _ := present.Checkpoint.Parsed()
	return owners.Claims(state.Latest), nil
}

// Alone runs a check of owners, and the write that follows from it, while no other command does. That lock is outside
// every stack's folder, so a role that may not take it goes without. So does one that could leave it with no lease.
func (v *Survey) Alone(ctx context.Context, checkAndWrite func() error) error {
	if !v.backend.Settings.Journaling() {
		return checkAndWrite()
	}
	turn := v.backend.Stack(bringingBack, bringingBack)
	lock := turn.lock
	lock.Timeout = max(lock.Timeout, 2*lock.Lease+lease.Comeback)
	t, err := turn.acquire(ctx, lock)
	if errors.Is(err, store.ErrDenied) {
		return checkAndWrite()
	}
	if err != nil {
		return err
	}
	defer t.end(func() {})
	t.signals.enter(finishing)
	return checkAndWrite()
}
