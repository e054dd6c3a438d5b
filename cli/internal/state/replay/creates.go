package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// KeepCreates returns a state with a pending create for each create that some records of a set-aside log tell of, done
// or only begun. It returns nil if they tell of none that the state lacks.
func KeepCreates(base *checkpoint.Checkpoint, stored [][]byte) (*apitype.TypedDeployment, error) {
	state, err := base.State()
	if err != nil {
		return nil, err
	}
	deployment := *cmp.Or(state.Latest, &apitype.DeploymentV3{})
	creates, key := map[int64]apitype.ResourceV3{}, deployment.SecretsProviders
	for _, data := range stored {
		var record Record
		if json.Unmarshal(data, &record) != nil {
			continue
		}
		create, hasBegun := creates[record.OperationID]
		switch {
		case record.SecretsProvider != nil:
			key = record.SecretsProvider
		case record.NewSnapshot != nil:
			key = record.NewSnapshot.SecretsProviders
		case record.Operation != nil && record.Operation.Type == apitype.OperationTypeCreating:
			creates[record.OperationID] = record.Operation.Resource
		case record.Kind == apitype.JournalEntryKindFailure:
			delete(creates, record.OperationID)
		case hasBegun && record.State != nil:
			create.ID = record.State.ID
			creates[record.OperationID] = create
		}
	}

	deployment.SecretsProviders = cmp.Or(deployment.SecretsProviders, key)
	isOtherKey := key != nil && !isSameKey(*key, *deployment.SecretsProviders)
	var added []apitype.OperationV2
	for _, id := range slices.Sorted(maps.Keys(creates)) {
		op := apitype.OperationV2{Type: apitype.OperationTypeCreating, Resource: creates[id]}
		if !op.Resource.Custom || providers.IsProviderType(op.Resource.Type) {
			continue
		}
		if isOtherKey { // One secret that cannot be decrypted would keep the whole state from loading.
			maps.DeleteFunc(op.Resource.Inputs, func(_ string, value any) bool { return hasSecret(value) })
			op.Resource.ReplacementTrigger = nil
		}
		if note := intent.OfStored(op); !note.IsZero() { // Both may name what only the run that is set aside had.
			note.Resumes, note.Witnesses = 0, nil
			op.Resource.Outputs = note.IntoStored(op.Resource.Outputs)
		}
		added = append(added, op)
	}
	if len(added) == 0 {
		return nil, nil
	}
	deployment.PendingOperations = slices.Concat(deployment.PendingOperations, added)
	return &apitype.TypedDeployment{Deployment: &deployment, Version: base.Version, Features: base.Features}, nil
}

func isSameKey(a, b apitype.SecretsProvidersV1) bool {
	var compactA, compactB bytes.Buffer
	_, _ = json.Compact(&compactA, a.State), json.Compact(&compactB, b.State) // A provider may have no state.
	return a.Type == b.Type && bytes.Equal(compactA.Bytes(), compactB.Bytes())
}

func hasSecret(value any) bool {
	if _, isSecret := ciphertext(value); isSecret {
		return true
	}
	object, _ := value.(map[string]any)
	list, _ := value.([]any)
	return slices.ContainsFunc(slices.AppendSeq(list, maps.Values(object)), hasSecret)
}
