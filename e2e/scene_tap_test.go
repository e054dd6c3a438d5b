package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// tap stands before an S3 backend. It records each request, and lets a test answer some in the store's place.
type tap struct {
	mu       sync.Mutex
	rule     tapRule
	requests []tapped
}

// tapRule must answer the request, or pass it to store.
type tapRule func(w http.ResponseWriter, r *http.Request, store http.Handler)

type tapped struct {
	method, path string
	uploaded     int64
}

func newTappedBackend(t *testing.T) (servers.Backend, *tap) {
	t.Helper()
	p := &tap{}
	return newBackend(t, servers.S3, servers.Options{Intercept: p.intercept}), p
}

func stageTapped(t *testing.T, which scene) (*stack, *tap) {
	t.Helper()
	backend, p := newTappedBackend(t)
	return stageOn(t, backend, which), p
}

func (p *tap) intercept(store http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, tapped{r.Method, r.URL.Path, r.ContentLength})
		rule := p.rule
		p.mu.Unlock()
		if rule == nil {
			store.ServeHTTP(w, r)
		} else {
			rule(w, r, store)
		}
	})
}

// set replaces the rule. With nil, the store is healthy.
func (p *tap) set(rule tapRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
}

// refuse answers matching requests with an error.
func (p *tap) refuse(match func(*http.Request) bool, status int, code string) {
	p.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if match(r) {
			servers.WriteS3Error(w, status, code)
		} else {
			store.ServeHTTP(w, r)
		}
	})
}

// before runs act ahead of the first matching request, and closes the channel after it.
func (p *tap) before(match func(*http.Request) bool, act func()) <-chan struct{} {
	done := make(chan struct{})
	once := sync.OnceFunc(func() {
		act()
		close(done)
	})
	p.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if match(r) {
			once()
		}
		store.ServeHTTP(w, r)
	})
	return done
}

// take returns the requests since the last call.
func (p *tap) take() []tapped {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func (p *tap) takeWrites() []tapped {
	return slices.DeleteFunc(p.take(), func(r tapped) bool { return isRead(r.method) })
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func anyRequest(*http.Request) bool { return true }

func anyWrite(r *http.Request) bool { return !isRead(r.Method) }

func writeUnder(prefix string) func(*http.Request) bool {
	return func(r *http.Request) bool { return anyWrite(r) && strings.Contains(r.URL.Path, prefix) }
}

func writeTo(key string) func(*http.Request) bool {
	return func(r *http.Request) bool { return anyWrite(r) && strings.HasSuffix(r.URL.Path, key) }
}

// awaitUnlessEnded polls until the condition holds, and returns false if the process ends first.
func (s *stack) awaitUnlessEnded(process *testbed.Process, condition func() bool) bool {
	for !condition() {
		select {
		case <-process.Done():
			return condition()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

func (s *stack) awaitCondition(process *testbed.Process, condition func() bool) {
	s.t.Helper()
	require.True(s.t, s.awaitUnlessEnded(process, condition), "the command ended too soon:\n%s", process.Output())
}

func (s *stack) awaitOutput(process *testbed.Process, text string) {
	s.t.Helper()
	s.awaitCondition(process, func() bool { return strings.Contains(process.Output(), text) })
}
