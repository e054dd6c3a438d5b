package servers

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgresNobody runs the servers when the tests run as root, which both PostgreSQL and PgBouncer refuse.
const postgresNobody = 65534

// findPostgresProgram also looks where packages put server programs, which is seldom on the PATH.
// make/system.mk has the same list.
func findPostgresProgram(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return filepath.EvalSymlinks(path)
	}
	for _, folder := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/sbin",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
	} {
		if paths, _ := filepath.Glob(filepath.Join(folder, name)); len(paths) > 0 {
			return paths[len(paths)-1], nil
		}
	}
	return "", fmt.Errorf("%s is not installed; run `make servers-postgres`, or install PostgreSQL and PgBouncer", name)
}

// postgresHome is a temporary folder that belongs to the user who runs the servers.
type postgresHome struct{ dir string }

func newPostgresHome() (postgresHome, error) {
	parent := ""
	if os.Geteuid() == 0 {
		parent = "/tmp" // Root's own TMPDIR may be closed to other users.
	}
	dir, err := os.MkdirTemp(parent, "postgres-")
	if err != nil {
		return postgresHome{}, err
	}
	return postgresHome{dir}, giveToPostgresUser(dir)
}

func giveToPostgresUser(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, postgresNobody, postgresNobody)
}

func (h postgresHome) write(files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(h.dir, name)
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), giveToPostgresUser(path)); err != nil {
			return err
		}
	}
	return nil
}

func (h postgresHome) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = h.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.SysProcAttr = postgresProcessAttributes()
	return cmd
}

type postgresProcess struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

// serve runs a program on a free port until the server stops, and returns its address once it takes logins.
func (s *PostgresServer) serve(
	ctx context.Context, program string, argsFor func(port string) ([]string, error),
) (string, error) {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		address := listener.Addr().String()
		listener.Close()
		args, err := argsFor(postgresURL(address).Port())
		if err != nil {
			return "", err
		}
		process := &postgresProcess{cmd: s.home.command(context.WithoutCancel(ctx), program, args...)}
		if err := process.start(); err != nil {
			return "", err
		}
		if err = process.awaitLogin(ctx, address); err == nil {
			s.processes = append(s.processes, process)
			return address, nil
		}
		process.stop()
		// Another process can take the port between our look and the server's bind.
		if output := process.output.String(); !strings.Contains(output, "already in use") || ctx.Err() != nil {
			return "", fmt.Errorf("%s: %w\n%s", program, err, output)
		}
	}
}

func (p *postgresProcess) start() error {
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.exited = make(chan struct{})
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // Its output says more than its exit status.
		}
		close(p.exited)
	}()
	return <-started
}

func (p *postgresProcess) awaitLogin(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, postgresURL(address).String())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-p.exited:
			return errors.New("exited before it was ready")
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// stop sends the signal on which both servers exit at once, with their children, and wait for no client.
func (p *postgresProcess) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGQUIT) // It may have exited already.
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

func newPostgresCertificate() (certificate, key string, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test server"
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
		errors.Join(signErr, keyErr)
}
