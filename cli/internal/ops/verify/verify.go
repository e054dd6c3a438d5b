// Package verify reads all that is stored of a stack, and says what could not be used on a bad day. It writes nothing.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// Problem is one object that fails.
type Problem struct {
	Key     string `json:"key"`
	Version int    `json:"version,omitempty"`
	Problem string `json:"problem"`
}

// Report is what was found of one stack.
type Report struct {
	Stack    tokens.QName `json:"stack"`
	Versions int          `json:"versions"`
	// Backups counts the .bak and retained checkpoints too.
	Backups int `json:"backups"`
	// Unfinished is set if the stack has a journal that can be replayed.
	Unfinished bool `json:"unfinished"`
	// Removed is set if only what `stack rm` keeps is left.
	Removed  bool      `json:"removed,omitempty"`
	Problems []Problem `json:"problems"`
	// Locked are the objects whose secrets were not checked, for want of their key. They may well be sound.
	Locked []Problem `json:"locked,omitempty"`
	// PresentLocked is set if the present state is one of them.
	PresentLocked bool `json:"-"`

	managed []owners.Claim
}

// Options are both optional.
type Options struct {
	// Keys, if set, must decrypt every secret.
	Keys *keyring.Keyring
	// Progress is told how many of the stack's objects are done.
	Progress func(done, total int)
}

var errChangedOutside = errors.New("it was changed outside this CLI, and no longer matches its hash")

type checker struct {
	Options
	stack *bridge.Stack

	mu     sync.Mutex
	report *Report
}

// Stack checks one stack. It fails only if the store does.
func Stack(ctx context.Context, stack *bridge.Stack, options Options) (*Report, error) {
	c := &checker{Options: options, stack: stack, report: &Report{Stack: stack.FullName(), Problems: []Problem{}}}
	if err := c.note(stack.Versions().DefaultKey(), 0, head.InTurn(ctx, func() error { return c.checkPresent(ctx) })); err != nil {
		return nil, err
	}
	c.report.PresentLocked = len(c.report.Locked) > 0
	if err := c.note(stack.HistoryFolder(), 0, c.checkPast(ctx)); err != nil {
		return nil, err
	}
	for _, found := range [][]Problem{c.report.Problems, c.report.Locked} {
		slices.SortFunc(found, func(a, b Problem) int { return cmp.Compare(a.Key, b.Key) })
	}
	return c.report, nil
}

// note records an error as a problem, and returns it if it is the store's.
func (c *checker) note(key string, version int, err error) error {
	// What was listed and is not found has been pruned since.
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if !bridge.IsOneStacksFault(err) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if locked, ok := errors.AsType[*keyring.LockedError](err); ok {
		c.report.Locked = append(c.report.Locked, Problem{key, version, locked.Error()})
	} else {
		c.report.Problems = append(c.report.Problems, Problem{key, version, err.Error()})
	}
	return nil
}

func (c *checker) checkPresent(ctx context.Context) error {
	found, err := c.stack.Inspect(ctx)
	if err != nil {
		return err
	}
	if damage, ok := errors.AsType[*head.DamagedError](found.Problem); ok {
		return c.note(damage.Key, 0, errors.New(damage.Reason))
	}
	if marked, ok := errors.AsType[*versions.MarkedError](found.Problem); ok {
		return c.note(c.stack.MarkKey(), 0, fmt.Errorf("%w `%s` tells what to run", marked, advice.Journal(c.stack.Layout, "status")))
	}
	if found.HasOnlyHistory {
		return c.note(found.Head.Key, 0, errors.New("it is missing, and the stack's history is not: it was deleted, or a copy or a removal was cut short"))
	}
	if found.Problem != nil || !found.Head.Exists() {
		c.report.Removed = found.Problem == nil
		return c.note(found.Head.Key, 0, found.Problem)
	}
	if found.Head.Checkpoint.ChangedOutside() {
		_ = c.note(found.Head.Key, 0, fmt.Errorf("%w; `pulumi state diff` shows how, and the next write keeps it as a version", errChangedOutside))
	}
	parsed, err := found.Head.Checkpoint.Parsed()
	if err != nil {
		return c.note(found.Head.Key, 0, err)
	}
	state := parsed.Latest
	if c.report.Unfinished = found.Recovery != nil; c.report.Unfinished {
		state = found.Recovery.Deployment
	}
	c.report.managed = owners.Claims(state)
	return c.note(found.Head.Key, 0, c.checkState(ctx, state))
}

func (c *checker) checkPast(ctx context.Context) error {
	past, err := c.stack.History(ctx)
	if err != nil {
		return err
	}
	belongings, err := c.stack.Versions().Belongings(ctx)
	if err != nil {
		return err
	}
	backups := slices.DeleteFunc(belongings.Backups, func(e store.Entry) bool { return !c.stack.IsBackup(e.Key) })
	backups = slices.Concat(backups, belongings.Baks, belongings.Retained)
	c.report.Versions, c.report.Backups = len(past.Versions), len(backups)

	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(head.AtOnce)
	done := 0
	check := func(do func() error) {
		checks.Go(func() error {
			err := do()
			c.mu.Lock()
			defer c.mu.Unlock()
			if done++; c.Progress != nil {
				c.Progress(done, len(past.Versions)+len(backups))
			}
			return err
		})
	}
	for _, v := range past.Versions {
		check(func() error { return c.checkVersion(ctx, past, v) })
	}
	for _, backup := range backups {
		check(func() error { return c.note(backup.Key, 0, c.checkObject(ctx, backup)) })
	}
	return cmp.Or(checks.Wait(), c.note(past.IndexKey(), 0, past.IndexDamage), c.note(c.stack.BackupFolder(), 0, belongings.BackupsDenied))
}

func (c *checker) checkVersion(ctx context.Context, past *history.History, v history.Version) error {
	_, err := past.Read(ctx, v)
	if err := c.note(v.Entry.Key, v.Number, errors.Unwrap(err)); err != nil {
		return err
	}
	if v.Checkpoint.Key == "" {
		return c.note(v.Entry.Key, v.Number, errors.New("it has no checkpoint beside it"))
	}
	return c.note(v.Checkpoint.Key, v.Number, c.checkObject(ctx, v.Checkpoint))
}

func (c *checker) checkObject(ctx context.Context, object store.Entry) error {
	return head.Examine(ctx, c.stack.Versions().Store, object, func(stored *checkpoint.Checkpoint) error {
		if stored.Guard != nil {
			return errors.New("it is the guard of an unfinished update, and no clean state")
		}
		// The .bak is a plain copy of whatever was replaced.
		if stored.ChangedOutside() && !c.stack.IsBak(object.Key) {
			return errChangedOutside
		}
		if c.Keys == nil {
			outline, err := stored.Outline()
			return cmp.Or(err, c.checkState(ctx, outline))
		}
		parsed, err := stored.Parsed()
		if err != nil {
			return err
		}
		return c.checkState(ctx, parsed.Latest)
	})
}

func (c *checker) checkState(ctx context.Context, state *apitype.DeploymentV3) error {
	if state == nil {
		return nil
	}
	if err := snapshot.VerifyIntegrity(state); err != nil {
		return fmt.Errorf("it fails the integrity check: %w", err)
	}
	if c.Keys != nil {
		if err := c.Keys.Check(ctx, state); err != nil {
			return fmt.Errorf("a secret does not decrypt: %w", err)
		}
	}
	return nil
}
