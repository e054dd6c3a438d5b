package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
)

// maxGroups is how many listings ListFolders starts with. They run side by side, since the pages of one cannot.
const maxGroups = 64

// Listed is the shallow listing of one folder, or why there is none.
type Listed struct {
	Entries []Entry
	Err     error
}

// ListFolders lists many folders in few requests, by asking once for those whose names start alike.
func ListFolders(ctx context.Context, s Store, folders []string) map[string]Listed {
	var (
		mu      sync.Mutex
		running sync.WaitGroup
		results = map[string]Listed{}
	)
	keep := func(folder string, entries []Entry, err error) {
		mu.Lock()
		defer mu.Unlock()
		results[folder] = Listed{entries, err}
	}
	for _, group := range groupByPrefix(folders) {
		running.Go(func() {
			if len(group) > 1 {
				entries, err := s.List(ctx, commonPrefix(group), Deep)
				// A role may be allowed each folder and not what lies between them.
				if !errors.Is(err, ErrDenied) {
					for _, folder := range group {
						keep(folder, Arrange(slices.Clone(Under(entries, folder)), folder, Shallow), err)
					}
					return
				}
			}
			for _, folder := range group {
				entries, err := s.List(ctx, folder, Shallow)
				keep(folder, entries, err)
			}
		})
	}
	running.Wait()
	return results
}

// Under returns the part of a listing whose keys start with prefix.
func Under(listing []Entry, prefix string) []Entry {
	start, _ := slices.BinarySearchFunc(listing, prefix, func(e Entry, prefix string) int { return strings.Compare(e.Key, prefix) })
	end := start
	for end < len(listing) && strings.HasPrefix(listing[end].Key, prefix) {
		end++
	}
	return listing[start:end]
}

// groupByPrefix splits the largest group where its names first differ, for as long as there are few enough.
func groupByPrefix(names []string) [][]string {
	if len(names) == 0 {
		return nil
	}
	groups := [][]string{slices.Compact(slices.Sorted(slices.Values(names)))}
	for {
		slices.SortStableFunc(groups, func(a, b []string) int { return len(b) - len(a) })
		parts := split(groups[0])
		if len(parts) == 1 || len(groups)-1+len(parts) > maxGroups {
			return groups
		}
		groups = append(groups[1:], parts...)
	}
}

func split(sorted []string) (parts [][]string) {
	shared := len(commonPrefix(sorted))
	next := func(name string) string { return name[shared:min(shared+1, len(name))] }
	for i, name := range sorted {
		if i == 0 || next(name) != next(sorted[i-1]) {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], name)
	}
	return parts
}

func commonPrefix(sorted []string) string {
	first, last := sorted[0], sorted[len(sorted)-1]
	length := 0
	for length < min(len(first), len(last)) && first[length] == last[length] {
		length++
	}
	return strings.ToValidUTF8(first[:length], "") // It may end inside a character.
}
