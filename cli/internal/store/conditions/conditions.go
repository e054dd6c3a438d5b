// Package conditions finds out whether a store refuses the writes that the protocol relies on it to refuse.
//
// It sends one write of each kind with a false condition, all at once, so that it takes a single round trip.
// Only the store's own refusal counts: an error of any other kind proves nothing.
package conditions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// ErrVanished means that someone removed the subject's key during the check. A probe may have made it again.
var ErrVanished = errors.New("the object was removed while the store's conditions were checked on it")

// Kinds are the probes, in the order in which they are reported.
var Kinds = []store.Falsehood{store.CreatePresent, store.ReplaceStale, store.ReplaceAbsent, store.CopyStale}

// Subject is a small object that the caller has just written. A probe that is accepted writes the same bytes again.
type Subject struct {
	Store   store.Store
	Key     string
	Data    []byte
	Version store.Version
	// Scratch is a folder that holds nothing but what accepted probes leave. It ends in a slash.
	Scratch string
}

// Result is how one probe went.
type Result struct {
	Answer store.Answer
	Err    error
}

// Results has one for each of [Kinds].
type Results map[store.Falsehood]Result

// Check probes the store. Every request has ended when it returns.
func (s Subject) Check(ctx context.Context) Results {
	results := Results{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, kind := range Kinds {
		probes.Go(func() {
			result := s.send(ctx, kind)
			mu.Lock()
			defer mu.Unlock()
			results[kind] = result
		})
	}
	probes.Wait()

	// If someone removed the key, one of these two writes is accepted with good reason, and makes the key again. So one
	// that was accepted alone is sent once more before the store is blamed.
	create, replace := results[store.CreatePresent], results[store.ReplaceStale]
	if (create.Answer == store.Accepted) != (replace.Answer == store.Accepted) {
		suspect := store.CreatePresent
		if replace.Answer == store.Accepted {
			suspect = store.ReplaceStale
		}
		if results[suspect] = s.send(ctx, suspect); results[suspect].Answer == store.Refused {
			results[suspect] = Result{Err: ErrVanished}
		}
	}
	return results
}

func (s Subject) send(ctx context.Context, kind store.Falsehood) Result {
	probe := store.Probe{Kind: kind, Key: s.Key, Data: s.Data, Version: Stale(s.Version)}
	switch kind {
	case store.ReplaceAbsent:
		probe.Key = s.Scratch + rand.Text()
	case store.CopyStale:
		probe.Key, probe.Source, probe.Data = s.Scratch+rand.Text(), s.Key, nil
	}
	answer, err := probe.Send(ctx, s.Store)
	if errors.Is(err, store.ErrNotFound) {
		err = ErrVanished
	}
	return Result{answer, err}
}

// Stale returns another version that is as well-formed as the given one. Where versions count up, it is an earlier
// one, so that no later write can have it.
func Stale(version store.Version) store.Version {
	other := []byte(version)
	if at := strings.LastIndexAny(string(version), "123456789"); at >= 0 {
		other[at]--
		return store.Version(other)
	}
	return "1" + version
}

// Err is nil if a journal is safe on the store. It is store.ErrUnsupported if the store is to blame.
func (r Results) Err() error {
	var accepted []string
	var failure error
	for _, kind := range Kinds {
		switch result := r[kind]; {
		case result.Answer == store.Accepted:
			accepted = append(accepted, "a "+string(kind))
		case kind == store.CopyStale:
			// No failure of this probe matters: unless it was refused, the CLI copies by reading and writing.
		case kind == store.ReplaceAbsent && errors.Is(result.Err, store.ErrDenied):
			// The role may be denied the scratch folder. The S3 store then keeps looking for a key before it replaces
			// it.
		case failure == nil && result.Err != nil:
			failure = fmt.Errorf("checking the store's conditional writes: %w", result.Err)
		}
	}
	if len(accepted) > 0 {
		return ignoredError(strings.Join(accepted, ", and "))
	}
	return failure
}

type ignoredError string

func (e ignoredError) Error() string {
	return "the store does not honour conditional writes: it accepted " + string(e)
}

func (e ignoredError) Unwrap() error { return store.ErrUnsupported }

// Tidy removes what accepted probes have left in the scratch folder, those of killed processes too. On a store that
// refused them it makes no request.
func (s Subject) Tidy(ctx context.Context, results Results) error {
	if !results[store.ReplaceAbsent].mayHaveWritten() && !results[store.CopyStale].mayHaveWritten() {
		return nil
	}
	entries, err := s.Store.List(ctx, s.Scratch, store.Deep)
	if err != nil {
		return err
	}
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = entry.Key
	}
	return s.Store.Delete(ctx, keys...)
}

func (r Result) mayHaveWritten() bool {
	return r.Answer != store.Refused && !errors.Is(r.Err, store.ErrDenied) && !errors.Is(r.Err, store.ErrUnsupported)
}
