package versions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Removal is what `stack rm` would lose with the history and the tags. It is kept with the backups.
type Removal struct {
	Time        time.Time       `json:"time,omitzero"`
	Lineage     wal.ID          `json:"lineage,omitzero"`
	LastVersion int             `json:"lastVersion"`
	Tags        json.RawMessage `json:"tags,omitempty"`
	// Config is nil if it is not known. It is stored only if none of it is plain, or by the first format.
	Config config.Map `json:"config,omitzero"`
	// Sealed is the configuration, under the stack's key.
	Sealed *history.Sealed `json:"sealedConfig,omitempty"`
}

// NoteRemoval keeps what an undelete needs: a backup of the last state, which an edit does not make, and the note. A
// stack that never had a resource or a version leaves an earlier one's note alone.
func (w *Writer) NoteRemoval(ctx context.Context) error {
	s := w.stack
	tags := parallel.Start(func() (store.Object, error) { return s.Optional().Read(ctx, s.TagsKey()) })
	past, err := s.optionalHistory().Load(ctx)
	object, tagsErr := tags()
	if err != nil || past.Last() == 0 && (w.head.IsEmpty() || !w.head.Exists()) {
		return err
	}
	removal := Removal{Time: s.now().UTC(), LastVersion: past.Last(), Lineage: past.Lineage()}
	for _, v := range past.Versions {
		if stamp := time.Unix(0, v.Stamp); stamp.After(removal.Time) {
			removal.Time = stamp.Add(backupDelay).UTC() // That writer's clock is ahead.
		}
	}
	if w.head.Exists() {
		removal.Lineage = w.Lineage(ctx)
	}
	last, err := w.backUpLast(ctx, &removal)
	if err != nil {
		return err
	}
	if removal.Config, err = s.configToCarry(ctx, past, nil); err != nil {
		return err
	}
	if earlier := s.unopenedNote(ctx, past, removal.Lineage); earlier != nil {
		removal.Config, removal.Sealed = nil, earlier.Sealed
	} else if err := removal.seal(ctx, last); err != nil {
		s.Warnf("an undelete will not bring back the stack's configuration, which is kept only encrypted: %v", err)
	}
	if tagsErr == nil && json.Valid(object.Data) {
		removal.Tags = object.Data
	}
	data, err := checkpoint.Marshal(removal)
	if err != nil {
		return err
	}
	return s.Optional().Put(ctx, s.RemovalKey(), data)
}

// backUpLast returns the stack's last state. If its checkpoint is lost, the only copy may be in the history, which is about to go.
func (w *Writer) backUpLast(ctx context.Context, removal *Removal) (*head.Head, error) {
	s, isHere := w.stack, w.head.Is(head.Sound, head.Invalid)
	key := s.BackupKey(removal.Time.UnixNano(), w.head.Compression())
	if s.Options.DisableBackups {
		return w.head, nil
	} else if isHere {
		return w.head, w.putCopy(ctx, key)
	}
	newest, err := s.NewestCopy(ctx)
	if newest == nil || newest.MayPredateRemoval {
		return w.head, store.Ignore(err, ErrUndoesMove)
	}
	kept := newest.State.Unguarded()
	kept.Consumed, kept.Lineage = wal.NewID(), cmp.Or(removal.Lineage, kept.Lineage)
	data, err := kept.Encode(w.head.Compression())
	if err != nil {
		return nil, err
	}
	return &head.Head{Checkpoint: kept}, s.Store.Put(ctx, key, data)
}

// unopenedNote returns the note of a stack that was brought back without the key to its configuration, and has not run since.
func (s *Stack) unopenedNote(ctx context.Context, past *history.History, lineage wal.ID) *Removal {
	if note, _ := s.removalNote(ctx); note != nil && note.Sealed != nil && note.Lineage == lineage {
		if isKnown, err := past.KnowsConfig(ctx); err == nil && !isKnown {
			return note
		}
	}
	return nil
}

// UnopenedConfig opens the configuration of such a stack. It is nil for any other.
func (s *Stack) UnopenedConfig(ctx context.Context, past *history.History, ring *keyring.Keyring) (config.Map, error) {
	note := s.unopenedNote(ctx, past, past.Lineage())
	if note == nil {
		return nil, nil
	}
	present, err := s.Peek(ctx)
	if err == nil {
		err = note.Open(ctx, ring, nil, keyOf(present))
	}
	return note.Config, err
}

func (s *Stack) removalNote(ctx context.Context) (*Removal, error) {
	object, err := s.Optional().Read(ctx, s.RemovalKey())
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDenied) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	removal := &Removal{}
	if err := json.Unmarshal(object.Data, removal); err != nil {
		s.Warnf("%s is damaged, so the stack's configuration and tags are not known: %v", s.RemovalKey(), err)
		return nil, nil
	}
	return removal, nil
}

// Removal returns the note of the removal that left a copy, or nil. The name may have been used since, and removed with
// no note. That stack had its own configuration, key and numbers.
func (s *Stack) Removal(ctx context.Context, left *Copy) (*Removal, error) {
	removal, err := s.removalNote(ctx)
	switch lineage := left.State.Lineage; {
	case removal == nil:
	case !lineage.IsZero() && !removal.Lineage.IsZero() && lineage != removal.Lineage:
	case !removal.Time.IsZero() && left.LastSeen.After(removal.Time):
	default:
		return removal, nil
	}
	return nil, err
}

// PutTagsBack writes the tags that a removed stack had, unless it has some again.
func (s *Stack) PutTagsBack(ctx context.Context, removal *Removal) error {
	if removal == nil || removal.Tags == nil {
		return nil
	}
	_, err := s.Store.Read(ctx, s.TagsKey())
	if errors.Is(err, store.ErrNotFound) {
		err = s.Store.Put(ctx, s.TagsKey(), removal.Tags)
	}
	if err != nil {
		return fmt.Errorf("the state is back, but its tags are not: %w", err)
	}
	return nil
}

// Remove deletes the checkpoint if it is still the one that was read.
func (w *Writer) Remove(ctx context.Context, keepBak bool) error {
	if !w.head.Exists() {
		return nil
	}
	if keepBak {
		if err := w.stack.KeepCopy(ctx, w.head); err != nil {
			return err
		}
	}
	err := w.stack.Delete(ctx, w.head)
	if err == nil {
		w.moveTo(ctx, &head.Head{Key: w.head.Key, Marked: w.head.Marked})
	}
	return err
}

// DeleteBackups deletes a removed stack's .bak and all of its backup folder, archived journals included.
func (w *Writer) DeleteBackups(ctx context.Context) error {
	s := w.stack
	entries, err := s.Store.List(ctx, s.BackupFolder(), store.Deep)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool { return !s.HasOwnFolders() && !s.IsBackup(e.Key) })
	return s.Store.Delete(ctx, append(store.Keys(entries), w.head.Key+keys.Bak)...)
}
