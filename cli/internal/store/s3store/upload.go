package s3store

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

type condition struct{ ifMatch, ifNoneMatch *string }

// upload is one request whatever the size, because some servers ignore conditions on multipart uploads.
func (s *Store) upload(ctx context.Context, key string, data []byte, when condition) (*s3.PutObjectOutput, error) {
	send := func(withChecksum bool) (*s3.PutObjectOutput, error) {
		in := &s3.PutObjectInput{
			Bucket:               &s.bucket,
			Key:                  objectName(key),
			Body:                 bytes.NewReader(data),
			ContentType:          aws.String(http.DetectContentType(data)),
			IfMatch:              when.ifMatch,
			IfNoneMatch:          when.ifNoneMatch,
			ServerSideEncryption: s.encryption,
			SSEKMSKeyId:          s.kmsKey,
		}
		if withChecksum {
			sum := md5.Sum(data)
			in.ContentMD5 = aws.String(base64.StdEncoding.EncodeToString(sum[:]))
		}
		return s.client.PutObject(ctx, in)
	}
	withChecksum := s.needsChecksums.Load()
	out, err := send(withChecksum)
	if !withChecksum && asksForChecksum(err) {
		s.needsChecksums.Store(true)
		return send(true)
	}
	return out, err
}

// asksForChecksum recognises a bucket with Object Lock. Upstream turns the SDK's checksums off for a custom endpoint,
// since some servers reject them, whereas all take Content-MD5.
func asksForChecksum(err error) bool {
	return statusOf(err) == http.StatusBadRequest &&
		(codeOf(err) == "MissingContentMD5" || strings.Contains(strings.ToLower(err.Error()), "content-md5"))
}

func newVersion(out *s3.PutObjectOutput) (store.Version, error) {
	if version := versionOf(out.ETag); version != "" {
		return version, nil
	}
	return "", errors.New("the reply to an upload has no ETag")
}
