package differential

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// decrypted reads a deployment as upstream would from a checkpoint, with the key that it names, and shows its secrets.
// Ciphertexts cannot be compared, since each has a random nonce.
func decrypted(typed apitype.TypedDeployment) (apitype.TypedDeployment, error) {
	ctx := context.Background()
	data, err := json.Marshal(typed.Deployment)
	if err != nil {
		return typed, err
	}
	var parsed apitype.DeploymentV3
	if err := json.Unmarshal(data, &parsed); err != nil {
		return typed, err
	}
	snapshot, err := stack.DeserializeDeploymentV3(ctx, parsed, keyring{})
	if err == nil {
		typed.Deployment, _, _, err = stack.SerializeDeploymentWithMetadata(ctx, snapshot, true)
	}
	return typed, err
}

// compare holds every difference that is tolerated between upstream's state and ours.
func (p *pair) compare(theirs, ours apitype.TypedDeployment) (err error) {
	if theirs, err = decrypted(theirs); err != nil {
		return err
	}
	if ours, err = decrypted(ours); err != nil {
		return fmt.Errorf("our state cannot be read: %w", err)
	}

	// Replay cannot see whether an encrypted secret still needs byteString, so it keeps the feature once it is there.
	if slices.Contains(ours.Features, "byteString") && !slices.Contains(theirs.Features, "byteString") {
		theirs.Features = slices.Sorted(slices.Values(append(theirs.Features, "byteString")))
		theirs.Version = apitype.DeploymentSchemaVersionLatest
	}
	// Upstream adds this as it saves, after the point where it is read here. Integrity is checked apart.
	theirs.Deployment.Metadata, ours.Deployment.Metadata = apitype.SnapshotMetadataV1{}, apitype.SnapshotMetadataV1{}

	// Upstream takes an operation for finished if an earlier one on the same object was, so it loses a pending delete.
	for step := range p.open {
		if step.New() == nil && p.finished[step.Old()] {
			ours.Deployment.PendingOperations = slices.DeleteFunc(ours.Deployment.PendingOperations,
				func(op apitype.OperationV2) bool {
					return op.Type == apitype.OperationTypeDeleting && op.Resource.URN == step.URN() && op.Resource.ID == step.Old().ID
				})
		}
	}
	for _, deployment := range []*apitype.DeploymentV3{theirs.Deployment, ours.Deployment} {
		// `refresh --run-program` ends by reading what the program no longer has. Upstream then drops what their
		// providers said of their views, and the journal keeps it.
		if p.refreshing {
			deployment.Resources = slices.DeleteFunc(deployment.Resources, func(state apitype.ResourceV3) bool { return state.ViewOf != "" })
		}
		// Both prune an empty list of property dependencies, but at different moments. It means the same as none.
		for _, state := range deployment.Resources {
			maps.DeleteFunc(state.PropertyDependencies, func(_ resource.PropertyKey, urns []resource.URN) bool { return len(urns) == 0 })
		}
		// A view is published in the middle of its owner's step. Upstream's pending operation is the engine's own
		// object, half filled in by then, and the journal's is that object as the step began.
		for i, op := range deployment.PendingOperations {
			if p.inView {
				deployment.PendingOperations[i].Resource = apitype.ResourceV3{URN: op.Resource.URN}
			}
		}
	}
	for i := range min(len(theirs.Deployment.Resources), len(ours.Deployment.Resources)) {
		their, our := &theirs.Deployment.Resources[i], &ours.Deployment.Resources[i]
		// When a view's owner is renamed, replay follows the alias. Upstream leaves the view with a dangling name.
		if their.ViewOf != "" && !has(theirs.Deployment, their.ViewOf) && has(ours.Deployment, our.ViewOf) {
			their.ViewOf = our.ViewOf
		}
		// The program does not wait for views, so the engine may be setting a component's outputs meanwhile.
		if p.inView && their.Type == componentType {
			their.Outputs = our.Outputs
		}
		// In the middle of its step, upstream sees that a view's owner was deleted for a replacement.
		for step := range p.open {
			if p.inView && step.Op() == deploy.OpDeleteReplaced && step.Old().ID == their.ID {
				their.PendingReplacement = our.PendingReplacement
			}
		}
	}
	return identical(theirs, ours)
}

// identical ignores only the time of writing, and the order of pending operations, which has no meaning.
func identical(want, got apitype.TypedDeployment) error {
	var data [2][]byte
	for i, typed := range []apitype.TypedDeployment{want, got} {
		deployment := *typed.Deployment
		if deployment.Metadata.IntegrityErrorMetadata != nil {
			// Of several faults, upstream's check names one at random.
			deployment.Metadata.IntegrityErrorMetadata = &apitype.SnapshotIntegrityErrorMetadataV1{}
		}
		deployment.Manifest.Time = want.Deployment.Manifest.Time
		deployment.PendingOperations = slices.SortedStableFunc(slices.Values(deployment.PendingOperations),
			func(a, b apitype.OperationV2) int {
				return cmp.Or(cmp.Compare(a.Resource.URN, b.Resource.URN), cmp.Compare(a.Type, b.Type),
					cmp.Compare(a.Resource.ID, b.Resource.ID))
			})
		typed.Deployment = &deployment
		var err error
		if data[i], err = json.Marshal(typed); err != nil {
			return err
		}
	}
	if bytes.Equal(data[0], data[1]) {
		return nil
	}
	var values [2]any
	for i := range values {
		if err := json.Unmarshal(data[i], &values[i]); err != nil {
			return err
		}
	}
	// The bytes may differ in the order of a secret's fields alone.
	if diff := gocmp.Diff(values[0], values[1]); diff != "" {
		return fmt.Errorf("the states differ (-want +got):\n%s", diff)
	}
	return nil
}

func has(deployment *apitype.DeploymentV3, urn resource.URN) bool {
	return slices.ContainsFunc(deployment.Resources, func(state apitype.ResourceV3) bool { return state.URN == urn })
}
