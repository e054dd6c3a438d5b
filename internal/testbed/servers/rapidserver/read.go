package rapidserver

import (
	"hash/crc32"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
)

const (
	maxChunkSize = 2 << 20
	routingToken = "this-zone"
)

// redirect is the error that sends a client back with a routing token.
func redirect(kind string) error {
	detail := newMessage(api+kind, fields{"routing_token": routingToken})
	redirected, err := status.New(codes.Aborted, "redirected").WithDetails(protoadapt.MessageV1Of(detail.Interface()))
	if err != nil {
		return err
	}
	return redirected.Err()
}

// serveRead serves the one range that a plain reader asks for.
func (s *Server) serveRead(stream grpc.ServerStream) error {
	request, err := receive(stream, api+"BidiReadObjectRequest")
	if err != nil {
		return err
	}
	spec, ranges := request.child("read_object_spec"), request.Get(request.field("read_ranges")).List()
	if ranges.Len() != 1 {
		return status.Error(codes.Unimplemented, "the model reads one range a stream")
	}
	bucket, err := s.bucket(spec.text("bucket"))
	if err != nil {
		return err
	}

	var data []byte
	reply := newMessage(api+"BidiReadObjectResponse", nil)
	err = bucket.roundTrip(Request{Method: "BidiReadObject", Object: spec.text("object")}, func() error {
		if bucket.options.Redirect && spec.text("routing_token") != routingToken {
			return redirect("BidiReadObjectRedirectedError")
		}
		o, err := bucket.findRequested(spec)
		if err == nil {
			data = o.Data // Objects only grow, so these bytes stay as they are.
			reply.set(fields{"metadata": bucket.describe(spec.text("object"), o)})
		}
		return err
	})
	if err != nil {
		return err
	}

	wanted := message{ranges.Get(0).Message()}
	offset := wanted.number("read_offset")
	if offset < 0 || offset > int64(len(data)) {
		return status.Error(codes.OutOfRange, "The offset is outside the object.")
	}
	data = data[offset:]
	if length := wanted.number("read_length"); length > 0 {
		data = data[:min(length, int64(len(data)))]
	}
	if len(data) == 0 {
		return stream.SendMsg(reply.Interface())
	}
	end := offset + int64(len(data))
	for chunk := range slices.Chunk(data, maxChunkSize) {
		length := int64(len(chunk))
		reply.set(fields{"object_data_ranges": []any{newMessage(api+"ObjectRangeData", fields{
			"checksummed_data": newMessage(api+"ChecksummedData",
				fields{"content": chunk, "crc32c": crc32.Checksum(chunk, castagnoli)}),
			"read_range": newMessage(api+"ReadRange",
				fields{"read_offset": offset, "read_length": length, "read_id": wanted.number("read_id")}),
			"range_end": offset+length == end,
		})}})
		if err := stream.SendMsg(reply.Interface()); err != nil {
			return err
		}
		offset += length
		reply = newMessage(api+"BidiReadObjectResponse", nil)
	}
	return nil
}
