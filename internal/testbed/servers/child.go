package servers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const childStartLimit = 3 * time.Minute

// toolsFolder is where `make servers` installs. It is found before any test can change directory.
var toolsFolder = func() string {
	folder, _ := os.Getwd()
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "make", "servers.mk")); err == nil {
			break
		}
	}
	return filepath.Join(folder, "build", "tools")
}()

// findTool looks under build/tools, and then on the PATH.
func findTool(installed string) (string, error) {
	if path, err := exec.LookPath(filepath.Join(toolsFolder, installed)); err == nil {
		return path, nil
	}
	if path, err := exec.LookPath(filepath.Base(installed)); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s is neither in %s nor on the PATH: run `make servers` to install it", installed, toolsFolder)
}

// child is a server in another process, with a scratch folder.
type child struct {
	folder string
	// lifeline is the writing end of the child's standard input. The system closes it however this process ends.
	lifeline *os.File
	exited   chan struct{}
}

// supervisor becomes the server, after leaving a watcher in its process group to wait for the lifeline to close.
const supervisor = `exec 3<&0 </dev/null
(read -r _ <&3; rm -rf "$0"; kill -s KILL -- "-$$") &
exec "$@" 3<&-`

// childSpec describes one attempt at starting a server.
type childSpec struct {
	args, env []string
	// ready is polled until it succeeds.
	ready func(context.Context) error
}

// startChild runs a tool until it is ready. It tries again if the tool exits, since its port may have been taken.
func startChild(ctx context.Context, tool string, describe func(folder string) (childSpec, error)) (*child, error) {
	program, err := findTool(tool)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, childStartLimit)
	defer cancel()
	for attempt := 1; ; attempt++ {
		c := &child{exited: make(chan struct{})}
		if err = c.start(ctx, program, describe); err == nil {
			return c, nil
		}
		output, _ := os.ReadFile(filepath.Join(c.folder, "output"))
		_ = c.Stop()
		if attempt == 3 || ctx.Err() != nil {
			return nil, fmt.Errorf("%s: %w; `make servers` installs it. Its output ended:\n%s",
				program, err, output[max(0, len(output)-2000):])
		}
	}
}

func (c *child) start(ctx context.Context, program string, describe func(folder string) (childSpec, error)) (err error) {
	if c.folder, err = os.MkdirTemp("", filepath.Base(program)+"-"); err != nil {
		return err
	}
	spec, err := describe(c.folder)
	if err != nil {
		return err
	}
	output, err := os.Create(filepath.Join(c.folder, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	input, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()

	command := exec.Command("sh", append([]string{"-c", supervisor, c.folder, program}, spec.args...)...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = c.folder, input, output, output
	command.Env = append(append(os.Environ(), IsolatedEnv()...), spec.env...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return errors.Join(err, lifeline.Close())
	}
	c.lifeline = lifeline
	go func() {
		_ = command.Wait()
		close(c.exited)
	}()
	return c.await(ctx, spec.ready)
}

func (c *child) await(ctx context.Context, ready func(context.Context) error) error {
	for {
		probe, cancel := context.WithTimeout(ctx, 20*time.Second)
		err := ready(probe)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-c.exited:
			return errors.New("it exited at once")
		case <-ctx.Done():
			return fmt.Errorf("it did not become ready: %w", err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop ends the server and removes its folder.
func (c *child) Stop() error {
	if c.lifeline != nil {
		_ = c.lifeline.Close()
		<-c.exited
	}
	return os.RemoveAll(c.folder)
}

// freePorts returns loopback ports that were free a moment ago. They lie below those that the system hands out for
// port 0, or another test's listener could take one while a child starts, and be mistaken for the child.
func freePorts(count int) (ports []string, err error) {
	const first, limit, attempts = 20000, 32768, 100
	for range attempts {
		port := strconv.Itoa(first + rand.IntN(limit-first))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err != nil {
			continue
		}
		defer listener.Close()
		if ports = append(ports, port); len(ports) == count {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("looking for a free port: %w", err)
}

func accepts(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}
}
