// Package rapidserver is a model of Google Cloud Storage's zonal buckets that the real gRPC client library talks
// to. It follows the service's documentation, and takes the less convenient reading where that leaves room:
//
//   - Objects are written only by appendable streams, and are visible from their first message.
//   - A stream's unflushed bytes are lost when it ends.
//   - An unfinalized object's metadata says that it is empty.
//   - Finalizing changes the generation.
//   - Any new stream on an object cuts off the one before it, even the reconnection of an older writer.
//   - Folders outlive their objects.
package rapidserver

import (
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

// Server serves any number of buckets on one loopback port.
type Server struct {
	// Address is the value of STORAGE_EMULATOR_HOST_GRPC.
	Address string

	grpc    *grpc.Server
	buckets sync.Map
	created atomic.Int64
}

// Start starts a server with no buckets.
func Start(ctx context.Context) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{Address: listener.Addr().String()}
	s.grpc = grpc.NewServer(grpc.UnknownServiceHandler(s.serve),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 30 * time.Second}))
	go func() { _ = s.grpc.Serve(listener) }() // It returns when the server stops.
	return s, nil
}

// Stop ends every request.
func (s *Server) Stop() { s.grpc.Stop() }

// NewBucket adds an empty bucket with a name of its own.
func (s *Server) NewBucket(options Options) *Bucket {
	bucket := newBucket(fmt.Sprintf("zonal-%d", s.created.Add(1)), options)
	s.buckets.Store(bucket.Name, bucket)
	return bucket
}

// RemoveBucket removes a bucket and all that it holds.
func (s *Server) RemoveBucket(bucket *Bucket) {
	s.buckets.Delete(bucket.Name)
	bucket.KillStreams()
}

const bucketPrefix = "projects/_/buckets/"

// bucket finds the bucket of a resource name, which may go on to name something in it.
func (s *Server) bucket(resource string) (*Bucket, error) {
	name, _, _ := strings.Cut(strings.TrimPrefix(resource, bucketPrefix), "/")
	if bucket, ok := s.buckets.Load(name); ok {
		return bucket.(*Bucket), nil
	}
	return nil, status.Error(codes.NotFound, "The specified bucket does not exist.")
}

func (s *Server) serve(_ any, stream grpc.ServerStream) error {
	fullName, _ := grpc.MethodFromServerStream(stream)
	method := path.Base(fullName)
	switch method {
	case "BidiWriteObject":
		return s.serveWrite(stream)
	case "BidiReadObject":
		return s.serveRead(stream)
	case "WriteObject", "StartResumableWrite", "QueryWriteStatus", "ComposeObject", "RewriteObject":
		return status.Errorf(codes.InvalidArgument, "%s is not supported by zonal buckets.", method)
	}
	call, ok := unaryCalls[method]
	if !ok {
		return status.Errorf(codes.Unimplemented, "the model has no %s", method)
	}

	request, err := receive(stream, call.request)
	if err != nil {
		return err
	}
	bucket, err := s.bucket(request.text(call.bucketField))
	if err != nil {
		return err
	}
	var reply message
	err = bucket.roundTrip(Request{Method: method, Object: request.text(call.objectField)}, func() (err error) {
		reply, err = call.serve(bucket, request)
		return err
	})
	if err != nil {
		return err
	}
	return stream.SendMsg(reply.Interface())
}
