package servers

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers/rapidserver"
)

// refusals spells the statuses that a proxy may ask for as each store does.
var refusals = map[int]struct {
	s3, azure string
	grpc      codes.Code
}{
	http.StatusForbidden:          {"AccessDenied", "AuthorizationFailure", codes.PermissionDenied},
	http.StatusTooManyRequests:    {"TooManyRequests", "TooManyRequests", codes.ResourceExhausted},
	http.StatusServiceUnavailable: {"SlowDown", "ServerBusy", codes.Unavailable},
}

func refuseAsS3(w http.ResponseWriter, status int) { WriteS3Error(w, status, refusals[status].s3) }

func refuseAsAzure(w http.ResponseWriter, status int) {
	WriteAzureError(w, status, refusals[status].azure)
}

// refusing answers in the store's place while the proxy says so.
func (o Options) refusing(store http.Handler, refuse func(w http.ResponseWriter, status int)) http.Handler {
	if o.Proxy == nil {
		return store
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := o.Proxy.Refusal(); status != 0 {
			refuse(w, status)
		} else {
			store.ServeHTTP(w, r)
		}
	})
}

func (o Options) refuseAsRapid(rapidserver.Request) error {
	if refusal := o.Proxy.Refusal(); refusal != 0 {
		return status.Error(refusals[refusal].grpc, http.StatusText(refusal))
	}
	return nil
}

// route returns the address that clients are given for a server.
func (o Options) route(server string) (string, error) {
	if o.Proxy == nil {
		return server, nil
	}
	return o.Proxy.Start(server)
}
