package rapidserver

import (
	"context"
	"testing"

	"cloud.google.com/go/storage"
	"cloud.google.com/go/storage/experimental"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

func start(t *testing.T) (*Server, *Bucket) {
	t.Helper()
	server, err := Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server, server.NewBucket(Options{})
}

func TestRefusesWhatZonalBucketsRefuse(t *testing.T) {
	server, bucket := start(t)
	t.Setenv("STORAGE_EMULATOR_HOST_GRPC", server.Address)
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	client, err := storage.NewGRPCClient(t.Context(), experimental.WithZonalBucketAPIs())
	require.NoError(t, err)
	defer client.Close()
	bucket.Put("source", Object{Finalized: true})
	source, target := client.Bucket(bucket.Name).Object("source"), client.Bucket(bucket.Name).Object("target")

	upload := func(size int) error {
		writer := target.NewWriter(t.Context())
		writer.Append, writer.ChunkSize = false, 256<<10
		if _, err := writer.Write(make([]byte, size)); err != nil {
			return err
		}
		return writer.Close()
	}
	errs := map[string]error{"one-shot": upload(1), "resumable": upload(1 << 20)}
	_, errs["rewrite"] = target.CopierFrom(source).Run(t.Context())
	_, errs["compose"] = target.ComposerFrom(source).Run(t.Context())
	for call, err := range errs {
		assert.Equal(t, codes.InvalidArgument, status.Code(err), call)
	}
	assert.Equal(t, []string{"source"}, bucket.Names())
}

func TestADeadStreamLosesItsUnflushedBytes(t *testing.T) {
	server, bucket := start(t)
	conn, err := grpc.NewClient(server.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		"/"+api+"Storage/BidiWriteObject")
	require.NoError(t, err)
	send := func(text string, values fields) {
		values["checksummed_data"] = newMessage(api+"ChecksummedData", fields{"content": []byte(text)})
		require.NoError(t, stream.SendMsg(newMessage(api+"BidiWriteObjectRequest", values).Interface()))
		_, err := receive(stream, api+"BidiWriteObjectResponse")
		require.NoError(t, err)
	}

	send("flushed", fields{"flush": true, "write_object_spec": newMessage(api+"WriteObjectSpec", fields{
		"appendable": true,
		"resource":   newMessage(api+"Object", fields{"bucket": bucketPrefix + bucket.Name, "name": "log"}),
	})})
	send("received", fields{"write_offset": int64(7), "state_lookup": true})
	require.Equal(t, 1, bucket.KillStreams())
	_, err = receive(stream, api+"BidiWriteObjectResponse")
	require.Equal(t, codes.Unavailable, status.Code(err))
	object, _ := bucket.Get("log")
	assert.Equal(t, "flushed", string(object.Data))
}
