// Package connect opens the store that a backend URL names.
package connect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// Connection is an open backend. Keys are relative to its URL.
type Connection struct {
	Store *reliable.Store
	// Signer is never nil. For PostgreSQL and Rapid it returns "", which upstream takes as "print no link".
	Signer asbucket.Signer
	// Folder is the folder of a file:// URL, and empty for any other store.
	Folder string
	// Service is the whole bucket, table or folder, with no retries. Store is the part of it under Prefix.
	Service store.Store
	Prefix  string
}

// Open connects as upstream's mux.OpenBucket(ctx, rawURL) does, and applies the URL's prefixes as upstream's backend
// does. The URL has already been through upstream's normalisation.
func Open(ctx context.Context, mux *blob.URLMux, rawURL string) (*Connection, error) {
	if err := stopIfResolving(ctx, mux, rawURL); err != nil {
		return nil, err
	}
	return openURL(ctx, mux, rawURL, false)
}

// OpenExisting is Open for a caller that must write nothing: it makes no folder or table that is missing.
func OpenExisting(ctx context.Context, mux *blob.URLMux, rawURL string) (*Connection, error) {
	return openURL(ctx, mux, rawURL, true)
}

func openURL(ctx context.Context, mux *blob.URLMux, rawURL string, mustExist bool) (*Connection, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, fmt.Errorf("invalid backend URL: %w", errors.Unwrap(err)) // The outer error quotes any password.
	}
	prefix := take(u, "prefix") + pathPrefix(u)
	if u.Query().Get("key") != "" {
		return nil, errors.New(`the URL parameter "key" would keep all state in one object: remove it`)
	}
	if mustExist && u.Scheme == fileblob.Scheme {
		take(u, "create_dir")
	}
	raw, bucket, err := open(ctx, mux, target{url: u, prefix: prefix, mustExist: mustExist})
	if err != nil {
		return nil, err
	}
	return &Connection{
		Store:   reliable.Wrap(store.Prefixed(raw, prefix), reliable.Options{}),
		Signer:  signer{bucket, prefix},
		Folder:  folderOf(u),
		Service: raw,
		Prefix:  prefix,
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
func open(ctx context.Context, mux *blob.URLMux, t target) (store.Store, *blob.Bucket, error) {
	d, err := driverFor(t.url)
	if err != nil {
		return nil, nil, err
	}
	if d.overBucket {
		if t.bucket, err = mux.OpenBucket(ctx, t.url.String()); err != nil {
			return nil, nil, err
		}
	}
	opened, err := d.open(ctx, t)
	return opened, t.bucket, err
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
