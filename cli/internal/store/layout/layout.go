// Package layout tells the stores what they need to know of Pulumi's folders.
package layout

import (
	"path"
	"strings"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Files is the layout of a backend in a folder, whose keys start with prefix. Only the journal's folders are
// removed: upstream's CLI makes a folder and then writes to it, with no second try.
func Files(prefix string) store.Layout {
	return store.Layout{Scratch: prefix + keys.Scratch, Vacated: func(key string) []string {
		if !strings.HasPrefix(key, prefix+keys.Journals) {
			return nil
		}
		return foldersOf(key, prefix)
	}}
}

// Bucket is the layout of a backend in a bucket, which may have a hierarchical namespace. Each removal is a round
// trip, so the folders that a stack's next run would make again go only once a checkpoint has been deleted.
func Bucket(prefix string) store.Layout {
	var stackRemoved atomic.Bool
	return store.Layout{Scratch: prefix + keys.Scratch, Vacated: func(key string) []string {
		if strings.HasPrefix(key, prefix+keys.Stacks) {
			stackRemoved.Store(true)
		}
		folders := foldersOf(key, prefix)
		switch {
		case stackRemoved.Load():
			return folders
		case strings.HasPrefix(key, prefix+keys.Locks):
			return nil
		}
		return folders[:min(len(folders), 1)]
	}}
}

// foldersOf returns the folders that hold key, from the inside out. An area such as .pulumi/stacks is not among them.
func foldersOf(key, prefix string) (folders []string) {
	for folder := path.Dir(key); strings.HasPrefix(path.Dir(folder), prefix+keys.Root); folder = path.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}
