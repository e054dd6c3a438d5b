package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mitchellh/go-ps"
	"golang.org/x/sys/unix"
)

// Process is a running command, in a session of its own.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	host           *programHost // nil unless the command may run a program
	done           chan struct{}
	result         Result
}

// Result is how a process ended.
type Result struct {
	Args []string
	// ExitCode is -1 if a signal ended the process.
	ExitCode int
	// Killed reports that SIGKILL ended it.
	Killed         bool
	Stdout, Stderr string
	Elapsed        time.Duration
	// Seen is every result that the program received, in order.
	Seen []Seen
	// Referred has the outputs of each of the program's References.
	Referred []Values
}

// Output is both streams.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// String is a transcript.
func (r Result) String() string {
	ending := fmt.Sprintf("exit code %d", r.ExitCode)
	if r.Killed {
		ending = "killed"
	}
	return fmt.Sprintf("$ %s\n%s[%s]", strings.Join(r.Args, " "), r.Output(), ending)
}

// Err is nil if the process exited with 0, and else holds the transcript.
func (r Result) Err() error {
	if r.ExitCode == 0 {
		return nil
	}
	return fmt.Errorf("the command failed:\n%s", r)
}

// Start runs cmd and records its output, besides writing it where cmd says. The end of ctx kills it.
func Start(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	return start(ctx, cmd, nil)
}

func start(ctx context.Context, cmd *exec.Cmd, host *programHost) (*Process, error) {
	p := &Process{cmd: cmd, host: host, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p.stdout.tee(cmd.Stdout), p.stderr.tee(cmd.Stderr)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// An orphaned plugin may hold the pipes open.
	cmd.WaitDelay = 5 * time.Second
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, p.Kill)
	go func() {
		defer close(p.done)
		defer stop()
		_ = cmd.Wait() // The process state says all that matters.
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		p.result = Result{
			Args:     cmd.Args,
			ExitCode: cmd.ProcessState.ExitCode(),
			Killed:   status.Signaled() && status.Signal() == syscall.SIGKILL,
			Stdout:   p.stdout.String(),
			Stderr:   p.stderr.String(),
			Elapsed:  time.Since(started),
		}
		if host != nil {
			host.stop()
			p.result.Seen, p.result.Referred = host.results(), host.references()
		}
	}()
	return p, nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns when the process has ended.
func (p *Process) Wait() Result {
	<-p.done
	return p.result
}

// Output is what the process has printed so far, on both streams.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Seen is every result that the program has received so far.
func (p *Process) Seen() []Seen {
	if p.host == nil {
		return nil
	}
	return p.host.results()
}

// Signal signals the process, and not its children.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL to the process and then to all that it started. It does not wait, so hooks may call it.
func (p *Process) Kill() {
	if p.cmd.Process.Kill() != nil {
		return
	}
	// Plugins get process groups of their own, but stay in the session.
	processes, _ := ps.Processes()
	for _, process := range processes {
		if session, err := unix.Getsid(process.Pid()); err == nil && session == p.cmd.Process.Pid {
			_ = unix.Kill(process.Pid(), unix.SIGKILL)
		}
	}
}

// output is a buffer that may be read while it is written.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (o *output) tee(also io.Writer) io.Writer {
	if also == nil {
		return o
	}
	return io.MultiWriter(o, also)
}
