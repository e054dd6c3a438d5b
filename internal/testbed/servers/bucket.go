package servers

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// bucketBackend is a backend on any of the HTTP stores. Its Objects go through gocloud.dev, as upstream's CLI does.
type bucketBackend struct {
	url    string
	env    []string
	front  *front
	direct *blob.Bucket
	// release, if set, frees what the server holds for the backend.
	release func() error
}

func newBucketName() string { return "state-" + strings.ToLower(rand.Text()[:12]) }

func (b *bucketBackend) URL() string   { return b.url }
func (b *bucketBackend) Env() []string { return slices.Clone(b.env) }

func (b *bucketBackend) Keys(ctx context.Context, prefix string) ([]string, error) {
	var keys []string
	for objects := b.direct.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			slices.Sort(keys)
			return keys, nil
		} else if err != nil {
			return nil, err
		}
		keys = append(keys, object.Key)
	}
}

func (b *bucketBackend) Get(ctx context.Context, key string) ([]byte, error) {
	data, err := b.direct.ReadAll(ctx, key)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	}
	return data, err
}

func (b *bucketBackend) Put(ctx context.Context, key string, data []byte) error {
	return b.direct.Upload(ctx, key, bytes.NewReader(data), &blob.WriterOptions{ContentType: http.DetectContentType(data)})
}

func (b *bucketBackend) Delete(ctx context.Context, key string) error {
	if err := b.direct.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}

func (b *bucketBackend) Close() error {
	err := errors.Join(b.front.stop(), b.direct.Close())
	if b.release != nil {
		err = errors.Join(err, b.release())
	}
	return err
}
