// Package replay turns a journal's records into a deployment. The replayer is upstream's: this package feeds
// it only what it handles correctly, and mends what it leaves out. A live run and a recovery use the same code.
package replay

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
)

const byteStringFeature = "byteString"

// Replayer holds the state that the records so far describe. It is not safe for concurrent use.
type Replayer struct {
	upstream *backend.JournalReplayer
	// base is what entries' indices point into. A state migration renumbers it, and leaves this nil.
	base *apitype.DeploymentV3
	// producers are the operations that left a resource. Upstream takes any other for the first resource.
	producers map[int64]bool
	// byteString is sticky, since an encrypted secret hides whether it still needs the feature.
	byteString bool
	steps      steps
}

// New starts from a checkpoint's body.
func New(base *checkpoint.Checkpoint) (*Replayer, error) {
	state, err := base.State()
	if err != nil {
		return nil, err
	}
	r := &Replayer{byteString: slices.Contains(base.Features, byteStringFeature)}
	r.rebase(cmp.Or(state.Latest, &apitype.DeploymentV3{}))
	return r, nil
}

// AddStored applies records as the log holds them.
func (r *Replayer) AddStored(stored [][]byte) error {
	records, err := decode(stored)
	if err != nil {
		return err
	}
	for i, record := range records {
		if err := r.Add(record); err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *Replayer) rebase(base *apitype.DeploymentV3) {
	r.upstream, r.base, r.producers = backend.NewJournalReplayer(base), base, map[int64]bool{}
}

func (r *Replayer) baseResource(index *int64) (apitype.ResourceV3, bool) {
	if index == nil || r.base == nil || *index < 0 || *index >= int64(len(r.base.Resources)) {
		return apitype.ResourceV3{}, false
	}
	return r.base.Resources[*index], true
}

// Add applies the next record, in submission order. A record that it refuses changes nothing.
func (r *Replayer) Add(record Record) (err error) {
	defer catch(&err)
	entry, err := r.expand(record)
	if err == nil {
		err = r.checkReferences(entry)
	}
	if err != nil {
		return err
	}
	replaced, _ := r.baseResource(entry.RemoveOld)

	if entry.Kind == apitype.JournalEntryKindRebuiltBaseState {
		// Upstream's replayer would remember the refresh, and go on pruning references to URNs that are only
		// aliases of resources registered later.
		rebuilt, err := r.upstream.GenerateDeployment()
		if err != nil {
			return err
		}
		r.rebase(rebuilt.Deployment)
		return nil
	}
	if err := r.upstream.Add(entry); err != nil {
		return err
	}
	switch {
	case entry.Kind == apitype.JournalEntryKindWrite:
		r.base = entry.NewSnapshot
	case entry.Kind == apitype.JournalEntryKindStateMigration:
		r.base = nil
	case entry.Kind == apitype.JournalEntryKindSuccess && entry.State != nil:
		r.producers[entry.OperationID] = true
	}
	r.byteString = r.byteString || entry.RequiresByteString
	r.steps.observe(entry, record.Shares, replaced)
	return nil
}

func (r *Replayer) checkReferences(entry apitype.JournalEntry) error {
	if entry.Kind == apitype.JournalEntryKindFailure {
		return nil // Its references are never followed.
	}
	for _, operation := range []*int64{entry.RemoveNew, entry.DeleteNew, entry.PendingReplacementNew} {
		if operation != nil && !r.producers[*operation] {
			return fmt.Errorf("it refers to operation %d, which left no resource", *operation)
		}
	}
	for _, index := range []*int64{entry.RemoveOld, entry.DeleteOld, entry.PendingReplacementOld} {
		if _, ok := r.baseResource(index); index != nil && r.base != nil && !ok {
			return fmt.Errorf("it refers to resource %d of %d", *index, len(r.base.Resources))
		}
	}
	return nil
}

// Result is the state at the end of a replay.
type Result struct {
	apitype.TypedDeployment
	// Steps are the changes that the run made or began, in order.
	Steps []Step
	// Integrity is why the deployment is not valid, if it is not. The deployment records it too.
	Integrity error
}

// Finish returns the state. It rewrites aliases in place, so no record may follow.
func (r *Replayer) Finish() (result Result, err error) {
	defer catch(&err)
	result.Steps = r.steps.list
	if result.TypedDeployment, err = r.upstream.GenerateDeployment(); err != nil {
		return Result{}, err
	}
	deployment := result.Deployment

	// Upstream's replayer lists these in the order of a map.
	slices.SortStableFunc(deployment.PendingOperations, func(a, b apitype.OperationV2) int {
		return cmp.Compare(a.Resource.URN, b.Resource.URN)
	})
	maps.DeleteFunc(deployment.Extensions, func(ref apitype.ExtensionRef, _ apitype.Extension) bool {
		return !slices.ContainsFunc(deployment.Resources, func(r apitype.ResourceV3) bool { return r.ExtensionRef == ref })
	})
	if r.byteString && len(deployment.Resources)+len(deployment.PendingOperations) > 0 {
		result.Features = slices.Compact(slices.Sorted(slices.Values(append(result.Features, byteStringFeature))))
		result.Version = apitype.DeploymentSchemaVersionLatest
	}

	deployment.Metadata.IntegrityErrorMetadata = nil
	if result.Integrity = snapshot.VerifyIntegrity(deployment); result.Integrity != nil {
		deployment.Metadata.IntegrityErrorMetadata = &apitype.SnapshotIntegrityErrorMetadataV1{
			Version: strconv.Itoa(result.Version),
			Command: strings.Join(os.Args, " "),
			Error:   result.Integrity.Error(),
			EnvVars: env.ConfiguredVariables(),
		}
	}
	return result, nil
}

// catch turns a failed assertion of upstream's into an error, since records come from storage.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it cannot be replayed: %v", cause)
	}
}
