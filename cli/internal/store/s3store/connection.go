package s3store

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob/s3blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/credentials"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/transport"
)

// connection is the store's way to the service. It implements store.Reconnecter.
type connection struct {
	http *transport.HTTP
	// keys is nil for anonymous access.
	keys *credentials.Source[aws.Credentials]
}

// connect puts a connection below the options of a client that s3blob made from u.
func connect(o *s3.Options, u *url.URL) *connection {
	// The SDK's own client has the CA bundle, the proxy settings and S3's rules for redirects.
	configured, ok := o.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		configured = awshttp.NewBuildableClient()
	}
	c := &connection{http: transport.NewHTTP(func(tune func(*http.Transport)) transport.Send {
		return configured.WithTransportOptions(tune).Do
	})}
	o.HTTPClient = c.http
	if o.Credentials != nil {
		c.keys = credentials.NewSource("AWS", providerOf(o.Credentials),
			func(ctx context.Context) (credentials.Provider[aws.Credentials], error) { return loadProvider(ctx, u) })
		o.Credentials = aws.CredentialsProviderFunc(c.keys.Get)
	}
	return c
}

// loadProvider opens the URL again, which reads the profile and its files again.
func loadProvider(ctx context.Context, u *url.URL) (credentials.Provider[aws.Credentials], error) {
	bucket, err := new(s3blob.URLOpener).OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	defer bucket.Close()
	var client *s3.Client
	if !bucket.As(&client) || client.Options().Credentials == nil {
		return nil, errors.New("none are configured")
	}
	return providerOf(client.Options().Credentials), nil
}

func providerOf(sdk aws.CredentialsProvider) credentials.Provider[aws.Credentials] {
	return func(ctx context.Context) (aws.Credentials, time.Time, error) {
		keys, err := sdk.Retrieve(ctx)
		if !keys.CanExpire {
			return keys, time.Time{}, err
		}
		return keys, keys.Expires, err
	}
}

func (c *connection) Reconnect() { c.http.Reconnect() }

func (c *connection) Reauthenticate() {
	if c.keys != nil {
		c.keys.Reauthenticate()
	}
}
