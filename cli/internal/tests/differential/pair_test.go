package differential

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/recorder"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

func TestMain(m *testing.M) {
	// Upstream's manager then notes an invalid state without an error, which could panic or hang the engine.
	backend.DisableIntegrityChecking = true
	m.Run()
}

// pair gives each call from the engine to both managers, and then compares them.
type pair struct {
	stack  *testStack
	log    *tap
	ours   *recorder.Recorder
	theirs *backend.SnapshotManager
	out    *outcome
	// concurrent runs are compared only at their end. Upstream's manager reads the engine's own objects, so in the
	// middle it sees parts of steps that other workers have not yet reported.
	concurrent bool

	mu    sync.Mutex
	calls []string
	saves int
	saved apitype.TypedDeployment
	// refreshing is set during a refresh of which upstream saves nothing until it ends. The journal is then ahead.
	refreshing bool
	// open are the steps that have begun and not ended.
	open map[deploy.Step]bool
	// finished are the objects of the steps that have ended.
	finished map[*pkgresource.State]bool
	// inView is set if the last call was for a view.
	inView bool
	// upstreamBroke is set once upstream's own state is invalid, or it cannot build one. The CLI would have stopped there.
	upstreamBroke bool
	mismatch      error
	// refused is set once either manager has given the engine an error.
	refused bool
}

// Save takes the checkpoints that upstream writes.
func (p *pair) Save(deployment apitype.TypedDeployment) error {
	p.saved = deployment
	p.saves++
	if deployment.Deployment.Metadata.IntegrityErrorMetadata != nil {
		p.noteUpstreamBroke()
	}
	return nil
}

func (p *pair) noteUpstreamBroke() {
	p.upstreamBroke, p.out.seen["invalid upstream"] = true, 1
}

func (p *pair) Close() error                  { return nil }
func (p *pair) SupportsStateMigrations() bool { return p.ours.SupportsStateMigrations() }

func (p *pair) Write(base *deploy.Snapshot) error {
	return p.call("write", nil, func(m engine.SnapshotManager) error { return m.Write(base) })
}

func (p *pair) RebuiltBaseState() error {
	return p.call("rebuilt", nil, func(m engine.SnapshotManager) error {
		p.refreshing = false
		return m.RebuiltBaseState()
	})
}

func (p *pair) StateMigration(transaction *deploy.StateMigrationTransaction) error {
	return p.call("migration", nil, func(m engine.SnapshotManager) error { return m.StateMigration(transaction) })
}

func (p *pair) SetSnippets(snippets []resource.Snippet) error {
	return p.call("snippets", nil, func(m engine.SnapshotManager) error { return m.SetSnippets(snippets) })
}

func (p *pair) RegisterResourceOutputs(step deploy.Step) error {
	return p.call("outputs", step, func(m engine.SnapshotManager) error { return m.RegisterResourceOutputs(step) })
}

func (p *pair) BeginMutation(step deploy.Step) (engine.SnapshotMutation, error) {
	both := mutations{p, map[engine.SnapshotManager]engine.SnapshotMutation{}}
	return both, p.call("begin", step, func(m engine.SnapshotManager) (err error) {
		both.of[m], err = m.BeginMutation(step)
		return err
	})
}

type mutations struct {
	*pair
	of map[engine.SnapshotManager]engine.SnapshotMutation
}

func (b mutations) End(step deploy.Step, successful bool) error {
	name := "end"
	if !successful {
		name = "fail"
	}
	return b.call(name, step, func(m engine.SnapshotManager) error { return b.of[m].End(step, successful) })
}

func (p *pair) call(name string, step deploy.Step, do func(engine.SnapshotManager) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.note(name, step)
	saves, records := p.saves, len(p.log.records)
	err := do(p.ours)
	theirErr := do(p.theirs)
	if theirErr != nil {
		p.noteUpstreamBroke()
	}
	if p.mismatch == nil && p.upstreamBroke {
		// There is nothing left to compare with, but what the journal holds must still give a state.
		if _, p.mismatch = p.recover(false); theirErr == nil {
			p.mismatch = errors.Join(p.mismatch, err)
		}
	}
	if p.mismatch == nil && !p.upstreamBroke {
		if err != nil && theirErr == nil {
			p.mismatch = err
		} else if theirErr == nil && (p.saves > saves || len(p.log.records) > records) {
			p.mismatch = p.check(name, step, p.saves > saves)
		}
		if p.mismatch != nil {
			p.mismatch = fmt.Errorf("after\n  %s\n%w", strings.Join(p.calls, "\n  "), p.mismatch)
		}
	}
	p.refused = p.refused || err != nil || theirErr != nil
	return errors.Join(err, theirErr)
}

func (p *pair) idleAndWell() bool {
	if !p.mu.TryLock() {
		return false
	}
	defer p.mu.Unlock()
	return !p.refused
}

