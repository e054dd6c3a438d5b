package azurestore

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// tidyTimeout bounds the wait for housekeeping, whose failure fails nothing.
const tidyTimeout = 3 * time.Second

// namespace notices, at no cost, that the account has a hierarchical namespace, whose folders outlive their blobs.
type namespace struct{ hierarchical atomic.Bool }

// Do implements policy.Policy. Only such an account tells a blob's type and owner when it is read.
func (n *namespace) Do(request *policy.Request) (*http.Response, error) {
	response, err := request.Next()
	if err == nil && (response.Header.Get("X-Ms-Resource-Type") != "" || response.Header.Get("X-Ms-Owner") != "") {
		n.hierarchical.Store(true)
	}
	return response, err
}

// pruneFolders relies on the service, which deletes a folder as a blob only if it is empty.
func (s *Store) pruneFolders(ctx context.Context, deleted ...string) {
	if !s.namespace.hierarchical.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	s.layout.Prune(deleted, func(folder string) error {
		_, err := s.blob(folder).Delete(ctx, nil)
		return err
	})
}
