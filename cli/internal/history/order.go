package history

import (
	"cmp"
	"slices"
	"time"
)

// writeTime is how long after it was stamped an entry may have been stored by its own writer.
const writeTime = 5 * time.Second

func byName(a, b Version) int { return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.ID, b.ID)) }

// inOrderOfArrival sorts entries that have no number. Their names hold the clocks of several machines, and the
// store's times hold one clock, but mean nothing once a tool has copied the folder. A copy is stored later than its
// name says. So the store's times count from the first entry that was not, and before it the names do.
func inOrderOfArrival(found []Version) []Version {
	var trusted time.Time
	for _, v := range found {
		at := v.Entry.ModTime
		if !at.IsZero() && at.Before(time.Unix(0, v.Stamp).Add(writeTime)) && (trusted.IsZero() || at.Before(trusted)) {
			trusted = at
		}
	}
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