func (p *pair) note(name string, step deploy.Step) {
	if step == nil {
		p.calls = append(p.calls, name)
		p.out.seen[name]++
		return
	}
	if p.open == nil {
		p.open, p.finished = map[deploy.Step]bool{}, map[*pkgresource.State]bool{}
	}
	if delete(p.open, step); name == "begin" {
		p.open[step] = true
	} else if step.Op() != deploy.OpRefresh && step.Op() != deploy.OpReplace {
		p.finished[cmp.Or(step.New(), step.Old())] = true
	}
	kind := string(step.Op())
	if step.Op() == deploy.OpRefresh {
		if step.(interface{ Persisted() bool }).Persisted() {
			kind = "persisted refresh"
		} else {
			p.refreshing = true
		}
	}
	if _, p.inView = step.(*deploy.ViewStep); p.inView {
		kind = "view " + kind
	}
	p.calls = append(p.calls, fmt.Sprint(name, " ", kind, " ", step.URN()))
	p.out.seen[name+" "+kind]++
	if old, next := step.Old(), step.New(); name == "end" && old != nil {
		for kind, happened := range map[string]bool{
			"alias":                 next != nil && old.URN != next.URN,
			"delete before replace": next == nil && old.PendingReplacement,
			"refreshed away":        next == nil && step.Op() == deploy.OpRefresh,
			"untargeted":            step.IsUntargeted(),
		} {
			if happened {
				p.out.seen[kind]++
			}
		}
	}
}

func (p *pair) check(name string, step deploy.Step, theySaved bool) error {
	acknowledged := p.log.synced == wal.Position(len(p.log.records))
	if theySaved && !acknowledged && !mayLag(step) {
		return errors.New("upstream has saved this, and the journal has not")
	}
	recovered, err := p.recover(acknowledged)
	if err != nil {
		return err
	}
	if recovered.Integrity != nil {
		// Upstream may have put off saving a state that is as bad. Ours has been mended, and no longer equals it.
		if theirs, err := p.theirs.Deployment(); err != nil || snapshot.VerifyIntegrity(theirs.Deployment) != nil {
			p.noteUpstreamBroke()
			return nil
		}
	}
	p.out.crashes = append(p.out.crashes, recovered.TypedDeployment)
	if p.concurrent || p.refreshing {
		_, err := decrypted(recovered.TypedDeployment)
		return errors.Join(err, recovered.Integrity)
	}
	want, err := p.theirs.Deployment()
	if name == "migration" {
		// The engine applies a migration to its base only after this call, so what counts is the checkpoint.
		want, err = p.saved, nil
	}
	if err != nil {
		return err
	}
	p.out.seen["compared"]++
	return p.compare(want, recovered.TypedDeployment)
}

// mayLag reports whether a step that upstream saves at once may wait for a later write: no provider changed anything.
func mayLag(step deploy.Step) bool {
	return step != nil && (step.Op() == deploy.OpRefresh ||
		// Upstream's journal manager does not count a new trigger as a change, where its snapshot manager does.
		step.Op() == deploy.OpSame && !step.Old().ReplacementTrigger.Equals(step.New().ReplacementTrigger))
}

// recover reads the store at an acknowledged point. Elsewhere it replays the bytes that a flush would store.
func (p *pair) recover(acknowledged bool) (replay.Result, error) {
	if acknowledged && len(p.log.records) > 0 {
		found, err := p.stack.Inspect(p.stack.t.Context())
		if err != nil {
			return replay.Result{}, err
		}
		if found.Recovery == nil || found.Recovery.Entries != len(p.log.records) {
			return replay.Result{}, errors.Join(errors.New("the store lacks acknowledged records"), found.Problem)
		}
		p.out.seen["acknowledged"]++
		return found.Recovery.Result, nil
	}
	replayer, err := replay.New(p.log.Base())
	if err == nil {
		err = replayer.AddStored(p.log.records)
	}
	if err != nil {
		return replay.Result{}, err
	}
	return replayer.Finish()
}

// finish checks that the commit from memory is the recovery of the whole log, and is what upstream saves last.
func (p *pair) finish() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	closeErr := p.theirs.Close()
	if p.mismatch != nil {
		return p.mismatch
	}
	if err := p.log.Sync(wal.Position(len(p.log.records))); err != nil {
		return err
	}
	recovered, err := p.recover(true)
	if err != nil {
		return err
	}
	if err := identical(recovered.TypedDeployment, p.out.TypedDeployment); err != nil {
		return fmt.Errorf("the commit is not the recovery: %w", err)
	}
	if p.out.seen["run"]++; p.upstreamBroke || closeErr != nil {
		p.out.seen["not compared to the end"]++
		return nil
	}
	if err := errors.Join(p.compare(p.saved, p.out.TypedDeployment), p.out.Integrity); err != nil {
		return fmt.Errorf("at the end of\n  %s\n%w", strings.Join(p.calls, "\n  "), err)
	}
	return nil
}
