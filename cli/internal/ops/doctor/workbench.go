package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/conditions"
)

const probesFolder, seriesFolder = "probes/", "series/"

// workbench is a scratch folder in which the role may do everything, so that what fails there is the store's doing.
type workbench struct {
	*examination
	folder string
	// sample is a key in it that stays unchanged.
	sample string

	// subject and answers are those of the check of conditions.
	subject conditions.Subject
	answers conditions.Results
}

func (b *workbench) key(name string) string { return b.willWrite(b.folder + name + ".json") }

func (b *workbench) tryBehaviour(ctx context.Context) ([]Check, *Latency) {
	// This goes first and alone, since it is timed.
	consistency, latency := b.tryConsistency(ctx)
	trials := []func(context.Context) []Check{
		b.tryFalseConditions, b.tryCreate, b.tryReplace, b.tryDeleteVersion, b.tryCopy, b.tryStreams, b.tryFolder,
		func(ctx context.Context) []Check { return b.seeVersioning(ctx, b.sample) },
	}
	found := make([][]Check, len(trials))
	var running sync.WaitGroup
	for i, trial := range trials {
		running.Go(func() { found[i] = trial(ctx) })
	}
	running.Wait()
	checks := slices.Concat(consistency, slices.Concat(found...), b.noteNeeds())
	slices.SortStableFunc(checks, func(a, b Check) int { return strings.Compare(string(b.Group), string(a.Group)) })
	return checks, latency
}

// place writes a new key, and returns it as a read finds it.
func (b *workbench) place(ctx context.Context, name string) (key string, object store.Object, err error) {
	key = b.key(name)
	if err = b.store.Put(ctx, key, newContent()); err == nil {
		object, err = b.store.Read(ctx, key)
	}
	return key, object, err
}

// tryFalseConditions makes the very check that an update does.
func (b *workbench) tryFalseConditions(ctx context.Context) (checks []Check) {
	key, object, err := b.place(ctx, "subject")
	if err != nil {
		return []Check{Check{Group: Conditions, Name: "false conditions"}.fail(Journaling, err, b.conditionsCure())}
	}
	b.subject = conditions.Subject{
		Store: b.store, Key: key, Data: object.Data, Version: object.Version, Scratch: b.folder + probesFolder,
	}
	b.answers = b.subject.Check(ctx)
	if err := b.subject.Tidy(context.WithoutCancel(ctx), b.answers); err != nil {
		checks = append(checks, Check{Group: Conditions, Name: "remove the probes"}.fail(Nothing, err,
			"Delete what is under "+b.subject.Scratch+"."))
	}
	for _, kind := range conditions.Kinds {
		checks = append(checks, b.judge(kind, b.answers[kind]))
	}
	return checks
}

func (b *workbench) judge(kind store.Falsehood, result conditions.Result) Check {
	check := Check{Group: Conditions, Name: string(kind), Result: OK, Detail: "refused"}
	switch {
	case result.Answer == store.Refused:
		return check
	case kind == store.CopyStale && result.Err != nil:
		check.Result, check.Detail, check.Error = NotTried, "the store made no copy", result.Err.Error()
		return check
	case kind == store.ReplaceAbsent && errors.Is(result.Err, store.ErrDenied):
		// An update goes on too: see [conditions.Results.Err].
		check.Result, check.Detail, check.Error = NotTried, "the role may not write the probe's key", result.Err.Error()
		return check
	case kind == store.CopyStale:
		return check.fault(Nothing, "accepted, so backups are downloaded and uploaded instead",
			"Nothing needs doing. Compression (PULUMI_DIY_BACKEND_GZIP=true) shortens that.")
	case kind == store.DeleteStale && result.Answer == store.WorkedAround:
		return check.fault(Nothing, "not refused, so the CLI checks the version first",
			"Only a writer without the stack's lock could slip in between that check and the delete. "+
				"A server that honours If-Match on DeleteObject closes the gap.")
	case result.Answer == store.WorkedAround:
		return check.fault(Nothing, "accepted, so the CLI looks for the key first, at the cost of a round trip",
			"A lock or a stack that is removed within that round trip can still come back. "+
				"Upgrade the server to close the gap.")
	case result.Answer == store.Accepted:
		return check.fault(Journaling, "accepted: the store ignores the condition", b.conditionsCure())
	}
	check.Detail = "the store does not take the request"
	return check.fail(Journaling, result.Err, b.conditionsCure())
}

