package store

import (
	"slices"
	"strings"
)

// Arrange turns entries in any order into what List returns: those under prefix, folded if the listing is
// shallow, sorted, and each once. It reuses the slice.
func Arrange(entries []Entry, prefix string, depth Depth) []Entry {
	kept := entries[:0]
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Key, prefix)
		if !ok {
			continue
		}
		if name, _, nested := strings.Cut(rest, "/"); nested && depth == Shallow {
			entry = Entry{Key: prefix + name + "/", IsFolder: true}
		} else if strings.HasSuffix(entry.Key, "/") {
			continue // The marker that a web console leaves for a folder.
		}
		kept = append(kept, entry)
	}
	slices.SortFunc(kept, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(kept, func(a, b Entry) bool { return a.Key == b.Key })
}

// Keys returns the keys of some entries.
func Keys(entries []Entry) []string {
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = entry.Key
	}
	return keys
}
