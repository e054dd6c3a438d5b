package report

import (
	"fmt"
	"time"
)

// Progress returns a function that says how far work has got, once it has gone on for a while. Calls take turns.
func Progress(say func(line string)) func(done, total int) {
	const every = 3 * time.Second
	last := time.Now()
	return func(done, total int) {
		if time.Since(last) >= every {
			last = time.Now()
			say(fmt.Sprintf("%d of %d", done, total))
		}
	}
}
