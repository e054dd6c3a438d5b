package pgstore

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// reportProgress tells a query's context whenever bytes arrive for it. pgx shows nothing of a row until it has
// all of it, so a large one on a slow link would otherwise look like a server that does not answer.
func reportProgress(config *pgx.ConnConfig) {
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &progressConn{Conn: conn}, nil
	}
	config.Tracer = progressTracer{}
}

type progressConn struct {
	net.Conn
	query atomic.Pointer[context.Context]
}

func (c *progressConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if ctx := c.query.Load(); ctx != nil && n > 0 {
		store.Progress(*ctx, 0)
	}
	return n, err
}

type progressTracer struct{}

func (progressTracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	setQuery(conn, &ctx)
	return ctx
}

func (progressTracer) TraceQueryEnd(_ context.Context, conn *pgx.Conn, _ pgx.TraceQueryEndData) {
	setQuery(conn, nil)
}

func setQuery(conn *pgx.Conn, ctx *context.Context) {
	transport := conn.PgConn().Conn()
	if encrypted, ok := transport.(*tls.Conn); ok {
		transport = encrypted.NetConn()
	}
	if watched, ok := transport.(*progressConn); ok {
		watched.query.Store(ctx)
	}
}
