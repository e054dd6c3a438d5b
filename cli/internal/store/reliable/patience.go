package reliable

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// quietFor is how long an outage goes unreported, and remindEvery how often it is reported after that.
	quietFor            = 3 * time.Second
	remindEvery         = time.Minute
	patienceAfterSignal = time.Minute
	// reauthenticateEvery spares a credential helper that asks a person.
	reauthenticateEvery = 5 * time.Second
)

// Patience is how long a process that has something at stake waits for a failing store.
type Patience struct {
	// Limit is how long an outage is waited for.
	Limit time.Duration
	// Setting is how a person changes Limit. It is optional.
	Setting string
	// Witness makes, once, a harmless write that the store has accepted before. It tells credentials that have
	// lapsed, which are waited for, from a role that lacks one right, which is reported. It is optional.
	Witness func(context.Context) error
	// Paused is told of an outage after a few seconds, and then now and again. Resumed is told of its end.
	// Both are optional.
	Paused  func(cause error, left time.Duration)
	Resumed func(after time.Duration)
}

// Persevere applies p to every operation, running ones too, until end is called. The latest call counts.
func (s *Store) Persevere(p Patience) (end func()) {
	t := &s.recent
	t.mu.Lock()
	defer t.mu.Unlock()
	t.patience = append(t.patience, &p)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.patience = slices.DeleteFunc(t.patience, func(other *Patience) bool { return other == &p })
	}
}

// Hurry is for a process that has been told to stop, and may be called again. During an outage that has been reported
// it ends the wait. Otherwise the run may yet commit over a slow or shaky link, and it only lowers patience.
func (s *Store) Hurry() {
	t := &s.recent
	t.mu.Lock()
	var running []*deadline
	switch {
	case !t.told.IsZero():
		t.hurried, running = true, slices.Collect(maps.Keys(t.running))
	case t.ceiling == 0:
		t.ceiling = patienceAfterSignal
	default:
		t.ceiling = s.options.Budget
	}
	t.mu.Unlock()
	for _, d := range running {
		d.shorten(s.options.ShortBudget)
	}
}

// recent is a connection's recent failures and grants, from which its operations decide how long to retry.
type recent struct {
	mu       sync.Mutex
	patience []*Patience
	// ceiling, unless it is zero, lowers every Limit.
	ceiling time.Duration
	hurried bool
	// slowest is the longest that a request has stood still and then been answered.
	slowest time.Duration
	// spent is set from when an operation has used its whole budget until the store next answers one.
	spent   bool
	running map[*deadline]bool
	granted map[right]bool
	// unlisted holds the prefixes whose listing was refused until its retries ran out.
	unlisted map[right]bool

	// waiting counts the operations that have failed and are being retried.
	waiting int
	// since is the start of an outage, and told is when it was last reported. Both are zero outside one.
	since, told     time.Time
	reauthenticated time.Time
}

// right is one kind of access to one object. A role can tell any two apart, as it does two stacks.
type right struct{ access, key string }

var numberedName = regexp.MustCompile(`/\d+(\.\w+)$`)

func (op *operation) right() right {
	// S3 lets a role create an object that it may not read, and not replace it.
	if slices.Contains([]string{"read", "stat", "list", "delete", "replace"}, op.name) {
		return right{op.name, op.key}
	}
	// The numbered objects of one folder, such as a log's slots, count as one.
	return right{"write", numberedName.ReplaceAllString(op.key, "/*$1")}
}

// current returns the patience in force, or nil, and whether budgets are short.
func (t *recent) current() (p *Patience, short bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.patience) > 0 {
		p = new(*t.patience[len(t.patience)-1])
		if t.ceiling > 0 && t.ceiling < p.Limit {
			p.Limit, p.Setting = t.ceiling, ""
		}
	}
	return p, t.hurried || t.spent
}

func (t *recent) track(d *deadline) (untrack func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running[d] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, d)
	}
}

func (t *recent) wasGranted(r right) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.granted[r]
}

// noteDenial remembers a denied listing, so that it is not retried each time. Callers that can do without one ask again
// before each read.
func (t *recent) noteDenial(r right) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.access == "list" {
		t.unlisted[r] = true
	}
}

func (t *recent) wasNeverListed(r right) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unlisted[r] && !t.granted[r]
}

// outage is how long the store has been failing.
func (t *recent) outage() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.since.IsZero() {
		return 0
	}
	return time.Since(t.since)
}

// answeredAfter notes how long an answer took, and returns the longest so far.
func (t *recent) answeredAfter(wait time.Duration) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slowest = max(t.slowest, wait)
	return t.slowest
}

func (t *recent) spend() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spent = true
}

func (t *recent) mayReauthenticate() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	due := time.Since(t.reauthenticated) >= reauthenticateEvery
	if due {
		t.reauthenticated = time.Now()
	}
	return due
}

// wait notes that op is about to be retried, and reports the outage if that is due.
func (t *recent) wait(op *operation, p *Patience, cause error, left time.Duration) {
	t.mu.Lock()
	if !op.waiting {
		op.waiting = true
		t.waiting++
	}
	if t.since.IsZero() {
		t.since = op.failingSince
	}
	due := p.Paused != nil && time.Since(op.failingSince) >= quietFor && time.Since(t.told) >= remindEvery
	if due {
		t.told = time.Now()
	}
	t.mu.Unlock()
	if due {
		p.Paused(cause, left)
	}
}

// leave notes the end of op. An outage is over when the store has answered and nothing else waits for it.
func (t *recent) leave(op *operation, answered bool) {
	p, _ := t.current()
	t.mu.Lock()
	if op.waiting {
		t.waiting--
	}
	if answered {
		t.spent, t.granted[op.right()] = false, true
	}
	// A read that works says nothing of the write that has given up.
	over := answered && t.waiting == 0 && (op.waiting || op.right().access == "write")
	wasTold, lasted := !t.told.IsZero(), time.Since(t.since)
	if over {
		t.since, t.told = time.Time{}, time.Time{}
	}
	t.mu.Unlock()
	if over && wasTold && p != nil && p.Resumed != nil {
		p.Resumed(lasted)
	}
}
