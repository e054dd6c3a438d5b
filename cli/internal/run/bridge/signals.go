package bridge

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// idleGrace is how long a signalled process has to leave in good order when no engine is running.
	// One that is stuck at a prompt is ended after it.
	idleGrace = 2 * time.Second
	// commitGrace is how long the last writes go on after a further signal has arrived during them.
	commitGrace = 5 * time.Second
)

var errInterrupted = errors.New("interrupted")

// phase is what a holder of the lock is doing, as far as a signal is concerned.
type phase int

const (
	// idle may be waiting for a person, and has nothing to lose.
	idle phase = iota
	// running is an engine, which listens for signals itself and ends when its steps have.
	running
	// finishing is the commit and what follows it.
	finishing
)

// signals keeps a signal from killing a process that holds a lock. Upstream handles them only while its engine
// runs, and one just before or after leaves the lock behind.
type signals struct {
	// waiting ends at the first signal. durable is for writes: it ends only commitGrace after a further signal during
	// the commit.
	waiting, durable context.Context
	stopWaiting      context.CancelCauseFunc
	stopWriting      context.CancelFunc

	process    Process
	incoming   chan os.Signal
	stopNotify func()
	stopped    chan struct{}
	watcher    sync.WaitGroup

	mu      sync.Mutex
	phase   phase
	entered time.Time
	release func()
}

// watchSignals calls hurry at each signal.
func watchSignals(ctx context.Context, process Process, hurry func()) *signals {
	s := &signals{process: process, incoming: make(chan os.Signal, 4), stopped: make(chan struct{})}
	s.waiting, s.stopWaiting = context.WithCancelCause(ctx)
	s.durable, s.stopWriting = context.WithCancel(context.WithoutCancel(ctx))
	s.stopNotify = process.Notify(s.incoming)
	s.watcher.Go(func() { s.watch(hurry) })
	return s
}

func (s *signals) watch(hurry func()) {
	var first os.Signal
	var idleOver, commitOver <-chan time.Time
	// A closing terminal and its shell each send SIGHUP, and a second SIGTERM would end the running steps.
	hangUp := sync.OnceFunc(s.process.HangUp)
	for {
		select {
		case sig := <-s.incoming:
			if sig == syscall.SIGHUP {
				hangUp()
				continue
			}
			if first == nil {
				first, idleOver = sig, time.After(idleGrace)
				s.stopWaiting(errInterrupted)
			} else if commitOver == nil && s.isIn(finishing) {
				commitOver = time.After(commitGrace)
			}
			hurry()
		case <-idleOver:
			s.exitIfIdle(first)
			idleOver = time.After(idleGrace)
		case <-commitOver:
			s.stopWriting()
		case <-s.stopped:
			return
		}
	}
}

// exitIfIdle releases the lock, and then lets the signal do what it would have done.
func (s *signals) exitIfIdle(sig os.Signal) {
	s.mu.Lock()
	phase, entered, release := s.phase, s.entered, s.release
	s.mu.Unlock()
	// Nothing begins after a signal, so an idle process cannot start an engine between here and its end.
	if phase == idle && time.Since(entered) >= idleGrace {
		if release != nil {
			release()
		}
		s.process.Die(sig)
	}
}

func (s *signals) beforeExit(release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release = release
}

func (s *signals) enter(next phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase, s.entered = next, time.Now()
}

func (s *signals) isIn(p phase) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.phase == p
}

func (s *signals) interrupted() error { return context.Cause(s.waiting) }

// stop gives signals their usual effect again, and reports whether one was held off.
func (s *signals) stop() (signalled bool) {
	s.stopNotify()
	close(s.stopped)
	s.watcher.Wait()
	signalled = errors.Is(s.interrupted(), errInterrupted) || len(s.incoming) > 0
	s.stopWaiting(nil)
	s.stopWriting()
	return signalled
}
