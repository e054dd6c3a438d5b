package servers

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"
)

const postgresPasswordMessage = 'p'

// postgresProxy reports each round trip of the clients that connect through it, and plays a failover. It
// does not speak TLS.
type postgresProxy struct {
	listener net.Listener
	cancel   context.CancelFunc
	relays   sync.WaitGroup
}

func startPostgresProxy(server string, options Options) (*postgresProxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &postgresProxy{listener: listener, cancel: cancel}
	p.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.relay(ctx, client, server, options) })
		}
	})
	return p, nil
}

func (p *postgresProxy) stop() {
	p.listener.Close()
	p.cancel()
	p.relays.Wait()
}

func (p *postgresProxy) relay(ctx context.Context, client net.Conn, address string, options Options) {
	opened := time.Now()
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var demoter postgresDemoter
	p.relays.Go(func() {
		_ = demoter.copyAnswers(client, server) // Either side may hang up.
		client.Close()
	})

	from := bufio.NewReader(client)
	for startup := true; ; startup = false {
		request, err := readPostgresRequest(from, startup)
		if err != nil {
			return
		}
		if options.OnRequest != nil {
			options.OnRequest(int64(request.Len()))
		}
		isLogin := startup || request.Bytes()[0] == postgresPasswordMessage
		if !isLogin && options.Proxy != nil && options.Proxy.IsDemoted(opened) && demoter.demote(server) != nil {
			return
		}
		if _, err := request.WriteTo(server); err != nil {
			return
		}
	}
}

// readPostgresRequest reads messages up to the one after which a client waits for an answer.
func readPostgresRequest(from io.Reader, startup bool) (*bytes.Buffer, error) {
	const syncMessage, flushMessage, queryMessage = 'S', 'H', 'Q'
	// A message is a type, which the first lacks, and then a length that counts itself.
	header := make([]byte, 5)
	if startup {
		header = header[1:]
	}
	var request bytes.Buffer
	for {
		if _, err := io.ReadFull(from, header); err != nil {
			return nil, err
		}
		request.Write(header)
		if _, err := io.CopyN(&request, from, int64(binary.BigEndian.Uint32(header[len(header)-4:]))-4); err != nil {
			return nil, err
		}
		if kind := header[0]; startup || kind == syncMessage || kind == flushMessage || kind == queryMessage ||
			kind == postgresPasswordMessage {
			return &request, nil
		}
	}
}
