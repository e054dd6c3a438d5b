package faultproxy

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig is a proxy before a server that echoes.
type rig struct {
	Proxy
	t        *testing.T
	address  string
	received atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &rig{t: t}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				size, _ := io.Copy(conn, conn)
				r.received.Add(size)
			}()
		}
	}()
	r.address, err = r.Start(listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) dial() net.Conn {
	conn, err := net.Dial("tcp", r.address)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

const soon, ever = 200 * time.Millisecond, time.Minute

func echo(conn net.Conn, size int, within time.Duration) error {
	if _, err := conn.Write(make([]byte, size)); err != nil {
		return err
	}
	return await(conn, size, within)
}

func await(conn net.Conn, size int, within time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(within)); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, size))
	return err
}

func TestResetHitsOpenAndNewConnections(t *testing.T) {
	r := newRig(t)
	open := r.dial()
	require.NoError(t, echo(open, 1, ever))
	met := r.Begin(Reset)
	assert.ErrorIs(t, await(open, 1, ever), syscall.ECONNRESET)
	fresh, err := net.Dial("tcp", r.address)
	if err == nil {
		defer fresh.Close()
		err = await(fresh, 1, ever)
	}
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	<-met
	r.End()
	assert.NoError(t, echo(r.dial(), 1, ever))
}

func TestABlackHoleDeliversLate(t *testing.T) {
	r := newRig(t)
	met := r.Begin(BlackHole)
	patient, hasty := r.dial(), r.dial()
	require.ErrorIs(t, echo(patient, 1, soon), os.ErrDeadlineExceeded)
	require.ErrorIs(t, echo(hasty, 7, soon), os.ErrDeadlineExceeded)
	require.NoError(t, hasty.Close())
	<-met
	assert.Zero(t, r.Uploaded())

	r.End()
	assert.NoError(t, await(patient, 1, ever))
	assert.Eventually(t, func() bool { return r.received.Load() == 7 && r.Connections() == 1 }, ever, time.Millisecond)
}

func TestDeadConnectionsSpareNewOnes(t *testing.T) {
	r := newRig(t)
	used, idle := r.dial(), r.dial()
	require.NoError(t, echo(used, 1, ever))
	require.NoError(t, echo(idle, 1, ever))
	met := r.Begin(DeadConnections)
	assert.ErrorIs(t, echo(used, 1, soon), os.ErrDeadlineExceeded)
	<-met
	fresh := r.dial()
	assert.NoError(t, echo(fresh, 1, ever))
	assert.Equal(t, 1, r.DeadTried())

	r.End()
	assert.ErrorIs(t, await(idle, 1, ever), syscall.ECONNRESET)
	assert.NoError(t, echo(fresh, 1, ever))
}

func TestConnectionsShareOneThrottledLink(t *testing.T) {
	r := newRig(t)
	const connections, size = 4, 10_000
	r.Begin(Throttle(8 * connections * size))
	started := time.Now()
	var clients sync.WaitGroup
	for range connections {
		conn := r.dial()
		clients.Go(func() { assert.NoError(t, echo(conn, size, ever)) })
	}
	clients.Wait()
	// Load can only make it slower.
	assert.GreaterOrEqual(t, time.Since(started), time.Second)
	assert.EqualValues(t, connections*size, r.Uploaded())
}

func TestAFaultBegunBeforeASendAppliesToIt(t *testing.T) {
	r := newRig(t)
	r.BeforeSend(func() { r.Begin(Reset) })
	assert.ErrorIs(t, echo(r.dial(), 1, ever), syscall.ECONNRESET)
}
