package servers

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// postgresDemoter makes a session read-only behind its client's back, so that the real server refuses its writes
// as a former primary does.
type postgresDemoter struct {
	// isHiding is set while the server answers our own statement.
	isHiding atomic.Bool
}

// demote goes before a request, while the client waits for no answer.
func (d *postgresDemoter) demote(server io.Writer) error {
	// A name of its own spares the client's unnamed statement.
	const name = "demote"
	messages := pgproto3.NewFrontend(nil, server)
	messages.Send(&pgproto3.Close{ObjectType: 'S', Name: name})
	messages.Send(&pgproto3.Parse{Name: name, Query: "SET default_transaction_read_only = on"})
	messages.Send(&pgproto3.Bind{PreparedStatement: name})
	messages.Send(&pgproto3.Execute{})
	messages.Send(&pgproto3.Sync{})
	d.isHiding.Store(true)
	return messages.Flush()
}

// copyAnswers passes on all but the answers to demote.
func (d *postgresDemoter) copyAnswers(client io.Writer, server io.Reader) error {
	const readyMessage = 'Z'
	from, to := bufio.NewReader(server), bufio.NewWriter(client)
	for {
		header, err := from.Peek(5)
		if err != nil {
			return err
		}
		var sink io.Writer = to
		if d.isHiding.Load() {
			sink = io.Discard
			d.isHiding.Store(header[0] != readyMessage)
		}
		if _, err := io.CopyN(sink, from, 1+int64(binary.BigEndian.Uint32(header[1:]))); err != nil {
			return err
		}
		if from.Buffered() == 0 {
			if err := to.Flush(); err != nil {
				return err
			}
		}
	}
}
