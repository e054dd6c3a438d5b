package store

import (
	"maps"
	"slices"
)

// Layout is all that a store is told about the meaning of folders. Package layout has Pulumi's.
type Layout struct {
	// Scratch is a folder, ending in a slash, for the store's own files. No caller keeps a key in it.
	Scratch string
	// Vacated returns the folders to remove, if they are empty, once key is deleted. The innermost comes first, and
	// none ends in a slash. It matters where folders outlive their keys, and may be nil.
	Vacated func(key string) []string
}

// Prunes reports whether [Layout.Prune] would try to remove anything.
func (l Layout) Prunes(deleted []string) bool { return len(l.chains(deleted)) > 0 }

// Prune removes the folders that deleting keys has emptied, as far as it can. remove must refuse a folder that
// holds anything.
func (l Layout) Prune(deleted []string, remove func(folder string) error) {
	chains := l.chains(deleted)
	for _, innermost := range slices.Backward(slices.Sorted(maps.Keys(chains))) {
		for _, folder := range chains[innermost] {
			if remove(folder) != nil {
				break
			}
		}
	}
}

func (l Layout) chains(deleted []string) map[string][]string {
	if l.Vacated == nil {
		return nil
	}
	chains := map[string][]string{}
	for _, key := range deleted {
		if folders := l.Vacated(key); len(folders) > 0 {
			chains[folders[0]] = folders
		}
	}
	return chains
}
