package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	checkpoints = ".pulumi/stacks/"
	logs        = ".pulumi/journal/"
	archives    = ".pulumi/backups/app/dev/journal-"
)

// fact is something that a state can hold: a resource, or with a question mark the intent to create it.
type fact struct {
	name string
	// author and record are set if it went through a log.
	author string
	record []byte
}

type set = map[string]bool

// stateOf is a state with the named resources. An intent counts as carried out.
func stateOf(names []string) *checkpoint.Checkpoint {
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], "?")
	}
	slices.Sort(names)
	return fixture.State(slices.Compact(names)...)
}

// oracle knows what has been promised, and to whom.
type oracle struct {
	store *memstore.Store
	kind  storeKind

	broken error
	// promised is all that was acknowledged, or was ever in a checkpoint.
	promised map[string]fact
	// erased is what a person has overwritten or removed while a checkpoint held it.
	erased set
	// setAside are the authors whose guard a person has discarded or overwritten. Their records must be archived.
	setAside set
	// removable are the bodies that a `stack rm` has read.
	removable set
	// heads are the stack's checkpoints so far.
	heads []*head.Head

	// preRun is the object that the last guard replaced, and clean is the last one that a guard could replace.
	preRun, clean                []byte
	wasPutBack, guardOverwritten bool
	logs                         map[string]*logWatch
	// submitted is each author's facts, in the order of its log.
	submitted map[string][]fact

	// recovered is what a recovery would make of the store. It is nil when the store has changed.
	recovered *outcome
	parsed    map[string]set
}

type outcome struct {
	holds set
	clone store.Store
}

func newOracle(s *memstore.Store, kind storeKind) *oracle {
	o := &oracle{
		store: s, kind: kind, promised: map[string]fact{}, erased: set{}, setAside: set{}, removable: set{},
		logs: map[string]*logWatch{}, submitted: map[string][]fact{}, parsed: map[string]set{},
		heads: []*head.Head{{Key: stackIn(s).DefaultKey()}},
	}
	o.overwrite(fixture.State("first"))
	return o
}

func (o *oracle) failf(format string, args ...any) {
	if o.broken == nil {
		o.broken = fmt.Errorf(format, args...)
	}
}

func (o *oracle) acknowledged(facts ...fact) {
	for _, f := range facts {
		o.promised[f.name] = f
	}
}

// holdings returns the facts in a body. A resource implies the intent to create it.
func (o *oracle) holdings(body []byte) set {
	if holds, known := o.parsed[string(body)]; known {
		return holds
	}
	holds := set{}
	names, err := fixture.Names(body)
	for _, name := range names {
		if holds[name] {
			err = fmt.Errorf("%s is there twice", name)
		}
		holds[name], holds[strings.TrimSuffix(name, "?")+"?"] = true, true
	}
	if err != nil {
		o.failf("a state is not valid: %v\n%s", err, body)
	}
	o.parsed[string(body)] = holds
	return holds
}

func bodyOf(present *head.Head) string {
	if present.Checkpoint == nil {
		return "{}"
	}
	return string(present.Checkpoint.Body)
}

func (o *oracle) held(present *head.Head) set { return o.holdings([]byte(bodyOf(present))) }

func (o *oracle) head() *head.Head { return o.heads[o.now()] }

func (o *oracle) now() int { return len(o.heads) - 1 }

// saw checks promise 3 for our readers: they get a clean body that stood at some time during their read.
func (o *oracle) saw(present *head.Head, since int) {
	if !slices.ContainsFunc(o.heads[since:], func(h *head.Head) bool { return bodyOf(h) == bodyOf(present) }) {
		o.failf("promise 3: a reader saw a state that did not stand during its read: %s", bodyOf(present))
	}
}

