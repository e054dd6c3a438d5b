package servers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	postgresUser     = "pulumi"
	postgresPassword = "loopback-only"
	// postgresDatabase is also the prefix of every key, since upstream takes both from the URL's path.
	postgresDatabase = "postgres"
)

// PostgresServer is a PostgreSQL cluster of its own in a temporary folder. It accepts TLS and plain connections.
type PostgresServer struct {
	home      postgresHome
	address   string
	admin     *pgxpool.Pool
	processes []*postgresProcess
	tables    atomic.Int64
}

func startPostgres(ctx context.Context) (Server, error) {
	server, err := StartPostgres(ctx)
	if err != nil {
		return nil, err
	}
	return server, nil
}

// StartPostgres starts the machine's PostgreSQL on a new cluster.
func StartPostgres(ctx context.Context) (*PostgresServer, error) {
	home, err := newPostgresHome()
	if err != nil {
		return nil, err
	}
	s := &PostgresServer{home: home}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting PostgreSQL: %w", err), s.Stop())
	}
	return s, nil
}

func (s *PostgresServer) start(ctx context.Context) error {
	initdb, err := findPostgresProgram("initdb")
	if err != nil {
		return err
	}
	certificate, key, err := newPostgresCertificate()
	if err != nil {
		return err
	}
	err = s.home.write(map[string]string{"password": postgresPassword, "server.crt": certificate, "server.key": key})
	if err != nil {
		return err
	}
	output, err := s.home.command(ctx, initdb, "--pgdata=data", "--username="+postgresUser, "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}

	s.address, err = s.serve(ctx, filepath.Join(filepath.Dir(initdb), "postgres"), func(port string) ([]string, error) {
		return []string{
			"-D", "data", "-p", port, "--listen_addresses=127.0.0.1", "--unix_socket_directories=",
			"--max_connections=300", "--ssl=on", "--ssl_cert_file=../server.crt", "--ssl_key_file=../server.key",
		}, nil
	})
	if err != nil {
		return err
	}
	s.admin, err = pgxpool.New(context.WithoutCancel(ctx), s.URL().String())
	return err
}

// StartPgBouncer puts the machine's PgBouncer in front of the server until it stops, and returns its address.
// It shares two sessions among all clients, a transaction at a time.
func (s *PostgresServer) StartPgBouncer(ctx context.Context) (string, error) {
	program, err := findPostgresProgram("pgbouncer")
	if err != nil {
		return "", err
	}
	return s.serve(ctx, program, func(port string) ([]string, error) {
		return []string{"pgbouncer.ini"}, s.home.write(map[string]string{
			"users.txt": fmt.Sprintf("%q %q\n", postgresUser, postgresPassword),
			"pgbouncer.ini": fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, s.URL().Port(), port),
		})
	})
}

// URL reaches the server as its superuser, without TLS.
func (s *PostgresServer) URL() *url.URL { return postgresURL(s.address) }

// CertificateFile holds the server's self-signed certificate, which is for 127.0.0.1.
func (s *PostgresServer) CertificateFile() string { return filepath.Join(s.home.dir, "server.crt") }

// Admin runs statements as the superuser.
func (s *PostgresServer) Admin() *pgxpool.Pool { return s.admin }

func postgresURL(address string) *url.URL {
	return &url.URL{
		Scheme: "postgres", User: url.UserPassword(postgresUser, postgresPassword),
		Host: address, Path: "/" + postgresDatabase, RawQuery: "sslmode=disable",
	}
}

// NewBackend creates a table with upstream's columns.
func (s *PostgresServer) NewBackend(ctx context.Context, options Options) (Backend, error) {
	if options.Intercept != nil {
		return nil, errors.New("PostgreSQL has no HTTP requests to intercept")
	}
	b := &postgresBackend{admin: s.admin, address: s.address, table: fmt.Sprintf("backend_%d", s.tables.Add(1))}
	_, err := s.admin.Exec(ctx, `CREATE TABLE `+b.table+`
		(key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now());
		CREATE INDEX ON `+b.table+` (key text_pattern_ops)`)
	if err != nil {
		return nil, err
	}
	if options.OnRequest != nil || options.Proxy != nil {
		if b.proxy, err = startPostgresProxy(s.address, options); err != nil {
			return nil, err
		}
		if b.address, err = options.route(b.proxy.listener.Addr().String()); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// Stop ends the server and removes its files.
func (s *PostgresServer) Stop() error {
	if s.admin != nil {
		s.admin.Close()
	}
	for _, process := range s.processes {
		process.stop()
	}
	return os.RemoveAll(s.home.dir)
}

type postgresBackend struct {
	admin   *pgxpool.Pool
	address string
	table   string
	proxy   *postgresProxy
}

type postgresRow struct {
	Data []byte `json:"data"`
}

func (b *postgresBackend) URL() string { return postgresURL(b.address).String() + "&table=" + b.table }

func (b *postgresBackend) Env() []string { return nil }

func (b *postgresBackend) Keys(ctx context.Context, prefix string) ([]string, error) {
	const root = postgresDatabase + "/"
	rows, err := b.admin.Query(ctx,
		`SELECT substr(key, $1::int) FROM `+b.table+` WHERE starts_with(key, $2) ORDER BY key COLLATE "C"`,
		len(root)+1, root+prefix)
	if err != nil {
		return nil, err
	}
	return pgx.AppendRows([]string(nil), rows, pgx.RowTo[string])
}

func (b *postgresBackend) Get(ctx context.Context, key string) ([]byte, error) {
	var row postgresRow
	err := b.admin.QueryRow(ctx, `SELECT data FROM `+b.table+` WHERE key = $1`, postgresDatabase+"/"+key).Scan(&row)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	}
	return row.Data, err
}

func (b *postgresBackend) Put(ctx context.Context, key string, data []byte) error {
	if data == nil {
		data = []byte{} // Nil would be stored as null.
	}
	row, err := json.Marshal(postgresRow{Data: data})
	if err != nil {
		return err
	}
	_, err = b.admin.Exec(ctx, `INSERT INTO `+b.table+` (key, data) VALUES ($1, $2)
		ON CONFLICT (key) DO UPDATE SET data = $2, updated_at = now()`, postgresDatabase+"/"+key, row)
	return err
}

func (b *postgresBackend) Delete(ctx context.Context, key string) error {
	_, err := b.admin.Exec(ctx, `DELETE FROM `+b.table+` WHERE key = $1`, postgresDatabase+"/"+key)
	return err
}

func (b *postgresBackend) Close() error {
	if b.proxy != nil {
		b.proxy.stop()
	}
	_, err := b.admin.Exec(context.Background(), `DROP TABLE IF EXISTS `+b.table)
	return err
}
