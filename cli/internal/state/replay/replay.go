// Package replay turns a journal's records into a deployment. The replayer is upstream's: this package feeds
// it only what it handles correctly, and mends what it leaves out. A live run and a recovery use the same code.
package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

const (
	byteStringFeature = "byteString"
	snippetsFeature   = "snippets-prototype"
)

// kinds are the kinds of entry that this package was written for. Any other is refused even if upstream's replayer
// knows it, since it may hold states or renumber the base. A test fails on a kind that upstream adds.
var kinds = []apitype.JournalEntryKind{
	apitype.JournalEntryKindBegin, apitype.JournalEntryKindSuccess, apitype.JournalEntryKindFailure,
	apitype.JournalEntryKindRefreshSuccess, apitype.JournalEntryKindOutputs, apitype.JournalEntryKindWrite,
	apitype.JournalEntryKindSecretsManager, apitype.JournalEntryKindRebuiltBaseState,
	apitype.JournalEntryKindExtensionParameterize, apitype.JournalEntryKindSnippets,
	apitype.JournalEntryKindStateMigration,
}

// Knows reports whether entries of a kind can be replayed.
func Knows(kind apitype.JournalEntryKind) bool { return slices.Contains(kinds, kind) }

// Replayer holds the state that the records so far describe. It is not safe for concurrent use.
type Replayer struct {
	upstream *backend.JournalReplayer
	// base is what entries' indices point into. A state migration renumbers it, and leaves this nil.
	base *apitype.DeploymentV3
	// producers are the operations that left a resource. Upstream takes any other for the first resource.
	producers map[int64]bool
	// byteString stays set once any entry has needed that feature, since an encrypted secret hides whether it still
	// does.
	byteString bool
	// setSnippets says that the run has chosen the snippets, so that a new base does not bring the old ones back.
	setSnippets bool
	// refreshed says that a refresh has changed the resources since the base.
	refreshed bool
	// resuming maps an operation to the number of the pending create that it resumes. Its success settles that one.
	resuming map[int64]int
	settled  map[int]bool
	steps    Tracker
	stash    stash
}

// New starts from a checkpoint's body.
func New(base *checkpoint.Checkpoint) (*Replayer, error) {
	state, err := base.State()
	if err != nil {
		return nil, err
	}
	return FromParsed(base, state), nil
}

// FromParsed is New for a body that is already parsed. It shares the properties, and changes nothing in state.
func FromParsed(base *checkpoint.Checkpoint, state *apitype.CheckpointV3) *Replayer {
	r := &Replayer{byteString: slices.Contains(base.Features, byteStringFeature), resuming: map[int64]int{}, settled: map[int]bool{}}
	r.rebase(cmp.Or(state.Latest, &apitype.DeploymentV3{}))
	return r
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
	base = detachDeployment(base, r.stash.hide)
	r.upstream, r.base, r.producers = backend.NewJournalReplayer(base), base, map[int64]bool{}
	r.refreshed = false
}

func (r *Replayer) baseResource(index *int64) (apitype.ResourceV3, bool) {
	if index == nil || r.base == nil || *index < 0 || *index >= int64(len(r.base.Resources)) {
		return apitype.ResourceV3{}, false
	}
	return restoreReplaceWith(r.stash.unhide(r.base.Resources[*index])), true
}

// NumbersLike reports whether an index means the same resource here as in the engine's base.
func (r *Replayer) NumbersLike(base *deploy.Snapshot) bool {
	return r.base != nil && slices.EqualFunc(r.base.Resources, base.Resources,
		func(a apitype.ResourceV3, b *pkgresource.State) bool {
			return a.URN == b.URN && a.ID == b.ID && a.Delete == b.Delete
		})
}

// Add applies the next record, in submission order. A record that it refuses changes nothing.
func (r *Replayer) Add(record Record) (err error) {
	defer catch(&err)
	if !Knows(record.Kind) {
		return fmt.Errorf("its kind, %d, is not one that this version knows", record.Kind)
	}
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
		return r.rebuild()
	}
	if entry.Kind == apitype.JournalEntryKindWrite && r.setSnippets && r.base != nil {
		entry.NewSnapshot.Snippets = r.base.Snippets
	}
	if entry.Kind == apitype.JournalEntryKindStateMigration {
		err = r.stash.withAliases(func() error { return r.upstream.Add(entry) })
	} else {
		err = r.upstream.Add(entry)
	}
	if err != nil {
		return err
	}
	switch {
	case entry.Kind == apitype.JournalEntryKindSnippets:
		r.setSnippets = true
	case entry.Kind == apitype.JournalEntryKindWrite:
		r.base = entry.NewSnapshot
	case entry.Kind == apitype.JournalEntryKindStateMigration:
		r.base = nil
	case entry.Kind == apitype.JournalEntryKindSuccess && entry.State != nil:
		r.producers[entry.OperationID] = true
		if number := r.resuming[entry.OperationID]; number != 0 {
			r.settled[number] = true
		}
	case entry.Kind == apitype.JournalEntryKindBegin && entry.Operation != nil:
		if number := intent.OfStored(*entry.Operation).Resumes; number != 0 {
			r.resuming[entry.OperationID] = number
		}
	}
	r.refreshed = r.refreshed || entry.IsRefresh && entry.Kind != apitype.JournalEntryKindFailure
	r.byteString = r.byteString || entry.RequiresByteString
	r.steps.observe(Record{entry, record.Shares, record.At}, replaced)
	return nil
}

