package gcsstore

import (
	"net/http"
	"net/url"
	"os"

	"google.golang.org/api/option"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/googleauth"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/transport"
)

// connection is the store's way to the service. It implements store.Reconnecter and http.RoundTripper.
type connection struct {
	http *transport.HTTP
	// tokens is nil for anonymous access and for an emulator.
	tokens *googleauth.Tokens
}

// connect returns the options of a client with the endpoint and the credentials that upstream's driver would use.
func connect(u *url.URL) (*connection, []option.ClientOption) {
	c := &connection{http: transport.NewHTTP(func(tune func(*http.Transport)) transport.Send {
		standard := transport.Standard()
		tune(standard)
		return standard.RoundTrip
	})}
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: c})}
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		options = append(options, option.WithoutAuthentication(), option.WithEndpoint("http://"+host+"/storage/v1/"))
	} else if !googleauth.Anonymous(u.Query()) {
		c.tokens = googleauth.NewTokens()
	}
	return c, options
}

func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.tokens != nil {
		token, err := c.tokens.Get(request.Context())
		if err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
		request = request.Clone(request.Context())
		token.SetAuthHeader(request)
	}
	return c.http.RoundTrip(request)
}

func (c *connection) Reconnect() { c.http.Reconnect() }

func (c *connection) Reauthenticate() {
	if c.tokens != nil {
		c.tokens.Reauthenticate()
	}
}
