package bridge

import (
	"os"
	"os/signal"
	"syscall"
)

// Process is what signals do to this process. Tests have their own.
type Process interface {
	// Notify sends the signals that ask the process to end to c, in place of their usual effect, until stop.
	Notify(c chan<- os.Signal) (stop func())
	// HangUp turns the loss of the terminal into SIGTERM, which is what upstream's engine listens for.
	HangUp()
	// Die lets a signal have its usual effect.
	Die(os.Signal)
}

// ThisProcess is the real one.
type ThisProcess struct{}

// Notify leaves SIGHUP alone under nohup.
func (ThisProcess) Notify(c chan<- os.Signal) (stop func()) {
	signal.Notify(c, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(c, syscall.SIGHUP)
	}
	return func() { signal.Stop(c) }
}

// HangUp also keeps a write to a pipe whose reader went with the terminal from ending the process.
func (ThisProcess) HangUp() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
}

// Die implements Process.
func (ThisProcess) Die(sig os.Signal) {
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig.(syscall.Signal))
}
