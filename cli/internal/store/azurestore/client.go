package azurestore

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/credentials"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/transport"
)

// connection is the store's way to the service. It implements store.Reconnecter.
type connection struct {
	http *transport.HTTP
	// tokens is nil where a variable holds the key or the signature, since that cannot change.
	tokens    *credentials.Source[string]
	namespace namespace
}

// connect returns a client for a container's URL. It chooses among the variables as upstream's driver does, whose
// own client takes no transport.
func connect(containerURL, name string) (c *connection, client *container.Client, err error) {
	c = &connection{http: transport.NewHTTP(func(tune func(*http.Transport)) transport.Send {
		standard := transport.Standard()
		standard.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, Renegotiation: tls.RenegotiateFreelyAsClient}
		tune(standard)
		return (&http.Client{Transport: standard}).Do
	})}
	options := &container.ClientOptions{}
	options.Transport = c.http
	options.PerRetryPolicies = []policy.Policy{&c.namespace}
	options.Retry.MaxRetries = -1 // The reliable layer retries, and reads back first.

	account, key := os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_KEY")
	settings := cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	switch {
	case account != "" && key != "":
		var shared *container.SharedKeyCredential
		if shared, err = container.NewSharedKeyCredential(account, key); err == nil {
			client, err = container.NewClientWithSharedKeyCredential(containerURL, shared, options)
		}
	case os.Getenv("AZURE_STORAGE_SAS_TOKEN") != "":
		client, err = container.NewClientWithNoCredential(containerURL, options)
	case settings != "":
		client, err = container.NewClientFromConnectionString(settings, name, options)
	default:
		identity := newEntra()
		c.tokens, options.PerCallPolicies = identity.tokens, []policy.Policy{identity}
		client, err = container.NewClient(containerURL, identity, options)
	}
	return c, client, err
}

func (c *connection) Reconnect() { c.http.Reconnect() }

func (c *connection) Reauthenticate() {
	if c.tokens != nil {
		c.tokens.Reauthenticate()
	}
}
