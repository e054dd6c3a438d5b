package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// samples is how many requests of a kind are timed.
const samples = 5

// Latency is the median time of a small request, and what follows from it.
type Latency struct {
	ReadMilliseconds float64 `json:"readMilliseconds"`
	// WriteMilliseconds is absent if nothing was written.
	WriteMilliseconds float64 `json:"writeMilliseconds,omitempty"`
	Meaning           string  `json:"meaning"`
}

type stopwatch []time.Duration

func (s *stopwatch) time(request func() error) error {
	started := time.Now()
	err := request()
	*s = append(*s, time.Since(started))
	return err
}

func (s stopwatch) median() time.Duration { return slices.Sorted(slices.Values(s))[len(s)/2] }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// brief keeps two or three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Microsecond
	for d >= 200*unit {
		unit *= 10
	}
	return d.Round(unit)
}

// newLatency counts two writes for each wave of steps: the intents, and the results.
func newLatency(read, write time.Duration) *Latency {
	return &Latency{milliseconds(read), milliseconds(write), fmt.Sprintf(
		"A small read takes %s, and a write %s. The journal adds about %s to each wave of parallel steps, "+
			"and so %s to a chain of 100 resources that depend on each other.",
		brief(read), brief(write), brief(2*write), brief(200*write))}
}

// observe finds what can be found with no write.
func (e *examination) observe(ctx context.Context) ([]Check, *Latency) {
	why := "no prefix grants every right"
	if e.ReadOnly {
		why = "they take writes"
	}
	checks := append([]Check{
		{Group: Conditions, Name: "conditional writes", Result: NotTried, Detail: why},
		{Group: Behaviour, Name: "consistency, copies and deletes", Result: NotTried, Detail: why},
	}, e.seeVersioning(ctx, "")...)

	var reads stopwatch
	for range samples {
		err := reads.time(func() error { _, err := e.store.Read(ctx, keys.Meta); return err })
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return checks, nil
		}
	}
	read := reads.median()
	return checks, &Latency{ReadMilliseconds: milliseconds(read), Meaning: fmt.Sprintf(
		"A small read takes %s. The journal adds two writes to each wave of parallel steps: at least about %s.",
		brief(read), brief(2*read))}
}

const consistencyCure = "Locks and journals rely on a store that shows each write at once. " +
	"Turn off any cache between the CLI and the store, or reach the store through one of its sites only."

// tryConsistency writes a few keys in turn, and looks for each change straight after making it.
func (b *workbench) tryConsistency(ctx context.Context) ([]Check, *Latency) {
	read := Check{Group: Behaviour, Name: "read after write", Result: OK, Detail: "each write was seen at once"}
	list := Check{Group: Behaviour, Name: "list after write", Result: OK, Detail: "each write was seen at once"}
	var written []string
	var reads, writes stopwatch
	for i := range samples + 1 {
		// The last round overwrites the first key, which a cache would have kept.
		key, data := b.key(fmt.Sprint(seriesFolder, i%samples)), newContent()
		if i < samples {
			written = append(written, key)
		}
		var object store.Object
		err := writes.time(func() error { return b.store.Put(ctx, key, data) })
		if err == nil {
			err = reads.time(func() (err error) { object, err = b.store.Read(ctx, key); return err })
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			read.Detail = ""
			return []Check{read.fail(Updates, err, "See the store's own words.")}, nil
		}
		if !bytes.Equal(object.Data, data) {
			read = read.fault(Journaling, "a read missed the write before it", consistencyCure)
		}
		if i == 0 || i == samples-1 {
			list = b.requireListed(ctx, list, written)
		}
	}

	batch := Check{Group: Behaviour, Name: "batch delete", Result: OK, Detail: fmt.Sprint(samples, " keys removed")}
	if err := b.remove(ctx, written...); err != nil {
		batch.Detail = "finished journals pile up"
		batch = batch.fail(Nothing, err, "See the store's own words.")
	} else {
		list = b.requireListed(ctx, list, nil)
	}
	return []Check{read, list, batch}, newLatency(reads.median(), writes.median())
}

func (b *workbench) requireListed(ctx context.Context, check Check, written []string) Check {
	entries, err := b.store.List(ctx, b.folder+seriesFolder, store.Deep)
	if err != nil {
		return check.fail(Updates, err, "See the store's own words.")
	}
	if !slices.EqualFunc(entries, written, func(entry store.Entry, key string) bool { return entry.Key == key }) {
		return check.fault(Journaling, "a listing missed the write or delete before it", consistencyCure)
	}
	return check
}