// refused checks an actor's error. Faults and races damage nothing, so they must never be reported as damage.
func (o *oracle) refused(a *actor, err error) {
	_, damaged := errors.AsType[*head.DamagedError](err)
	if damaged && !o.wasPutBack && !o.wasRemovedUnderARun() || errors.Is(err, wal.ErrNoConditions) {
		o.failf("%s raised a false alarm: %v", a.name, err)
	}
}

// wasRemovedUnderARun reports that a person may have overwritten a live run's guard and then removed the stack. The
// records that the run goes on to write are rightly taken for those of a lost checkpoint.
func (o *oracle) wasRemovedUnderARun() bool { return o.guardOverwritten && len(o.removable) > 0 }

func (o *oracle) mayRemove(present *head.Head) {
	o.removable[bodyOf(present)] = true
}

func (o *oracle) overwrite(state *checkpoint.Checkpoint) {
	stored, _ := state.Encode(encoding.CompressionNone)
	o.put(stored)
}

func (o *oracle) putBack() {
	if o.preRun != nil {
		o.wasPutBack = true
		o.put(o.preRun)
	}
}

func (o *oracle) put(stored []byte) {
	before := o.head()
	maps.Copy(o.erased, o.held(before))
	if guard := before.Guard(); guard != nil {
		o.setAside[guard.User], o.guardOverwritten = true, true
	}
	_ = o.store.Put(ctx, before.Key, stored)
	o.observeHead()
}

// wrote checks the storage invariants on a write that has just landed.
func (o *oracle) wrote(r *request) {
	object, err := o.store.Read(ctx, r.Key)
	exists := err == nil
	switch {
	case strings.HasPrefix(r.actor.name, "reader"):
		o.failf("promise 3: a reader wrote %s", r.Key)
	case strings.HasPrefix(r.Key, logs):
		o.recovered = nil
		o.checkFences(r, object.Data)
	case strings.HasPrefix(r.Key, checkpoints) && !strings.Contains(r.Key, ".bak") && !strings.ContainsAny(r.Key, "0123456789"):
		before := o.head()
		o.observeHead()
		if guard := before.Guard(); guard != nil && strings.HasPrefix(r.actor.name, "discarder") {
			o.setAside[guard.User] = true
		}
		if !o.head().Exists() && before.Guard() == nil && o.removable[bodyOf(before)] {
			maps.Copy(o.erased, o.held(before))
		}
	case exists && !strings.HasPrefix(r.Key, archives) && !strings.Contains(r.Key, ".history.") && !strings.HasSuffix(r.Key, ".idx"):
		if err := upstreamReads(object.Data); err != nil {
			o.failf("promise 2: upstream cannot read %s: %v", r.Key, err)
		}
	}
}

// logWatch follows one log's fences.
type logWatch struct {
	writer *actor
	// ended is set once the writer has begun to delete its own log, and so needs no stopping.
	ended  bool
	fences set
}

func (o *oracle) checkFences(r *request, data []byte) {
	const kindOffset, kindFence = 5, 4
	folder := path.Dir(r.Key)
	if o.logs[folder] == nil {
		o.logs[folder] = &logWatch{writer: r.actor, fences: set{}}
	}
	switch log := o.logs[folder]; {
	case r.Op == intercept.Create && data[kindOffset] == kindFence:
		log.fences[r.Key] = true
	case r.Op != intercept.Delete:
	case r.actor == log.writer:
		log.ended = true
	case log.fences[r.Key] && !log.ended:
		if delete(log.fences, r.Key); len(log.fences) == 0 {
			o.failf("the fence must outlive the log, and %s deleted %s", r.actor.name, r.Key)
		}
	}
}

func upstreamReads(stored []byte) error {
	marshaler := encoding.Compress(encoding.JSON, encoding.DetectCompression(stored))
	_, _, _, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(marshaler, stored)
	return err
}

