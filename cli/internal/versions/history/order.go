package history

import (
	"cmp"
	"slices"
	"time"
)

// writeTime is how long after it was stamped an entry may have been stored by its own writer.
const writeTime = 5 * time.Second

func byName(a, b Version) int { return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.ID, b.ID)) }

// trustedFrom returns the time from which the store's modification times show the order of writing, or zero. A tool
// that copies the folder gives old entries new times, far later than their stamps. So the times count from the first
// entry that was stored about when it was stamped.
func trustedFrom(found []Version) (trusted time.Time) {
	for _, v := range found {
		at := v.Entry.ModTime
		if !at.IsZero() && at.Before(time.Unix(0, v.Stamp).Add(writeTime)) && (trusted.IsZero() || at.Before(trusted)) {
			trusted = at
		}
	}
	return trusted
}

// inOrderOfArrival sorts entries that have no number. The store has one clock, and their names have those of
// several machines, so the names count only where the store's times do not.
func inOrderOfArrival(found []Version, trusted time.Time) []Version {
	arrival := func(v Version) time.Time {
		if trusted.IsZero() || v.Entry.ModTime.Before(trusted) {
			return time.Time{}
		}
		return v.Entry.ModTime
	}
	return slices.SortedFunc(slices.Values(found), func(a, b Version) int {
		return cmp.Or(arrival(a).Compare(arrival(b)), byName(a, b))
	})
}
