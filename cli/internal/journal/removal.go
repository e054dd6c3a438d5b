package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Removal is what `stack rm` would lose with the history and the tags. It is kept with the backups.
type Removal struct {
	Time        time.Time       `json:"time,omitzero"`
	LastVersion int             `json:"lastVersion"`
	Config      config.Map      `json:"config"`
	Tags        json.RawMessage `json:"tags,omitempty"`
}

func (s *Stack) removalKey() string { return s.BackupFolder() + s.Name + ".removed" }

// TagsKey is where upstream keeps the stack's tags.
func (s *Stack) TagsKey() string { return s.path("stacks") + ".pulumi-tags" }

// NoteRemoval keeps what an undelete needs. A stack that never had a version leaves an earlier one's note alone.
func (s *Stack) NoteRemoval(ctx context.Context) error {
	tags := background(func() (store.Object, error) { return s.optional().Read(ctx, s.TagsKey()) })
	past, err := s.optionalHistory().Load(ctx)
	object, tagsErr := tags()
	if err != nil || past.Last() == 0 {
		return err
	}
	removal := Removal{Time: s.now().UTC(), LastVersion: past.Last()}
	for _, v := range past.Versions {
		if stamp := time.Unix(0, v.Stamp); stamp.After(removal.Time) {
			removal.Time = stamp.Add(backupDelay).UTC() // That writer's clock is ahead.
		}
	}
	if removal.Config, err = s.configToCarry(ctx, past, nil); err != nil {
		return err
	}
	if tagsErr == nil && json.Valid(object.Data) {
		removal.Tags = object.Data
	}
	data, err := checkpoint.Marshal(removal)
	if err != nil {
		return err
	}
	return s.optional().Put(ctx, s.removalKey(), data)
}

// Removal returns the note of the removal that left a copy, or nil.
func (s *Stack) Removal(ctx context.Context, left *Copy) (*Removal, error) {
	object, err := s.optional().Read(ctx, s.removalKey())
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDenied) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	removal := &Removal{}
	if err := json.Unmarshal(object.Data, removal); err != nil {
		s.warnf("%s is damaged, so the stack's configuration and tags are not known: %v", s.removalKey(), err)
		return nil, nil
	}
	// The name has been used since, and removed with no note. That stack had its own configuration, key and numbers.
	if !removal.Time.IsZero() && left.LastSeen.After(removal.Time) {
		return nil, nil
	}
	return removal, nil
}

// PutTagsBack writes the tags that a removed stack had, unless it has some again.
func (s *Stack) PutTagsBack(ctx context.Context, removal *Removal) error {
	if removal == nil || removal.Tags == nil {
		return nil
	}
	if _, err := s.Store.Create(ctx, s.TagsKey(), removal.Tags); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("the state is back, but its tags are not: %w", err)
	}
	return nil
}
