package bridge

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// Locked is a stack whose lock this process holds, and which has no unfinished update. Its writers take turns.
type Locked struct {
	*tenure
	session *journal.Session
	// opened is the checkpoint that the session started from.
	opened *head.Head
	// rescued is a rescue file that opening the stack applied to an earlier recovery.
	rescued *journal.Rescued
	// lastsForCommand makes Unlock wait for the end of the invocation.
	lastsForCommand bool
	healingMemory   healingMemory
	// hasCompared is set once the run's commit has been compared with the deployed one.
	hasCompared bool
}

// Lock takes the stack's lock, and recovers an unfinished update whether or not journaling is on.
func (s *Stack) Lock(ctx context.Context) (*Locked, error) {
	return s.lockAnd(ctx, journal.RecoverGuarded, func(*Locked) error { return nil })
}

func (s *Stack) lockAnd(ctx context.Context, policy journal.Policy, check func(*Locked) error) (*Locked, error) {
	if locked := s.Held(); locked != nil {
		return locked, s.Explain(ctx, locked.mayBegin())
	}
	if !s.HasOwnFolders() {
		if _, exists, err := s.Find(ctx); err == nil && !exists {
			return nil, s.badName()
		}
	}
	t, err := s.acquire(ctx, s.lock)
	if err != nil {
		return nil, err
	}
	locked, err := t.open(policy)
	if err != nil {
		return nil, s.Explain(ctx, err)
	}
	locked.reportRecoveries()
	if err = t.signals.interrupted(); err == nil {
		err = locked.mayUseMarked()
	}
	if err == nil {
		err = locked.stillExists()
	}
	if err == nil {
		err = check(locked)
	}
	if err != nil {
		locked.release()
		return nil, s.Explain(ctx, err)
	}
	s.backend.Invocation.hold(locked)
	return locked, nil
}

func (l *Locked) reportRecoveries() {
	s := l.stack
	for _, recovery := range l.session.Recovered {
		if s.backend.Invocation.traits.SettlesFirst && s.backend.Settings.OnPendingCreates() != settings.Continue {
			s.backend.warn(report.Applied(s.FullName(), recovery))
		} else {
			s.backend.warn(report.Recovered(s.FullName(), recovery))
		}
	}
	if l.rescued != nil {
		s.backend.warn(report.Rescued(s.FullName(), l.rescued))
	}
}

// open ends the tenure if it fails.
func (t *tenure) open(policy journal.Policy) (*Locked, error) {
	stop := t.timing.measure("open")
	t.stack.awaitLoad()
	session, err := t.stack.journal.Open(t.signals.durable, policy)
	stop()
	if err != nil {
		t.end(func() {})
		return nil, err
	}
	for _, recovery := range session.Recovered {
		t.stack.shelf.Remove(recovery.Guard.Epoch)
	}
	locked := &Locked{tenure: t, session: session}
	if rescued := t.stack.journal.RescuedAhead(session.Head()); rescued != nil && policy != journal.RecoverNothing {
		if _, err := locked.applyRescued(rescued); err != nil {
			t.end(session.Close)
			return nil, err
		}
		locked.rescued = rescued
	}
	locked.opened = session.Head().Identity()
	return locked, nil
}

// stillExists fails for a stack that was removed or renamed while this command waited.
func (l *Locked) stillExists() error {
	if l.session.Head().Exists() {
		return nil
	}
	if l.stack.seen().exists {
		return backenderr.StackNotFoundError{StackName: l.stack.Name}
	}
	if l.stack.backend.Invocation.traits.FindsLostStack {
		return nil // The command is one that brings a lost stack back.
	}
	return l.mayCreate()
}

// Unlock gives up the lock, unless the command is to keep it until it ends.
func (l *Locked) Unlock() {
	if !l.lastsForCommand {
		l.release()
	}
}

func (l *Locked) release() {
	l.stack.backend.Invocation.forget(l)
	present := l.session.Head()
	l.stack.see(func(b *sighting) {
		switch {
		case !l.Journals():
			*b = sighting{} // Upstream's code may have written, and does not tell us the new version.
		case b.present == nil || !l.opened.Same(present):
			// An earlier read stays the one to compare with, unless this command has written since.
			b.present = present.Identity()
			fallthrough
		default:
			b.exists = present.Exists()
		}
	})
	l.end(l.session.Close)
}

// Journals reports whether all writes go through this value. If not, upstream's own code makes them.
func (l *Locked) Journals() bool { return l.stack.backend.Settings.Journaling() }

// Find is [Stack.Find], and needs no request while journaling.
func (l *Locked) Find(ctx context.Context) (key string, exists bool, err error) {
	if !l.Journals() {
		return l.stack.Find(ctx)
	}
	return l.session.Head().Key, l.session.Head().Exists(), nil
}

// Read returns the state, and needs no request while journaling.
func (l *Locked) Read(ctx context.Context) (*State, error) {
	if l.Journals() {
		return l.stack.parse(ctx, l.session.Head())
	}
	state, err := l.stack.Read(ctx)
	if err == nil && state.Guard != nil {
		// A run that lost the lock has placed a guard since this one opened the stack. Upstream's next write would
		// erase it.
		return nil, l.stack.Explain(ctx, l.stack.journal.Unfinished())
	}
	return state, err
}

// Write replaces the whole state with a conditional write, and returns the checkpoint's key.
func (l *Locked) Write(next *checkpoint.Checkpoint) (key string, err error) {
	version, err := l.WriteAs(next, versions.Edit{})
	if err == nil && l.stack.backend.Invocation.traits.RewritesConfig && version > 1 {
		l.stack.backend.inform(advice.AfterNewKey(l.stack.Layout))
	}
	return l.session.Head().Key, err
}

// Change returns the state that is to replace one, or nil to leave it. Its context ends at a signal.
type Change func(context.Context, *State) (*apitype.TypedDeployment, error)

// Edit reads the state and writes what change makes of it, conditionally whether or not journaling is on.
func (l *Locked) Edit(change Change) error {
	ctx := l.signals.waiting
	if !l.Journals() {
		if err := l.session.Reload(ctx); err != nil {
			return l.stack.Explain(ctx, err)
		}
	}
	state, err := l.stack.parse(ctx, l.session.Head())
	if err != nil {
		return err
	}
	changed, err := change(ctx, state)
	if changed == nil || err != nil {
		return err
	}
	next, err := checkpoint.New(l.stack.FullName(), *changed)
	if err == nil {
		_, err = l.WriteAs(next, versions.Edit{Message: "Settled pending creates"})
	}
	return err
}
