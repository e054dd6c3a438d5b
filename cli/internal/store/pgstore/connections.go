package pgstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/transport"
)

const (
	// A run keeps quietConnections while it waits, and takes up to busyConnections if the server has room.
	quietConnections = 2
	busyConnections  = 8
	// A server has room for what leaves expectedRuns runs as much each, and spareConnections to everyone else.
	expectedRuns     = 30
	spareConnections = 10
	// quietAfter is how long connections above quietConnections are kept unused.
	quietAfter = 2 * time.Second
	// pingAfter is how long a connection may idle before it is tested. The pool's own second would add a round
	// trip to the write after every slow resource.
	pingAfter = time.Minute
	// hostTimeout leaves time to try the next of several hosts.
	hostTimeout           = 5 * time.Second
	defaultConnectTimeout = 30 * time.Second
)

// connections is a pool whose size follows the server's limit and the run's need. It implements store.Reconnecter.
type connections struct {
	pool *pgxpool.Pool
	link transport.Link
	// slots limits the connections in use. The pool's own limit would count dead ones that it is still closing.
	slots *semaphore.Weighted
	// metReadOnly is set once a server has refused a write as read-only.
	metReadOnly atomic.Bool

	mu    sync.Mutex
	inUse int
	trim  *time.Timer
}

// newConnections makes no connection yet.
func newConnections(ctx context.Context, config *pgxpool.Config) (c *connections, err error) {
	c = &connections{slots: semaphore.NewWeighted(busyConnections)}
	c.slots.TryAcquire(busyConnections - quietConnections)
	config.MaxConns = 4 * busyConnections
	config.ShouldPing = func(_ context.Context, p pgxpool.ShouldPingParams) bool { return p.IdleDuration > pingAfter }

	conn := config.ConnConfig
	conn.DialFunc, conn.OnNotice = c.link.Dial, noteUnreplicated
	several := hasSeveralHosts(&conn.Config)
	if conn.ConnectTimeout == 0 && several {
		conn.ConnectTimeout = hostTimeout
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = defaultConnectTimeout
	} else {
		conn.Tracer = untimedConnect{}
	}
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		// After a failover the first host may be the standby for good.
		if several && conn.ValidateConnect == nil && c.metReadOnly.Load() {
			conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
		}
		return nil
	}
	c.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return c, err
}

func hasSeveralHosts(config *pgconn.Config) bool {
	for _, fallback := range config.Fallbacks {
		if fallback.Host != config.Host || fallback.Port != config.Port {
			return true
		}
	}
	return false
}

// fit is called once, with the server's max_connections.
func (c *connections) fit(serverLimit int) {
	share := min((serverLimit-spareConnections)/expectedRuns, busyConnections)
	c.slots.Release(int64(max(share-quietConnections, 0)))
}

// use runs one request on a connection, and reports its progress. pgx itself shows nothing until a row is whole.
func (c *connections) use(ctx context.Context, request func(*pgx.Conn) error) error {
	if !c.slots.TryAcquire(1) {
		queue := transport.Follow(ctx, &c.link, 0)
		err := c.slots.Acquire(ctx, 1)
		queue.Stop()
		if err != nil {
			return err
		}
	}
	defer c.slots.Release(1)
	c.count(+1)
	defer c.count(-1)
	return c.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if meter := transport.MeterOf(conn.Conn().PgConn().Conn()); meter != nil {
			defer transport.Follow(ctx, meter, transport.UnknownSize).Stop()
		}
		return request(conn.Conn())
	})
}

func (c *connections) count(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasBusy := c.inUse > quietConnections
	c.inUse += change
	switch {
	case wasBusy && c.trim != nil:
		c.trim.Reset(quietAfter)
	case c.trim == nil && c.pool.Stat().TotalConns() > quietConnections:
		c.trim = time.AfterFunc(quietAfter, c.closeSurplus)
	}
}

// closeSurplus holds up new requests for a moment, or they would find no idle connection and open another.
func (c *connections) closeSurplus() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim = nil
	ctx := context.Background()
	for i, idle := range c.pool.AcquireAllIdle(ctx) {
		if c.inUse+i < quietConnections {
			idle.Release()
		} else {
			go func(conn *pgx.Conn) { _ = conn.Close(ctx) }(idle.Hijack())
		}
	}
}

func (c *connections) Reconnect() { c.pool.Reset() }

// Reauthenticate connects anew, since that is when the server looks at a role.
func (c *connections) Reauthenticate() { c.pool.Reset() }

func (c *connections) Close() error {
	c.pool.Close()
	return nil
}

// untimedConnect leaves connecting to its own timeout, which the user chose or which applies to each host in turn.
type untimedConnect struct{}

type resumeKey struct{}

func (untimedConnect) TraceConnectStart(ctx context.Context, _ pgx.TraceConnectStartData) context.Context {
	return context.WithValue(ctx, resumeKey{}, store.Untimed(ctx))
}

func (untimedConnect) TraceConnectEnd(ctx context.Context, _ pgx.TraceConnectEndData) {
	ctx.Value(resumeKey{}).(func())()
}

// A tracer must trace queries.
func (untimedConnect) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (untimedConnect) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
