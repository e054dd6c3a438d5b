package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

const (
	stepTime = 3 * time.Millisecond
	// maxTurns is far above any real schedule, so reaching it means that an actor hangs or spins.
	maxTurns = 5000
	// pause is a step of an actor that makes no request.
	pause intercept.Op = "pause"
)

var errInjected = errors.New("injected fault")

type fault string

const (
	noFault   fault = ""
	fail      fault = "fails"
	loseReply fault = "lands, and its reply is lost"
	stall     fault = "times out, and stays in flight"
	crash     fault = "is never sent: the actor crashes"
	crashLate fault = "stays in flight: the actor crashes"
	freeze    fault = "waits: the actor freezes"
)

var faults = []fault{fail, loseReply, stall, crash, crashLate, freeze}

type storeKind struct{ streams, contentHashes bool }

var storeKinds = []storeKind{{false, false}, {false, true}, {true, false}, {true, true}}

func (k storeKind) String() string {
	return fmt.Sprintf("streams=%t,hashes=%t", k.streams, k.contentHashes)
}

func (k storeKind) open() *memstore.Store {
	var options []memstore.Option
	if k.contentHashes {
		options = append(options, memstore.ContentHashes())
	}
	if k.streams {
		return memstore.NewWithStreams(options...)
	}
	return memstore.New(options...)
}

// role is a part that a process plays.
type role struct {
	name    string
	play    func(*actor)
	options head.Options
}

func (r role) compressing(compression encoding.Compression) role {
	r.options.Compression = compression
	return r
}

type actor struct {
	role
	index         int
	world         *world
	stack         *journal.Stack
	crashed, done atomic.Bool
	// thaws is the step until which the actor runs only if nothing else can.
	thaws int
	// failures are the errors that it has met.
	failures []error
}

type request struct {
	intercept.Request
	ctx   context.Context
	actor *actor
	// reply is nil once the caller has stopped waiting.
	reply chan intercept.Reply
	// due is the step until which a request that nobody waits for lands only if nothing else can.
	due int
}

// director makes every choice of a schedule.
type director interface {
	// next picks among requests that are sorted by actor.
	next(ready []*request) (*request, fault)
	// delay is how many steps a freeze or a stall lasts.
	delay() int
}

type scenario struct {
	kind     storeKind
	attempts int
	roles    []role
	// patient actors wait for a failing store as the holder of a lock does, and failure is how the store fails.
	patient bool
	failure error
}

type step struct {
	request *request
	late    bool
	fault   fault
	err     error
}

type world struct {
	store    *memstore.Store
	oracle   *oracle
	director director
	failure  error
	actors   []*actor
	steps    []step

	// judging guards the oracle.
	judging sync.Mutex
	mu      sync.Mutex
	pending []*request
}

// simulate runs one schedule to its end, and fails the test with its steps if a promise is broken.
func simulate(t *testing.T, label string, seed uint64, s scenario, d director) *world {
	t.Helper()
	w := &world{director: d, failure: cmp.Or(s.failure, errInjected)}
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed)
		w.store = s.kind.open()
		w.oracle = newOracle(w.store, s.kind)
		for _, r := range s.roles {
			w.cast(r, s)
		}
		w.run()
	})
	if broken := w.oracle.broken; broken != nil {
		t.Fatalf("%s (%v):\n%s\n%s: %v", label, s.kind, w.transcript(), label, broken)
	}
	return w
}

func (w *world) cast(r role, s scenario) {
	a := &actor{role: r, index: len(w.actors), world: w}
	a.name = fmt.Sprint(r.name, a.index)
	connection := reliable.Wrap(intercept.Wrap(w.store, a.send), reliable.Options{MaxAttempts: s.attempts, NoJitter: true})
	if s.patient {
		connection.Persevere(reliable.Patience{Limit: 10 * time.Minute, Witness: func(ctx context.Context) error {
			_, err := connection.Once().List(ctx, ".pulumi/locks/", store.Shallow)
			return err
		}})
	}
	a.stack = stackIn(connection)
	a.stack.OptionalStore, a.stack.Options = connection.Optional(), r.options
	w.actors = append(w.actors, a)
	go func() {
		defer a.done.Store(true)
		if a.pause("start", func() {}) {
			a.play(a)
		}
	}()
}

func stackIn(s store.Store) *journal.Stack {
	return journal.New(head.Stack{Store: s, Layout: keys.Layout{Project: "app", Name: "dev"}})
}

func (a *actor) send(ctx context.Context, r intercept.Request) intercept.Reply {
	if a.crashed.Load() {
		return intercept.Reply{Err: context.Canceled}
	}
	reply := make(chan intercept.Reply, 1)
	a.world.mu.Lock()
	a.world.pending = append(a.world.pending, &request{Request: r, ctx: ctx, actor: a, reply: reply})
	a.world.mu.Unlock()
	return <-reply
}

