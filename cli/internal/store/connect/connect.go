// Package connect opens the store that a backend URL names.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/azurestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/bucketstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/filestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/gcsstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/pgstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/rapidstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/s3store"
)

// Connection is an open backend. Keys are relative to its URL.
type Connection struct {
	Store *reliable.Store
	// Signer is never nil. For PostgreSQL and Rapid it returns "", which upstream takes as "print no link".
	Signer asbucket.Signer
}

// Open connects as upstream's mux.OpenBucket(ctx, rawURL) does, and applies the URL's prefixes as upstream's backend
// does. The URL has already been through upstream's normalisation.
func Open(ctx context.Context, mux *blob.URLMux, rawURL string) (*Connection, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, fmt.Errorf("invalid backend URL: %w", errors.Unwrap(err)) // The outer error quotes any password.
	}
	prefix := take(u, "prefix") + pathPrefix(u)
	if u.Query().Get("key") != "" {
		return nil, errors.New(`the URL parameter "key" would keep all state in one object: remove it`)
	}
	raw, bucket, err := open(ctx, mux, u, prefix)
	if err != nil {
		return nil, err
	}
	return &Connection{
		Store:  reliable.Wrap(store.Prefixed(raw, prefix), reliable.Options{}),
		Signer: signer{bucket, prefix},
	}, nil
}

// pathPrefix holds for PostgreSQL too, where the path is also the database's name.
func pathPrefix(u *url.URL) string {
	prefix := strings.TrimLeft(u.Path, "/")
	if u.Scheme == fileblob.Scheme || prefix == "" {
		return ""
	}
	return strings.TrimSuffix(prefix, "/") + "/"
}

// take removes a parameter that the store's driver would refuse, and returns its value.
func take(u *url.URL, name string) string {
	query := u.Query()
	value := query.Get(name)
	if query.Has(name) {
		query.Del(name)
		u.RawQuery = query.Encode()
	}
	return value
}

// open returns the unprefixed store, and the bucket that signs its URLs if there is one.
func open(ctx context.Context, mux *blob.URLMux, u *url.URL, prefix string) (store.Store, *blob.Bucket, error) {
	switch u.Scheme {
	case postgresScheme:
		opened, err := pgstore.Open(ctx, u)
		return opened, nil, err
	case gcsblob.Scheme:
		switch api := take(u, "gcs_api"); strings.ToLower(api) {
		case "", "json":
		case "rapid":
			u.Path = prefix // Rapid stages its writes, and must do so where the role may write.
			opened, err := rapidstore.Open(ctx, u)
			return opened, nil, err
		default:
			return nil, nil, fmt.Errorf(
				`the URL parameter gcs_api is %q: use "json" (the default) or, for a zonal bucket, "rapid"`, api)
		}
	}

	bucket, err := mux.OpenBucket(ctx, u.String())
	if err != nil {
		return nil, nil, err
	}
	var opened store.Store
	switch u.Scheme {
	case fileblob.Scheme:
		opened, err = openFiles(u)
	case s3blob.Scheme:
		opened, err = s3store.New(bucket, u)
	case gcsblob.Scheme:
		opened, err = gcsstore.Open(ctx, u)
	case azureblob.Scheme:
		opened, err = azurestore.New(bucket, u)
	default:
		opened = bucketstore.New(bucket)
	}
	return opened, bucket, err
}

// openFiles runs after fileblob has checked the URL's parameters and honoured create_dir.
func openFiles(u *url.URL) (store.Store, error) {
	root := u.Path
	if u.Host == "." {
		root = strings.TrimPrefix(root, "/")
	}
	mode, _ := strconv.ParseUint(u.Query().Get("dir_file_mode"), 0, 32)
	return filestore.Open(root, fs.FileMode(mode))
}

type signer struct {
	bucket *blob.Bucket
	prefix string
}

func (s signer) SignedURL(ctx context.Context, key string, opts *blob.SignedURLOptions) (string, error) {
	if s.bucket == nil {
		return "", nil
	}
	return s.bucket.SignedURL(ctx, s.prefix+key, opts)
}
