package bridge

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	// idleGrace is how long a signalled process has to leave in good order when no engine is running.
	// One that is stuck at a prompt is ended after it.
	idleGrace = 2 * time.Second
	// commitGrace is how long writes go on after a second signal.
	commitGrace = 5 * time.Second
)

var errInterrupted = errors.New("interrupted")

// signals keeps SIGINT and SIGTERM from killing a process that holds a lock. Upstream handles them only while
// its engine runs, and a signal just before or after leaves the lock behind.
type signals struct {
	// waiting ends at the first signal, and durable only some time after the second.
	waiting, durable context.Context
	stopWaiting      context.CancelCauseFunc
	stopWriting      context.CancelFunc
	incoming         chan os.Signal
	stopped          chan struct{}
	watcher          sync.WaitGroup

	mu sync.Mutex
	// running is set while an engine, or the commit after it, will end the process by itself.
	running bool
	release func()
}

func watchSignals(ctx context.Context, enabled bool) *signals {
	s := &signals{incoming: make(chan os.Signal, 2), stopped: make(chan struct{})}
	s.waiting, s.stopWaiting = context.WithCancelCause(ctx)
	s.durable, s.stopWriting = context.WithCancel(context.WithoutCancel(ctx))
	if enabled {
		signal.Notify(s.incoming, os.Interrupt, syscall.SIGTERM)
		s.watcher.Go(s.watch)
	}
	return s
}

func (s *signals) watch() {
	var first os.Signal
	var idle, impatient <-chan time.Time
	for {
		select {
		case sig := <-s.incoming:
			if first == nil {
				first, idle = sig, time.After(idleGrace)
				s.stopWaiting(errInterrupted)
			} else if impatient == nil {
				impatient = time.After(commitGrace)
			}
		case <-idle:
			s.exitIfIdle(first)
			idle = time.After(idleGrace)
		case <-impatient:
			s.stopWriting()
		case <-s.stopped:
			return
		}
	}
}

// exitIfIdle releases the lock, and then lets the signal do what it would have done.
func (s *signals) exitIfIdle(sig os.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running {
		return
	}
	if s.release != nil {
		s.release()
	}
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig.(syscall.Signal))
}

func (s *signals) beforeExit(release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release = release
}

func (s *signals) setRunning(running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = running
}

func (s *signals) interrupted() error { return context.Cause(s.waiting) }

// stop gives signals their usual effect again, and reports whether one was held off.
func (s *signals) stop() (signalled bool) {
	signal.Stop(s.incoming)
	close(s.stopped)
	s.watcher.Wait()
	signalled = errors.Is(s.interrupted(), errInterrupted) || len(s.incoming) > 0
	s.stopWaiting(nil)
	s.stopWriting()
	return signalled
}