func (o *oracle) observeHead() {
	o.recovered = nil
	present, err := stackIn(o.store).Load(ctx)
	if err == nil {
		err = present.Unreadable
	}
	if err != nil {
		o.failf("the checkpoint cannot be read: %v", err)
		return
	}
	before := o.head()
	o.heads = append(o.heads, present)
	if !present.Exists() {
		return
	}
	object, _ := o.store.Read(ctx, present.Key)
	refusal := upstreamReads(object.Data)
	switch {
	case present.Guard() == nil && refusal != nil:
		o.failf("promise 2: upstream cannot read a clean checkpoint: %v", refusal)
	case present.Guard() == nil:
		o.clean = object.Data
	case refusal == nil:
		o.failf("promise 3: upstream reads a guard")
	case bodyOf(present) != bodyOf(before):
		o.failf("promise 3: a guard holds another state than the last clean one")
	default:
		o.preRun = o.clean
	}
	for name := range o.held(present) {
		if _, known := o.promised[name]; !known {
			o.promised[name] = fact{name: name}
		}
	}
}

// check holds the store to promises 1, 3, 4 and 5 as it is now.
func (o *oracle) check() {
	if o.broken != nil {
		return
	}
	present := o.head()
	if guard := present.Guard(); guard != nil {
		o.checkPrefix(o.submitted[guard.User])
	}
	visible := o.held(present)
	for name, f := range o.promised {
		switch {
		case o.erased[name]:
		case o.setAside[f.author]:
			if !visible[name] && !o.recover().holds[name] && !archived(f, o.store) && !archived(f, o.recover().clone) {
				o.failf("promise 5: %s is neither recovered nor archived", name)
			}
		case !o.recover().holds[name]:
			o.failf("promises 1 and 4: %s is lost", name)
		case !visible[name] && present.Guard() == nil:
			o.failf("promise 3: upstream would read a state without %s", name)
		}
	}
}

// checkPrefix requires that a recovery takes no record without all that were submitted before it.
func (o *oracle) checkPrefix(submitted []fact) {
	holds := o.recover().holds
	for i := 1; i < len(submitted); i++ {
		if holds[submitted[i].name] && !holds[submitted[i-1].name] {
			o.failf("a recovery would replay %s past the gap at %s", submitted[i].name, submitted[i-1].name)
		}
	}
}

func archived(f fact, s store.Store) bool {
	for _, data := range fixture.Dump(s, archives) {
		if bytes.Contains(data, f.record) {
			return true
		}
	}
	return false
}

// recover runs a recovery on a copy of the store.
func (o *oracle) recover() *outcome {
	if o.recovered != nil {
		return o.recovered
	}
	o.recovered = &outcome{clone: o.clone()}
	copied := stackIn(o.recovered.clone)
	session, err := copied.Open(ctx, journal.RecoverRestored)
	// Where versions are hashes, putting bytes back lets a guard that was long in flight land after its log has gone.
	_, damaged := errors.AsType[*head.DamagedError](err)
	if damaged && (o.wasPutBack && o.kind.contentHashes || o.wasRemovedUnderARun() && !o.head().Exists()) {
		if _, err = copied.Discard(ctx); err == nil {
			session, err = copied.Open(ctx, journal.RecoverRestored)
		}
	}
	if err != nil {
		o.failf("the stack cannot be recovered: %v", err)
		return o.recovered
	}
	session.Close()
	o.recovered.holds = o.held(session.Head())
	return o.recovered
}

// checkAtRest requires that one more write leaves a stock stack: one checkpoint, and no log.
func (o *oracle) checkAtRest() {
	copied := stackIn(o.recover().clone)
	session, err := copied.Open(ctx, journal.RecoverNothing)
	if err == nil {
		err = session.Commit(ctx, fixture.State("last"), versions.Edit{})
		session.Close()
	}
	keys, _ := copied.Locate(ctx)
	left, _ := wal.Find(ctx, copied.Store, logs+"app/dev/")
	if err != nil || len(keys) != 1 || len(left) > 0 {
		o.failf("promise 2: a write at rest left the checkpoints %v and %d logs, with the error %v", keys, len(left), err)
	}
}