// rebuild makes the state so far the base. One that does not normalize keeps its aliases, as the engine's base does,
// and is dealt with at the end.
func (r *Replayer) rebuild() error {
	base, err := r.generate()
	if err != nil {
		return err
	}
	if normal, err := r.stash.normalize(base); err == nil {
		base = normal
	}
	r.rebase(base)
	return nil
}

// generate returns the state so far, not normalized. It changes nothing, and shares its lists with the replayer.
func (r *Replayer) generate() (*apitype.DeploymentV3, error) {
	typed, err := r.upstream.GenerateDeployment()
	if err != nil {
		return nil, err
	}
	for i, state := range typed.Deployment.Resources {
		typed.Deployment.Resources[i] = r.stash.unhide(state)
	}
	return typed.Deployment, nil
}

func (r *Replayer) checkReferences(entry apitype.JournalEntry) error {
	if entry.Kind == apitype.JournalEntryKindFailure {
		return nil // Its references are never followed.
	}
	if entry.Kind == apitype.JournalEntryKindWrite && entry.NewSnapshot == nil {
		return errors.New("it replaces the state with nothing")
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
	// Integrity is why the records gave no valid state, if they did not. The deployment records it too. It has been
	// mended where that loses nothing, so it may now verify.
	Integrity error
}

// Finish returns the state, after the last record. A state that does not normalize or verify is returned too, with
// [Result.Integrity] set.
func (r *Replayer) Finish() (Result, error) { return r.result(len(r.stash.states) > 0) }

// Peek returns the state that the records so far describe. More may follow: it has no effect on them, nor they on it.
func (r *Replayer) Peek() (Result, error) { return r.result(true) }

// result builds the state. Normalizing copies it, and may be skipped at the end of a run that had no alias.
func (r *Replayer) result(normalize bool) (result Result, err error) {
	defer catch(&err)
	deployment, err := r.generate()
	if err != nil {
		return Result{}, err
	}
	if normalize {
		deployment, result.Integrity = r.stash.normalize(deployment)
	}
	if result.Integrity == nil {
		result.Integrity = r.complete(deployment)
	}
	if result.Integrity != nil {
		if deployment, err = r.generate(); err != nil {
			return Result{}, err
		}
		deployment = r.mend(deployment)
		if left := r.complete(deployment); left != nil && left.Error() != result.Integrity.Error() {
			result.Integrity = errors.Join(result.Integrity, left)
		}
	}

	result.Deployment, result.Steps = deployment, r.steps.withChain(deployment)
	result.Version = apitype.DeploymentSchemaVersionCurrent
	if result.Features = r.features(deployment); len(result.Features) > 0 {
		result.Version = apitype.DeploymentSchemaVersionLatest
	}
	deployment.Metadata.IntegrityErrorMetadata = nil
	if result.Integrity != nil {
		deployment.Metadata.IntegrityErrorMetadata = &apitype.SnapshotIntegrityErrorMetadataV1{
			Version: strconv.Itoa(result.Version),
			Command: strings.Join(os.Args, " "),
			Error:   result.Integrity.Error(),
			EnvVars: env.ConfiguredVariables(),
		}
	}
	return result, nil
}

// complete does to a normalized deployment what upstream's replayer leaves out, and verifies it.
func (r *Replayer) complete(deployment *apitype.DeploymentV3) error {
	if len(r.resuming) > 0 {
		deployment.PendingOperations = intent.Unsettled(deployment.PendingOperations, r.settled)
	}
	// Upstream's replayer lists these in the order of a map.
	slices.SortStableFunc(deployment.PendingOperations, func(a, b apitype.OperationV2) int {
		return cmp.Compare(a.Resource.URN, b.Resource.URN)
	})
	if r.refreshed {
		pruneLaterParents(deployment.Resources)
	}
	extensions := map[apitype.ExtensionRef]bool{}
	for i, state := range deployment.Resources {
		deployment.Resources[i] = restoreReplaceWith(state)
		extensions[state.ExtensionRef] = true
	}
	maps.DeleteFunc(deployment.Extensions, func(ref apitype.ExtensionRef, _ apitype.Extension) bool { return !extensions[ref] })
	return attempt(func() error { return snapshot.VerifyIntegrity(deployment) })
}

// pruneLaterParents does as upstream's snapshot manager when a refreshed resource moves behind its child, as a
// view's owner does. Upstream's replayer prunes only a parent that is gone, and leaves the state invalid.
func pruneLaterParents(resources []apitype.ResourceV3) {
	earlier := make(map[resource.URN]bool, len(resources))
	for i, state := range resources {
		if !earlier[state.Parent] {
			resources[i].Parent = ""
		}
		earlier[state.URN] = true
	}
}

// features are those that upstream's snapshot manager would require of a reader.
func (r *Replayer) features(deployment *apitype.DeploymentV3) []string {
	features := map[string]bool{}
	for _, state := range deployment.Resources {
		stack.ApplyFeatures(state, r.byteString, features)
	}
	if r.byteString && len(deployment.PendingOperations) > 0 {
		features[byteStringFeature] = true
	}
	if len(deployment.Snippets) > 0 {
		features[snippetsFeature] = true
	}
	return slices.Sorted(maps.Keys(features))
}

// attempt calls a function of upstream's that asserts things of a state.
func attempt(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return call()
}

// catch turns a failed assertion of upstream's into an error, since records come from storage.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it cannot be replayed: %v", cause)
	}
}
