package rapidserver

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

var errStreamKilled = status.Error(codes.Unavailable, "the connection was lost")

// writeStream is one BidiWriteObject call.
type writeStream struct {
	grpc   grpc.ServerStream
	bucket *Bucket
	name   string
	// object is nil until the first round trip.
	object *object
	// unflushed bytes end with the stream.
	unflushed []byte
}

func (s *Server) serveWrite(stream grpc.ServerStream) error {
	first, err := receive(stream, api+"BidiWriteObjectRequest")
	if err != nil {
		return err
	}
	w := &writeStream{grpc: stream}
	var bucketName string
	switch creation, takeover := first.child("write_object_spec"), first.child("append_object_spec"); {
	case creation.flag("appendable"):
		bucketName, w.name = creation.child("resource").text("bucket"), creation.child("resource").text("name")
	case first.has("append_object_spec"):
		bucketName, w.name = takeover.text("bucket"), takeover.text("object")
	default:
		return status.Error(codes.InvalidArgument, "Zonal buckets take only appendable objects.")
	}
	if w.bucket, err = s.bucket(bucketName); err != nil {
		return err
	}

	ctx, kill := context.WithCancel(stream.Context())
	defer kill()
	w.bucket.mu.Lock()
	w.bucket.streams[w] = kill
	w.bucket.mu.Unlock()
	defer func() {
		w.bucket.mu.Lock()
		defer w.bucket.mu.Unlock()
		delete(w.bucket.streams, w)
	}()
	return w.serve(ctx, first)
}

// serve gathers messages until one needs an answer, and applies them together.
func (w *writeStream) serve(ctx context.Context, first message) error {
	incoming, ended := make(chan message), make(chan error, 1)
	go func() {
		for {
			next, err := receive(w.grpc, api+"BidiWriteObjectRequest")
			if err != nil {
				ended <- err
				return
			}
			select {
			case incoming <- next:
			case <-ctx.Done():
				return
			}
		}
	}()

	for batch := []message{first}; ; {
		last := batch[len(batch)-1]
		if last.flag("flush") || last.flag("state_lookup") || last.flag("finish_write") || !last.has("checksummed_data") {
			if err := w.answer(ctx, batch); err != nil || last.flag("finish_write") {
				return err
			}
			batch = nil
		}
		select {
		case next := <-incoming:
			batch = append(batch, next)
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		case <-ctx.Done():
			return errStreamKilled
		}
	}
}

func (w *writeStream) answer(ctx context.Context, batch []message) error {
	opening, last := w.object == nil, batch[len(batch)-1]
	request := Request{
		Method: "BidiWriteObject", Object: w.name,
		Takeover: batch[0].has("append_object_spec"), Finalize: last.flag("finish_write"),
		HasHandle: batch[0].child("append_object_spec").has("write_handle"),
	}
	for _, m := range batch {
		request.Uploaded += int64(len(m.child("checksummed_data").bytes("content")))
	}

	var replies []fields
	err := w.bucket.roundTrip(request, func() error {
		if ctx.Err() != nil {
			return errStreamKilled
		}
		if opening {
			if err := w.open(batch[0]); err != nil {
				return err
			}
			// Unlike other metadata, this has the true size: it is where the client carries on.
			resource := w.bucket.describe(w.name, w.object)
			resource.set(fields{"size": int64(len(w.object.Data))})
			handle := newMessage(api+"BidiWriteHandle", fields{"handle": []byte(w.name)})
			replies = append(replies, fields{"resource": resource, "write_handle": handle})
		}
		for _, m := range batch {
			if err := w.apply(m); err != nil {
				return err
			}
		}
		if last.flag("finish_write") {
			resource := w.bucket.describe(w.name, w.object)
			if w.bucket.options.NoFinalizeTime {
				resource.Clear(resource.field("finalize_time"))
			}
			replies = append(replies, fields{"resource": resource})
		} else if last.flag("state_lookup") {
			replies = append(replies, fields{"persisted_size": int64(len(w.object.Data))})
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, reply := range replies {
		if err := w.grpc.SendMsg(newMessage(api+"BidiWriteObjectResponse", reply).Interface()); err != nil {
			return err
		}
	}
	return nil
}

// open makes this stream the writer of a new or an unfinalized object.
func (w *writeStream) open(first message) error {
	b := w.bucket
	routing := strings.Join(metadata.ValueFromIncomingContext(w.grpc.Context(), "x-goog-request-params"), "&")
	if b.options.Redirect && !strings.Contains(routing, "routing_token="+routingToken) {
		return redirect("BidiWriteObjectRedirectedError")
	}

	if first.has("append_object_spec") {
		o, err := b.find(w.name, first.child("append_object_spec").number("generation"))
		if err != nil {
			return err
		}
		if o.Finalized {
			return status.Error(codes.FailedPrecondition, "The object has already been finalized.")
		}
		w.object, o.writer = o, w
		return nil
	}

	if err := b.checkGeneration(w.name, first.child("write_object_spec"), "if_generation_match"); err != nil {
		return err
	}
	if err := b.admitWrite(w.name); err != nil {
		return err
	}
	w.object = &object{Object: Object{Updated: time.Now()}, writer: w}
	b.place(w.name, w.object)
	return nil
}

func (w *writeStream) apply(m message) error {
	o, data := w.object, m.child("checksummed_data")
	content := data.bytes("content")
	// Bytes that are sent again after a reconnection are skipped.
	known := int64(len(o.Data)+len(w.unflushed)) - m.number("write_offset")
	switch {
	case w.bucket.objects[w.name] != o:
		return status.Error(codes.NotFound, "The object has been deleted or replaced.")
	case o.writer != w:
		return status.Error(codes.FailedPrecondition, "A different writer has become the exclusive writer of this object.")
	case known < 0:
		return status.Error(codes.OutOfRange, "The write offset is beyond the end of the object.")
	case !matchesChecksum(data, crc32.Checksum(content, castagnoli)):
		return status.Error(codes.InvalidArgument, "The data does not match its CRC32C.")
	}
	if damage := w.bucket.faults.Load().Damage; damage != nil && len(content) > 0 {
		damage(content)
	}
	w.unflushed = append(w.unflushed, content[min(known, int64(len(content))):]...)

	if m.flag("flush") || m.flag("finish_write") {
		o.Data = append(o.Data, w.unflushed...)
		o.checksum = crc32.Update(o.checksum, castagnoli, w.unflushed)
		w.unflushed = nil
	}
	if m.flag("finish_write") {
		if !matchesChecksum(m.child("object_checksums"), o.checksum) {
			return status.Error(codes.InvalidArgument, "The object does not match its CRC32C.")
		}
		o.Finalized, o.Updated, o.writer = true, time.Now(), nil
		w.bucket.place(w.name, o)
	}
	return nil
}

func matchesChecksum(m message, checksum uint32) bool {
	return !m.has("crc32c") || m.Get(m.field("crc32c")).Uint() == uint64(checksum)
}
