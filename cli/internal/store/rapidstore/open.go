package rapidstore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"cloud.google.com/go/storage/experimental"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/googleauth"
)

const (
	directPathVariable = "PULUMI_GCS_DIRECT_PATH"
	emulatorVariable   = "STORAGE_EMULATOR_HOST_GRPC"
	directPathTimeout  = 30 * time.Second
)

// Open connects to the zonal bucket of a gs:// URL. It ignores the URL's path.
func Open(ctx context.Context, u *url.URL, layout store.Layout) (store.Store, error) {
	if u.Host == "" {
		return nil, errors.New("the URL names no bucket; write it as gs://BUCKET?gcs_api=rapid")
	}
	if layout.Scratch == "" {
		return nil, errors.New("a Rapid store needs a folder to stage objects in")
	}
	requireDirectPath, err := directPathRequired()
	if err != nil {
		return nil, err
	}
	// Credentials keep their context, to refresh tokens for the commit that follows a cancellation.
	lasting := context.WithoutCancel(ctx)
	options, tokens, err := clientOptions(lasting, u.Query())
	if err != nil {
		return nil, err
	}
	if requireDirectPath {
		// The library retries this request for as long as it is allowed to.
		ctx, cancel := context.WithTimeout(ctx, directPathTimeout)
		defer cancel()
		if err := storage.CheckDirectConnectivitySupported(ctx, u.Host, options...); err != nil {
			return nil, fmt.Errorf("%s=required, but direct connectivity to bucket %s is not confirmed; "+
				"run on Compute Engine in the bucket's zone with storage.buckets.get, or unset the variable: %w",
				directPathVariable, u.Host, classify(err))
		}
	}

	channel := newChannel(store.Unwatched(lasting), options, tokens)
	client, err := storage.NewGRPCClient(lasting, experimental.WithZonalBucketAPIs(), storage.WithDisabledClientMetrics(),
		option.WithoutAuthentication(), gtransport.WithConnPool(channel))
	if err != nil {
		return nil, fmt.Errorf("connecting to Rapid bucket %s: %w", u.Host, err)
	}
	// The library would repeat a move that had landed, and report that its source is missing. The layer above
	// retries, and reads back first. Redirects are still followed.
	client.SetRetry(storage.WithPolicy(storage.RetryNever), storage.WithBackoff(reconnectBackoff))

	s := &rapidStore{Reconnecter: channel, client: client, bucket: client.Bucket(u.Host), layout: layout}
	s.folders = folders{bucket: u.Host, options: options}
	return s, nil
}

func directPathRequired() (bool, error) {
	switch value := os.Getenv(directPathVariable); strings.ToLower(strings.TrimSpace(value)) {
	case "":
		return false, nil
	case "required":
		return true, nil
	default:
		return false, fmt.Errorf("%s is %q; set it to \"required\", or leave it unset to use direct connectivity "+
			"where there is any", directPathVariable, value)
	}
}

// clientOptions takes the parameters and the credentials that upstream takes for gs://.
func clientOptions(ctx context.Context, query url.Values) (options []option.ClientOption, _ *googleauth.Tokens, _ error) {
	for name := range query {
		switch value := query.Get(name); name {
		case "gcs_api", "access_id", "private_key_path":
			// The first chose this store. The others sign URLs, which it never does.
		case "anonymous":
			if _, err := strconv.ParseBool(value); err != nil && value != "" {
				return nil, nil, fmt.Errorf("the URL's parameter anonymous is %q; use true or false", value)
			}
		case "universe_domain":
			options = append(options, option.WithUniverseDomain(value))
		default:
			return nil, nil, fmt.Errorf("the URL has the unknown parameter %q; a Rapid bucket takes gcs_api, anonymous, "+
				"universe_domain, access_id and private_key_path", name)
		}
	}

	if host := os.Getenv(emulatorVariable); host != "" {
		// The storage client does this for itself, but the folder client does not.
		if _, address, hasScheme := strings.Cut(host, "://"); hasScheme {
			host = address
		}
		return append(options, option.WithEndpoint(host), option.WithoutAuthentication(),
			option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials()))), nil, nil
	}
	if googleauth.Anonymous(query) {
		return append(options, option.WithoutAuthentication()), nil, nil
	}
	found, err := googleauth.Find(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("missing google credentials: %w", err)
	}
	tokens := googleauth.NewTokens()
	return append(options, option.WithCredentials(&google.Credentials{
		ProjectID: found.ProjectID, JSON: found.JSON, UniverseDomainProvider: found.GetUniverseDomain,
		TokenSource: tokenSource(func() (*oauth2.Token, error) { return tokens.Get(ctx) }),
	})), tokens, nil
}

type tokenSource func() (*oauth2.Token, error)

func (get tokenSource) Token() (*oauth2.Token, error) { return get() }
