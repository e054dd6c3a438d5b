package layout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
)

func TestVacatedFolders(t *testing.T) {
	for _, prefix := range []string{"", "team/", "team-", "a/.pulumi/b/"} {
		in := func(names ...string) (full []string) {
			for _, name := range names {
				full = append(full, prefix+".pulumi/"+name)
			}
			return full
		}
		keys := in("journal/p/s/epoch/1", "locks/p/s/lock.json", "stacks/p/s.json", "meta.yaml")
		segment, lock, checkpoint, meta := keys[0], keys[1], keys[2], keys[3]

		files := layout.Files(prefix)
		assert.Equal(t, prefix+".pulumi/tmp/", files.Scratch)
		assert.Equal(t, in("journal/p/s/epoch", "journal/p/s", "journal/p"), files.Vacated(segment))
		assert.False(t, files.Prunes(keys[1:]))

		bucket := layout.Bucket(prefix)
		assert.Equal(t, in("journal/p/s/epoch"), bucket.Vacated(segment))
		assert.False(t, bucket.Prunes([]string{lock, meta, "elsewhere/a/b/c"}))
		assert.Equal(t, in("stacks/p"), bucket.Vacated(checkpoint))
		assert.Equal(t, in("locks/p/s", "locks/p"), bucket.Vacated(lock))
	}
}
