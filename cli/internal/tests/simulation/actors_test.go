package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

var ctx = context.Background()

var (
	recoverer = role{name: "recoverer", play: func(a *actor) {
		a.withSession(journal.RecoverRestored, func(*journal.Session) {})
	}}
	discarder = role{name: "discarder", play: func(a *actor) {
		_, err := a.stack.Discard(ctx)
		a.report(err)
	}}
	reader  = role{name: "reader", play: (*actor).read}
	editor  = role{name: "editor", play: (*actor).edit}
	remover = role{name: "remover", play: func(a *actor) {
		a.withSession(journal.RecoverGuarded, func(session *journal.Session) {
			a.world.consult(func(o *oracle) { o.mayRemove(session.Head()) })
			a.report(session.Remove(ctx, true))
		})
	}}
	// importer and restorer write without a condition, as upstream's CLI and a person's copy command do.
	importer = role{name: "importer", play: func(a *actor) {
		a.pause("overwrite", func() { a.world.oracle.overwrite(fixture.State(a.name)) })
	}}
	restorer = role{name: "restorer", play: func(a *actor) { a.pause("put back", a.world.oracle.putBack) }}
)

func (a *actor) withSession(policy journal.Policy, use func(*journal.Session)) {
	session, err := a.stack.Open(ctx, policy)
	a.report(err)
	if err == nil {
		defer session.Close()
		use(session)
	}
}

// writer is an update that creates resources side by side.
func writer(resources int) role { return updater("writer", resources, true) }

// quitter is an update that ends without a commit, and so leaves work for a recovery.
func quitter(resources int) role { return updater("quitter", resources, false) }

func updater(name string, resources int, commits bool) role {
	return role{name: name, play: func(a *actor) {
		a.withSession(journal.RecoverGuarded, func(session *journal.Session) {
			if !session.Head().Exists() {
				return
			}
			info := backend.UpdateInfo{Kind: apitype.UpdateUpdate}
			epoch, err := session.Begin(ctx, journal.Author{User: a.name}, info, session.Head().Loads)
			if err != nil {
				a.world.consult(func(o *oracle) { o.failf("%s could not begin: %v", a.name, err) })
				return
			}
			u := &update{actor: a, epoch: epoch}
			u.create(resources)
			if !commits {
				epoch.Abandon(ctx)
			} else if u.commit() {
				a.report(session.Record(ctx, history.Entry{UpdateInfo: info}))
			}
		})
	}}
}

type update struct {
	*actor
	epoch     *journal.Epoch
	submitted []fact
}

func (u *update) create(resources int) {
	var steps sync.WaitGroup
	for i := range resources {
		name := fmt.Sprintf("%s-%d", u.name, i)
		steps.Go(func() {
			if u.submit(fact{name + "?", u.name, fixture.Intent(i+1, name)}) {
				u.submit(fact{name, u.name, fixture.Result(i+1, name)})
			}
		})
	}
	steps.Wait()
}

func (u *update) submit(f fact) bool {
	var position wal.Position
	var prefix []fact
	alive := u.pause("submit "+f.name, func() {
		u.submitted = append(u.submitted, f)
		u.world.oracle.submitted[u.name] = u.submitted
		position, prefix = u.epoch.Append(f.record), u.submitted
	})
	if !alive {
		return false
	}
	if err := u.epoch.Sync(position); err != nil {
		u.report(err)
		return false
	}
	u.world.consult(func(o *oracle) { o.acknowledged(prefix...) })
	return true
}

func (u *update) commit() bool {
	clean, err := u.finalState()
	if err != nil {
		u.world.consult(func(o *oracle) { o.failf("%s could not build its state: %v", u.name, err) })
		u.epoch.Abandon(ctx)
		return false
	}
	if err = u.epoch.Commit(ctx, clean); err == nil {
		u.world.consult(func(o *oracle) { o.acknowledged(u.submitted...) })
	}
	u.report(err)
	return err == nil
}

func (u *update) finalState() (*checkpoint.Checkpoint, error) {
	replayer, err := replay.New(u.epoch.Base())
	if err != nil {
		return nil, err
	}
	var records [][]byte
	for _, f := range u.submitted {
		records = append(records, f.record)
	}
	if err := replayer.AddStored(records); err != nil {
		return nil, err
	}
	result, err := replayer.Finish()
	if err != nil {
		return nil, err
	}
	return checkpoint.New(u.stack.FullName(), result.TypedDeployment)
}

// edit adds a resource by writing the whole state, as the `state` commands do. It creates the stack if need be.
func (a *actor) edit() {
	a.withSession(journal.RecoverGuarded, func(session *journal.Session) {
		names := []string{a.name}
		a.world.consult(func(o *oracle) { names = slices.AppendSeq(names, maps.Keys(o.held(session.Head()))) })
		err := session.Commit(ctx, stateOf(names), versions.Edit{})
		if err == nil {
			a.world.consult(func(o *oracle) { o.acknowledged(fact{name: a.name}) })
		}
		a.report(err)
	})
}

func (a *actor) read() {
	var since int
	a.world.consult(func(o *oracle) { since = o.now() })
	if present, err := a.stack.Load(ctx); err == nil {
		a.world.consult(func(o *oracle) { o.saw(present, since) })
	}
	found, err := a.stack.Inspect(ctx)
	if err == nil {
		a.world.consult(func(o *oracle) { o.saw(found.Head, since) })
		// The remover leaves the history, from which alone a removal can look like a loss.
		if found.Head.Exists() || found.Guard != nil {
			err = found.Problem
		}
	}
	a.report(err)
}

func (a *actor) report(err error) {
	a.world.consult(func(o *oracle) {
		if err != nil {
			a.failures = append(a.failures, err)
		}
		o.refused(a, err)
	})
}
