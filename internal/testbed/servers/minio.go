package servers

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	minioTool   = "minio/bin/minio"
	minioFolder = "team"
)

type minioServer struct {
	*child
	client *s3.Client
	relay  http.Handler
}

func startMinIO(ctx context.Context) (_ Server, err error) {
	s := &minioServer{}
	s.child, err = startChild(ctx, minioTool, func(folder string) (childSpec, error) {
		ports, err := freePorts(1)
		if err != nil {
			return childSpec{}, err
		}
		address, data := "127.0.0.1:"+ports[0], filepath.Join(folder, "data")
		// MinIO hangs up unannounced after it has refused an upload, which would fail the relay's next request.
		relay := newRelay(address)
		relay.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
		s.client, s.relay = newS3Client(address), relay
		return childSpec{
			args: []string{"server", data, "--quiet", "--address", address, "--certs-dir", filepath.Join(folder, "certs")},
			env: []string{
				"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "HOME=" + folder,
				"MINIO_ROOT_USER=" + s3AccessKey, "MINIO_ROOT_PASSWORD=" + s3SecretKey,
				// By default it admits requests by the memory that is free, and answers 503 on a busy machine.
				"MINIO_API_REQUESTS_MAX=1000",
			},
			ready: s.makesBuckets,
		}, os.Mkdir(data, 0o700)
	})
	return s, err
}

func (s *minioServer) makesBuckets(ctx context.Context) error {
	_, err := s.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(newBucketName())},
		func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
	return err
}

// MinIOBackend is the Backend of the kind MinIO: a folder in a bucket of its own.
type MinIOBackend struct {
	*bucketBackend
	client *s3.Client
	bucket string
}

func (s *minioServer) NewBackend(ctx context.Context, options Options) (Backend, error) {
	bucket := newBucketName()
	if _, err := s.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}); err != nil {
		return nil, err
	}
	backend, err := newS3Backend(ctx, s.client, bucket, minioFolder, s.relay, options)
	if err != nil {
		return nil, err
	}
	return &MinIOBackend{backend, s.client, bucket}, nil
}

// Role returns, as NAME=value, credentials that MinIO holds to an IAM policy. The words BUCKET and PATH in the
// policy stand for the backend's own.
func (b *MinIOBackend) Role(ctx context.Context, policy string) ([]string, error) {
	root := b.client.Options()
	tokens := sts.New(sts.Options{BaseEndpoint: root.BaseEndpoint, Region: root.Region, Credentials: root.Credentials})
	// MinIO counts white space towards the limit of 2,048 bytes.
	policy = strings.NewReplacer("BUCKET", b.bucket, "PATH", minioFolder).Replace(strings.Join(strings.Fields(policy), ""))
	role, err := tokens.AssumeRole(ctx, &sts.AssumeRoleInput{
		RoleArn: aws.String("arn:minio:iam:::role/test"), RoleSessionName: aws.String("test"), Policy: &policy,
	})
	if err != nil {
		return nil, err
	}
	if role.Credentials == nil {
		return nil, errors.New("MinIO gave no credentials for the role")
	}
	return []string{
		"AWS_ACCESS_KEY_ID=" + aws.ToString(role.Credentials.AccessKeyId),
		"AWS_SECRET_ACCESS_KEY=" + aws.ToString(role.Credentials.SecretAccessKey),
		"AWS_SESSION_TOKEN=" + aws.ToString(role.Credentials.SessionToken),
	}, nil
}

// LockObjects makes the bucket anew with Object Lock and a default retention. It must be empty.
func (b *MinIOBackend) LockObjects(ctx context.Context) error {
	if _, err := b.client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &b.bucket}); err != nil {
		return err
	}
	_, err := b.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &b.bucket, ObjectLockEnabledForBucket: aws.Bool(true)})
	if err != nil {
		return err
	}
	retention := &types.DefaultRetention{Mode: types.ObjectLockRetentionModeGovernance, Days: aws.Int32(1)}
	_, err = b.client.PutObjectLockConfiguration(ctx, &s3.PutObjectLockConfigurationInput{
		Bucket: &b.bucket,
		ObjectLockConfiguration: &types.ObjectLockConfiguration{
			ObjectLockEnabled: types.ObjectLockEnabledEnabled, Rule: &types.ObjectLockRule{DefaultRetention: retention},
		},
	})
	return err
}

// SetLifecycle gives the bucket lifecycle rules, in the JSON that the AWS CLI takes. PATH stands for the backend's.
func (b *MinIOBackend) SetLifecycle(ctx context.Context, rules string) error {
	var configuration types.BucketLifecycleConfiguration
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(rules, "PATH", minioFolder)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&configuration); err != nil {
		return err
	}
	_, err := b.client.PutBucketLifecycleConfiguration(ctx,
		&s3.PutBucketLifecycleConfigurationInput{Bucket: &b.bucket, LifecycleConfiguration: &configuration}, withContentMD5)
	return err
}

// withContentMD5 adds the checksum that MinIO wants of a bucket's settings, and the SDK no longer sends.
func withContentMD5(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, smithyhttp.AddContentChecksumMiddleware)
}