// harmlessWrite returns a write to key that the store has been seen to refuse, if there is one.
func (b *workbench) harmlessWrite(key string) (store.Probe, bool) {
	probe := store.Probe{Key: key, Source: b.subject.Key, Version: conditions.Stale(b.subject.Version)}
	for _, probe.Kind = range []store.Falsehood{store.ReplaceAbsent, store.CopyStale} {
		if b.answers[probe.Kind].Answer == store.Refused {
			return probe, true
		}
	}
	return probe, false
}

func (b *workbench) mustAccept(name string, stake Stake, err error) []Check {
	check := Check{Group: Conditions, Name: name, Result: OK, Detail: "accepted"}
	if err != nil {
		check.Detail = "refused, though the condition is true"
		check = check.fail(stake, err, b.conditionsCure())
	}
	return []Check{check}
}

func (b *workbench) tryCreate(ctx context.Context) []Check {
	_, err := b.store.Create(ctx, b.key("created"), newContent())
	return b.mustAccept("create on an absent key", Journaling, err)
}

func (b *workbench) tryReplace(ctx context.Context) []Check {
	key, object, err := b.place(ctx, "replaced")
	if err == nil {
		_, err = b.store.Replace(ctx, key, newContent(), object.Version)
	}
	return b.mustAccept("replace on the current version", Journaling, err)
}

// tryDeleteVersion tries what removes a stack, or changes its compression, with journaling on.
func (b *workbench) tryDeleteVersion(ctx context.Context) []Check {
	var stale conditions.Result
	key, object, err := b.place(ctx, "kept")
	if stale.Err = err; err == nil {
		probe := store.Probe{Kind: store.DeleteStale, Key: key, Version: conditions.Stale(object.Version)}
		stale.Answer, stale.Err = probe.Send(ctx, b.store)
	}
	if key, object, err = b.place(ctx, "deleted"); err == nil {
		err = b.store.DeleteVersion(ctx, key, object.Version)
	}
	return append([]Check{b.judge(store.DeleteStale, stale)}, b.mustAccept("delete of the current version", Nothing, err)...)
}

func (b *workbench) tryCopy(ctx context.Context) []Check {
	check := Check{Group: Behaviour, Name: "copy", Result: OK, Detail: "made by the store"}
	// A connection of its own, whose counts show whether the copy fell back to an upload.
	copier, key := b.connect(), b.key("copy")
	var source, copied store.Object
	err := copier.Copy(ctx, key, b.sample, "")
	if err == nil {
		source, err = b.store.Read(ctx, b.sample)
	}
	if err == nil {
		copied, err = b.store.Read(ctx, key)
	}
	const cure = "History and backups are copies. Report this to whoever runs the store."
	switch {
	case err != nil:
		check = check.fail(Updates, err, cure)
	case !bytes.Equal(source.Data, copied.Data):
		check = check.fault(Updates, "the copy differs from its source", cure)
	case copier.Stats().ByOperation["put"].Requests > 0:
		check.Detail = "not made by the store, so backups are downloaded and uploaded"
	}
	return []Check{check}
}

func (b *workbench) tryStreams(ctx context.Context) []Check {
	streams := b.store.Streams()
	if streams == nil {
		return nil
	}
	check := Check{Group: Behaviour, Name: "append and fence", Result: OK, Detail: "a sealed stream takes no more"}
	key := b.key("stream")
	appender, err := streams.Start(ctx, key)
	if err == nil {
		defer appender.Close(ctx)
		err = appender.Append(ctx, newContent())
	}
	if err == nil {
		err = streams.Seal(ctx, key)
	}
	if err == nil {
		if err = appender.Append(ctx, newContent()); err == nil {
			return []Check{check.fault(Journaling, "a sealed stream took more bytes", b.conditionsCure())}
		}
		if errors.Is(err, store.ErrConflict) {
			return []Check{check}
		}
	}
	check.Detail = ""
	return []Check{check.fail(Journaling, fmt.Errorf("the journal's stream: %w", err), b.conditionsCure())}
}
