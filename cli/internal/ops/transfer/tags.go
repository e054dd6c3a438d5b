package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// tagsFile is upstream's.
type tagsFile struct {
	Version int               `json:"version"`
	Tags    map[string]string `json:"tags"`
}

// tags are the source's, the target's, and what the target is to have.
type tags struct{ source, target, merged map[string]string }

func readTags(ctx context.Context, s *versions.Stack, listed *versions.Belongings) (map[string]string, error) {
	file := tagsFile{Tags: map[string]string{}}
	if len(listed.Tags) == 0 {
		return file.Tags, nil
	}
	object, err := s.Store.Read(ctx, s.TagsKey())
	if err != nil {
		return file.Tags, store.Ignore(err, store.ErrNotFound)
	}
	if err := json.Unmarshal(object.Data, &file); err != nil || file.Version != 1 {
		return nil, fmt.Errorf("%s is not a file of tags that this CLI reads; correct or delete it", s.TagsKey())
	}
	return file.Tags, nil
}

// merge brings over each change that the source has made since base, unless the target has changed that tag too. With
// no base, the source's tags win and the target's others stay.
func (t *tags) merge(base map[string]string) {
	t.merged = map[string]string{}
	maps.Copy(t.merged, t.target)
	isUntouched := func(name string) bool {
		was, wasSet := base[name]
		is, isSet := t.target[name]
		return base == nil || was == is && wasSet == isSet
	}
	for name := range base {
		if isUntouched(name) {
			delete(t.merged, name)
		}
	}
	for name, value := range t.source {
		if isUntouched(name) {
			t.merged[name] = value
		}
	}
}

func (t *tags) differ() bool { return !maps.Equal(t.merged, t.target) }

func (t *tags) write(ctx context.Context, s *versions.Stack) error {
	if len(t.merged) == 0 {
		return s.Store.Delete(ctx, s.TagsKey())
	}
	data, err := checkpoint.Marshal(tagsFile{1, t.merged})
	if err != nil {
		return err
	}
	return putAndCheck(ctx, s.Store, s.TagsKey(), data)
}
