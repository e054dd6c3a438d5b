package reliable

import (
	"cmp"
	"time"
)

// Options tune a Store. A zero field means the production default.
type Options struct {
	// Timeout is how long a request may go without progress, apart from time for its size. Default 10 s.
	Timeout time.Duration
	// BytesPerSecond sets the time for bytes whose progress the store does not report. Default 256 KiB.
	BytesPerSecond int64
	// SlowestLink, in bytes a second, sets the time for bytes that have been sent and not answered. Default 32 KiB.
	SlowestLink int64
	// Budget is how long an operation is retried from its first failure, unless a [Patience] says. Default 15 s.
	Budget time.Duration
	// DeniedBudget is how long it is retried while the store refuses a right that it has never granted. Default 1 s.
	DeniedBudget time.Duration
	// ShortBudget caps the budget and Timeout once [Store.Hurry] has ended a wait, and from when an operation has spent its budget
	// until one succeeds. Default 3 s.
	ShortBudget time.Duration
	// FirstBackoff is the first pause between attempts. Each pause doubles, up to MaxBackoff. Defaults 50 ms and 2 s.
	FirstBackoff, MaxBackoff time.Duration
	// MaxAttempts also bounds an operation's attempts. With 1, nothing is retried and nothing sleeps. Default: no bound.
	MaxAttempts int
	// NoJitter makes pauses exact, so that a simulation repeats.
	NoJitter bool
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, 10*time.Second)
	o.BytesPerSecond = cmp.Or(o.BytesPerSecond, 256<<10)
	o.SlowestLink = cmp.Or(o.SlowestLink, 32<<10)
	o.Budget = cmp.Or(o.Budget, 15*time.Second)
	o.DeniedBudget = cmp.Or(o.DeniedBudget, time.Second)
	o.ShortBudget = cmp.Or(o.ShortBudget, 3*time.Second)
	o.FirstBackoff = cmp.Or(o.FirstBackoff, 50*time.Millisecond)
	o.MaxBackoff = cmp.Or(o.MaxBackoff, 2*time.Second)
	return o
}
