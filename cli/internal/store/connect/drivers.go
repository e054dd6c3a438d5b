package connect

import (
	"context"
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
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/azurestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/filestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/gcsstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/pgstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/rapidstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/s3store"
)

// driver opens one kind of store.
type driver struct {
	scheme string
	// api is the value of the URL's gcs_api that chooses this driver.
	api string
	// overBucket has upstream's driver open the URL first, to check its parameters and to sign links.
	overBucket bool
	open       func(context.Context, target) (store.Store, error)
}

// target is what a driver opens. Its store takes whole keys, the prefix included.
type target struct {
	url    *url.URL
	prefix string
	// bucket is nil unless the driver is overBucket.
	bucket *blob.Bucket
	// mustExist forbids making the store itself.
	mustExist bool
}

var drivers = []driver{
	{scheme: fileblob.Scheme, overBucket: true, open: func(_ context.Context, t target) (store.Store, error) {
		mode, _ := strconv.ParseUint(t.url.Query().Get("dir_file_mode"), 0, 32)
		return filestore.Open(folderOf(t.url), fs.FileMode(mode), layout.Files(t.prefix))
	}},
	{scheme: s3blob.Scheme, overBucket: true, open: func(_ context.Context, t target) (store.Store, error) {
		return s3store.New(t.bucket, t.url)
	}},
	{scheme: gcsblob.Scheme, overBucket: true, open: func(ctx context.Context, t target) (store.Store, error) {
		return gcsstore.Open(ctx, t.url, layout.Bucket(t.prefix))
	}},
	{scheme: gcsblob.Scheme, api: "rapid", open: func(ctx context.Context, t target) (store.Store, error) {
		return rapidstore.Open(ctx, t.url, layout.Bucket(t.prefix))
	}},
	{scheme: azureblob.Scheme, overBucket: true, open: func(_ context.Context, t target) (store.Store, error) {
		return azurestore.New(t.bucket, t.url, layout.Bucket(t.prefix))
	}},
	{scheme: "postgres", open: func(ctx context.Context, t target) (store.Store, error) {
		if t.mustExist {
			return pgstore.OpenExisting(ctx, t.url)
		}
		return pgstore.Open(ctx, t.url)
	}},
}

// driverFor takes from u the parameter that chooses among a scheme's drivers.
func driverFor(u *url.URL) (driver, error) {
	api := ""
	if u.Scheme == gcsblob.Scheme {
		if api = take(u, "gcs_api"); strings.EqualFold(api, "json") {
			api = ""
		}
	}
	for _, d := range drivers {
		if d.scheme == u.Scheme && strings.EqualFold(d.api, api) {
			return d, nil
		}
	}
	if api != "" {
		return driver{}, fmt.Errorf(
			`the URL parameter gcs_api is %q: use "json" (the default) or, for a zonal bucket, "rapid"`, api)
	}
	return driver{}, fmt.Errorf("there is no store for %s:// URLs", u.Scheme)
}

// folderOf returns the folder that a file:// URL names, and "" for any other URL.
func folderOf(u *url.URL) string {
	switch {
	case u.Scheme != fileblob.Scheme:
		return ""
	case u.Host == ".":
		return strings.TrimPrefix(u.Path, "/")
	}
	return u.Path
}
