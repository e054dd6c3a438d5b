package azurestore

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// classify keeps only a reply's status and code. The SDK's own text is many lines long, and Azure's explanation of
// a refused signature quotes it.
func classify(err error) error {
	reply, answered := errors.AsType[*azcore.ResponseError](err)
	if !answered {
		return err
	}
	kind := store.KindOfStatus(reply.StatusCode)
	switch bloberror.Code(reply.ErrorCode) {
	case bloberror.BlobNotFound:
		kind = store.ErrNotFound
	case bloberror.BlobAlreadyExists:
		kind = store.ErrConflict
	case bloberror.CannotVerifyCopySource:
		if reply.StatusCode == http.StatusNotFound {
			kind = store.ErrNotFound
		}
	case bloberror.BlobArchived, bloberror.BlobBeingRehydrated:
		kind = store.ErrArchived
	case bloberror.LeaseIDMissing, bloberror.BlobImmutableDueToPolicy, bloberror.SnapshotsPresent:
		kind = store.ErrRejected
	}
	return store.Mark(kind, fmt.Errorf("HTTP %d %s from Azure", reply.StatusCode, reply.ErrorCode))
}
