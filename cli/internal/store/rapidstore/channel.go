package rapidstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/googleauth"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/transport"
)

// channel is the gRPC connection that the store's client sees. It sends each call down the current real one, so
// that a writer which is older than a Reconnect still reconnects through a new one. It implements
// store.Reconnecter and the client library's ConnPool.
type channel struct {
	pool *transport.Pool[dialled]
	// tokens is nil for anonymous access and for an emulator.
	tokens *googleauth.Tokens
}

// dialled is a real connection, and the client that owns it.
type dialled struct {
	conn  *grpc.ClientConn
	owner *storage.Client
}

func newChannel(ctx context.Context, options []option.ClientOption, tokens *googleauth.Tokens) *channel {
	return &channel{tokens: tokens, pool: transport.NewPool(
		func(link *transport.Link) (dialled, error) { return dial(ctx, link, options) },
		func(d dialled) { _ = d.owner.Close() })}
}

// dial has the library make the connection, since only the library knows how to ask for direct connectivity. It
// shows a connection only to interceptors, so one call is made, and stopped before it is sent.
func dial(ctx context.Context, link *transport.Link, options []option.ClientOption) (d dialled, err error) {
	capture := func(
		ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker,
		callOptions ...grpc.CallOption,
	) error {
		if d.conn == nil {
			d.conn = conn
			return errors.New("not sent")
		}
		return invoke(ctx, method, request, reply, conn, callOptions...)
	}
	// gRPC's own pauses grow to two minutes, and fail every call made during them.
	pauses := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	d.owner, err = storage.NewGRPCClient(ctx, slices.Concat(options, []option.ClientOption{
		storage.WithDisabledClientMetrics(),
		option.WithGRPCDialOption(grpc.WithChainUnaryInterceptor(capture)),
		option.WithGRPCDialOption(grpc.WithContextDialer(link.DialGRPC)),
		option.WithGRPCDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: 20 * time.Second})),
		option.WithGRPCDialOption(grpc.WithKeepaliveParams(
			keepalive.ClientParameters{Time: transport.PingAfter, Timeout: transport.PingTimeout})),
	})...)
	if err != nil {
		return dialled{}, err
	}
	_, err = d.owner.Bucket("none").Retryer(storage.WithPolicy(storage.RetryNever)).Attrs(ctx)
	if d.conn == nil {
		return dialled{}, errors.Join(fmt.Errorf("the client library made no connection: %w", err), d.owner.Close())
	}
	return d, nil
}

// begin starts a call. It gets the token first, because gRPC would get it under the deadline, and call any failure
// to get it Unauthenticated.
func (c *channel) begin(ctx context.Context) (conn *grpc.ClientConn, flow *transport.Flow, end func(), err error) {
	if c.tokens != nil {
		if _, err := c.tokens.Get(ctx); err != nil {
			return nil, nil, nil, err
		}
	}
	resume := store.Untimed(ctx) // The library may ask the metadata service where it is running.
	d, link, release, err := c.pool.Acquire()
	resume()
	if err != nil {
		return nil, nil, nil, err
	}
	flow = transport.Follow(ctx, link, 0)
	return d.conn, flow, sync.OnceFunc(func() {
		flow.Stop()
		release()
	}), nil
}

func (c *channel) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	conn, _, end, err := c.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	return conn.Invoke(ctx, method, request, reply, options...)
}

func (c *channel) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	if line, ok := ctx.Value(lineKey{}).(*line); ok {
		ctx = line.attach(ctx)
	}
	conn, flow, end, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := conn.NewStream(ctx, desc, method, append(slices.Clip(options), grpc.OnFinish(func(error) { end() }))...)
	if err != nil {
		end()
		return nil, err
	}
	return &followedStream{ClientStream: stream, flow: flow}, nil
}

func (c *channel) Conn() *grpc.ClientConn { return nil }
func (c *channel) Num() int               { return 1 }
func (c *channel) Reconnect()             { c.pool.Reconnect() }

func (c *channel) Reauthenticate() {
	if c.tokens != nil {
		c.tokens.Reauthenticate()
	}
}

func (c *channel) Close() error {
	c.pool.Reconnect()
	return nil
}

type followedStream struct {
	grpc.ClientStream
	flow *transport.Flow
}

func (s *followedStream) SendMsg(message any) error {
	if m, ok := message.(proto.Message); ok {
		s.flow.Expect(int64(proto.Size(m)))
	}
	return s.ClientStream.SendMsg(message)
}
