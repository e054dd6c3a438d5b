package servers

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	seaweedTool = "seaweedfs/bin/weed"
	// Backends are folders of one bucket, because SeaweedFS sets volumes aside for every bucket.
	seaweedBucket = "state"
)

type seaweedServer struct {
	*child
	client *s3.Client
	relay  http.Handler
}

func startSeaweedFS(ctx context.Context) (_ Server, err error) {
	s := &seaweedServer{}
	s.child, err = startChild(ctx, seaweedTool, func(folder string) (childSpec, error) {
		portFlags := []string{
			"s3.port", "s3.port.grpc", "master.port", "master.port.grpc",
			"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
		}
		ports, err := freePorts(len(portFlags))
		if err != nil {
			return childSpec{}, err
		}
		identities := filepath.Join(folder, "s3.json")
		args := []string{
			"server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
			"-master.peers=none", "-s3", "-s3.port.iceberg=0", "-s3.config=" + identities,
			"-master.volumeSizeLimitMB=1024", "-volume.max=100",
			"-filer.localSocket=" + filepath.Join(folder, "filer.sock"), "-s3.localSocket=" + filepath.Join(folder, "s3.sock"),
		}
		for i, flag := range portFlags {
			args = append(args, "-"+flag+"="+ports[i])
		}
		address := "127.0.0.1:" + ports[0]
		s.client, s.relay = newS3Client(address), newRelay(address)
		return childSpec{args: args, ready: s.acceptsWrites}, os.WriteFile(identities, fmt.Appendf(nil,
			`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
			"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s3AccessKey, s3SecretKey), 0o600)
	})
	return s, err
}

// acceptsWrites is the test of readiness because the S3 port opens before there is a volume to write to. It writes
// several times, since a new server takes its first write at once and then stalls one for 13 s.
func (s *seaweedServer) acceptsWrites(ctx context.Context) error {
	once := func(o *s3.Options) { o.Retryer = aws.NopRetryer{} }
	// The bucket may be left from the last probe; the uploads tell.
	_, _ = s.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(seaweedBucket)}, once)
	for range 3 {
		_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: aws.String(seaweedBucket), Key: aws.String(newBucketName() + "/probe/key"),
			Body: strings.NewReader("x"), IfNoneMatch: aws.String("*"),
		}, once)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *seaweedServer) NewBackend(ctx context.Context, options Options) (Backend, error) {
	return newS3Backend(ctx, s.client, seaweedBucket, newBucketName(), s.relay, options)
}
