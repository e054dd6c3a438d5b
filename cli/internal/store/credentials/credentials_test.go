package credentials

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// issuer's providers give "load.fetch", valid for an hour.
type issuer struct {
	delay          time.Duration
	unloadable     atomic.Bool
	loads, fetches atomic.Int32
}

func (i *issuer) source() *Source[string] {
	return NewSource("test", nil, func(context.Context) (Provider[string], error) {
		if i.unloadable.Load() {
			return nil, errors.New("the file is half written")
		}
		load := i.loads.Add(1)
		return func(context.Context) (string, time.Time, error) {
			time.Sleep(i.delay)
			return fmt.Sprintf("%d.%d", load, i.fetches.Add(1)), time.Now().Add(time.Hour), nil
		}, nil
	})
}

func get(t *testing.T, s *Source[string]) string {
	value, err := s.Get(t.Context())
	assert.NoError(t, err)
	return value
}

type authenticated struct {
	store.Store
	source *Source[string]
}

func (a authenticated) Put(ctx context.Context, key string, data []byte) error {
	if _, err := a.source.Get(ctx); err != nil {
		return err
	}
	return a.Store.Put(ctx, key, data)
}

func TestRequestsShareASlowFetchOutsideTheirDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &issuer{delay: 25 * time.Second}
		s := reliable.Wrap(authenticated{memstore.New(), slow.source()}, reliable.Options{MaxAttempts: 1})
		var puts sync.WaitGroup
		for range 8 {
			puts.Go(func() { assert.NoError(t, s.Put(t.Context(), "key", nil)) })
		}
		puts.Wait()
		assert.EqualValues(t, 1, slow.fetches.Load())
	})
}

func TestRenewals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var i issuer
		s := i.source()
		assert.Equal(t, "1.1", get(t, s))
		assert.Equal(t, "1.1", get(t, s))
		time.Sleep(time.Hour)
		assert.Equal(t, "1.2", get(t, s), "expiry asks the same provider")
		s.Reauthenticate()
		assert.Equal(t, "2.3", get(t, s))

		i.unloadable.Store(true)
		s.Reauthenticate()
		assert.Equal(t, "2.3", get(t, s), "the old credentials stay")
		s.Reauthenticate()
		time.Sleep(time.Hour)
		assert.Equal(t, "2.4", get(t, s), "and so does their provider")
	})
}

func TestASlowRenewalHoldsNobodyUpForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := (&issuer{delay: 25 * time.Second}).source()
		get(t, s)
		s.Reauthenticate()
		assert.Equal(t, "1.1", get(t, s))
		time.Sleep(25 * time.Second)
		assert.Equal(t, "2.2", get(t, s))
	})
}

func TestAWaitEndsWithItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := (&issuer{delay: time.Minute}).source()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := s.Get(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "1.1", get(t, s))
	})
}

func TestOnlyARefusalIsDenied(t *testing.T) {
	const noRole = "no EC2 IMDS role found, request send failed, dial tcp: i/o timeout"
	for text, denied := range map[string]bool{
		"the SSO session has expired or is invalid":                             true,
		"operation error STS: AssumeRole, https response error StatusCode: 403": true,
		"oauth2: cannot fetch token: 400 Bad Request":                           true,
		"AzureCLICredential: Please run 'az login' to set up an account":        true,
		noRole: true,
		"operation error STS: AssumeRole, https response error StatusCode: 503":       false,
		"StatusCode: 400, api error Throttling: Rate exceeded":                        false,
		"oauth2: cannot fetch token: 503 Service Unavailable":                         false,
		"oauth2/google: status code 429: slow down":                                   false,
		"oauth2: cannot fetch token: Post \"https://issuer/token\": EOF":              false,
		"ClientSecretCredential authentication failed.\nRESPONSE 500: Internal Error": false,
	} {
		err := explain("test", errors.New(text), false)
		assert.Equal(t, denied, errors.Is(err, store.ErrDenied), text)
		assert.ErrorContains(t, err, "could not get test credentials")
	}
	assert.NotErrorIs(t, explain("test", errors.New(noRole), true), store.ErrDenied)
}