// pause runs do as a step of its own, with the oracle to itself. It returns false if the actor has crashed.
func (a *actor) pause(what string, do func()) bool {
	send := func() intercept.Reply {
		do()
		return intercept.Reply{}
	}
	return a.send(context.Background(), intercept.Request{Op: pause, Key: what, Send: send}).Err == nil
}

func (w *world) consult(ask func(*oracle)) {
	w.judging.Lock()
	defer w.judging.Unlock()
	ask(w.oracle)
}

func (w *world) run() {
	for turn := 0; ; turn++ {
		time.Sleep(stepTime)
		synctest.Wait()
		broken := false
		w.consult(func(o *oracle) {
			o.check()
			if turn == maxTurns {
				o.failf("the actors have not finished after %d turns", turn)
			}
			broken = o.broken != nil
		})
		if broken {
			w.crash(w.actors...)
			time.Sleep(time.Hour)
			return
		}
		ready := w.ready()
		switch {
		case len(ready) > 0:
			w.perform(w.director.next(ready))
			synctest.Wait()
		case !slices.ContainsFunc(w.actors, func(a *actor) bool { return !a.done.Load() }):
			w.consult((*oracle).checkAtRest)
			return
		}
	}
}

// ready returns the requests that may go next, in an order that does not depend on Go's scheduler.
func (w *world) ready() []*request {
	w.mu.Lock()
	defer w.mu.Unlock()
	slices.SortStableFunc(w.pending, func(a, b *request) int {
		return cmp.Or(cmp.Compare(a.actor.index, b.actor.index), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Op, b.Op))
	})
	var ready []*request
	busy := map[*actor]bool{}
	for _, r := range w.pending {
		due := r.due
		if r.reply != nil {
			due, busy[r.actor] = r.actor.thaws, true
		}
		if due <= len(w.steps) {
			ready = append(ready, r)
		}
	}
	// An actor that is neither done nor waiting for the store is asleep, and time should pass for it first.
	asleep := slices.ContainsFunc(w.actors, func(a *actor) bool { return !a.done.Load() && !busy[a] })
	if len(ready) == 0 && !asleep {
		return slices.Clone(w.pending)
	}
	return ready
}

func (w *world) perform(r *request, f fault) {
	switch {
	case r.reply == nil, r.Op == pause && f != crash && f != freeze:
		f = noFault
	case r.ctx.Err() != nil:
		f = stall
	}
	taken := step{request: r, late: r.reply == nil, fault: f}
	reply := intercept.Reply{Err: w.failure}
	switch f {
	case noFault:
		reply = w.land(r, r.Send)
		taken.err = reply.Err
	case loseReply:
		taken.err = w.land(r, r.Send).Err
	case fail, crash:
		if r.SendHalf != nil {
			w.land(r, r.SendHalf)
		}
		w.forget(r)
	case freeze:
		r.actor.thaws = len(w.steps) + w.director.delay()
	}
	w.steps = append(w.steps, taken)
	if f == crash || f == crashLate {
		w.crash(r.actor)
	}
	if f != freeze {
		w.answer(r, reply)
	}
}

func (w *world) land(r *request, send func() intercept.Reply) intercept.Reply {
	w.forget(r)
	w.judging.Lock()
	defer w.judging.Unlock()
	reply := send()
	if r.Op != pause && r.Writes() && reply.Err == nil {
		w.oracle.wrote(r)
	}
	return reply
}

func (w *world) forget(r *request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = slices.DeleteFunc(w.pending, func(other *request) bool { return other == r })
}

// answer ends the caller's wait. A write that has not landed stays in flight.
func (w *world) answer(r *request, reply intercept.Reply) {
	if r.reply == nil {
		return
	}
	if r.Op == pause || !r.Writes() {
		w.forget(r)
	}
	waiter := r.reply
	r.reply, r.due = nil, len(w.steps)+w.director.delay()
	waiter <- reply
}

func (w *world) crash(actors ...*actor) {
	for _, a := range actors {
		a.crashed.Store(true)
	}
	w.mu.Lock()
	pending := slices.Clone(w.pending)
	w.mu.Unlock()
	for _, r := range pending {
		if r.actor.crashed.Load() {
			w.answer(r, intercept.Reply{Err: context.Canceled})
		}
	}
}

func (w *world) transcript() string {
	var out strings.Builder
	for i, s := range w.steps {
		key := strings.NewReplacer(".pulumi/", "", "app/", "").Replace(s.request.Key)
		fmt.Fprintf(&out, "%4d %-11s %-14s %s %s", i, s.request.actor.name, s.request.Op, key, s.fault)
		if s.late {
			out.WriteString("lands late")
		}
		if s.err != nil {
			fmt.Fprintf(&out, " (%v)", s.err)
		}
		out.WriteByte('\n')
	}
	return out.String()
}
