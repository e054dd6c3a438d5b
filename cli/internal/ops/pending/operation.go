package pending

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
)

// Operation is a pending operation, as a person needs to see it. It holds no secret.
type Operation struct {
	// Operation is create, update, delete, read or import.
	Operation string       `json:"operation"`
	URN       resource.URN `json:"urn"`
	Type      tokens.Type  `json:"type"`
	ID        resource.ID  `json:"id,omitempty"`
	Provider  string       `json:"provider,omitempty"`
	// Replaces is the id of the resource that a create was to take the place of.
	Replaces resource.ID `json:"replaces,omitempty"`
	// Inputs are the recorded ones, with secrets masked.
	Inputs map[string]any `json:"inputs"`
	// Candidates are a create's likely ids, the likeliest first.
	Candidates []resource.ID `json:"candidates"`

	// Landmarks are the inputs that best identify it, as paths and values.
	Landmarks [][2]string `json:"-"`
}

func nameOf(op pkgresource.Operation) string {
	if isClaimed(op) {
		op.Type = pkgresource.OperationTypeCreating
	}
	return replay.PendingStep(apitype.OperationV2{Type: apitype.OperationType(op.Type)}).Operation
}

// masking reads every secret as the same text, so that a state can be looked at with no key.
type masking struct{}

func (masking) DecryptValue(context.Context, string) (string, error) {
	return strconv.Quote(search.SecretMask), nil
}

func (masking) BatchDecrypt(_ context.Context, ciphertexts []string) ([]string, error) {
	return slices.Repeat([]string{strconv.Quote(search.SecretMask)}, len(ciphertexts)), nil
}

// List describes a deployment's pending operations.
func List(deployment *apitype.DeploymentV3) ([]Operation, error) {
	described := []Operation{}
	if deployment == nil {
		return described, nil
	}
	var operations []pkgresource.Operation
	var resources []*search.State
	types := map[tokens.Type]bool{}
	for _, stored := range deployment.PendingOperations {
		state, err := stack.DeserializeResource(stored.Resource, masking{})
		if err != nil {
			return nil, err
		}
		operations, types[state.Type] = append(operations, pkgresource.NewOperation(state, pkgresource.OperationType(stored.Type))), true
	}
	for _, stored := range deployment.Resources {
		if types[stored.Type] {
			state, err := stack.DeserializeResource(stored, masking{})
			if err != nil {
				return nil, err
			}
			resources = append(resources, state)
		}
	}
	secret := secretInputs(resources, operations)
	for i, op := range operations {
		state := op.Resource
		state.Inputs = search.KeepSecret(state.Inputs, nil, secret[state.Type])
		one := Operation{
			Operation: nameOf(op), URN: state.URN, Type: state.Type, ID: state.ID, Provider: state.Provider,
			Inputs: masked(deployment.PendingOperations[i].Resource.Inputs), Candidates: []resource.ID{}, Landmarks: search.Landmarks(state),
		}
		for key, value := range state.Inputs {
			if value.IsSecret() && !search.IsInternal(key) {
				one.Inputs[string(key)] = search.SecretMask
			}
		}
		switch live := search.Live(state, resources); {
		case one.Operation == "create" && !search.IsOnlyInState(state):
			one.Candidates = search.NewHoldings(resources, func(provider string) bool { return provider == state.Provider }).Candidates(state)
			if live != nil && !search.IsSuperseded(state, resources) {
				one.Replaces = live.ID
			}
		case op.Type == pkgresource.OperationTypeUpdating && live != nil:
			one.ID = live.ID
		}
		described = append(described, one)
	}
	return described, nil
}

// secretInputs lists, for each type, the inputs that are wholly secret in any resource of it, or that hold a secret
// where a pending operation of the same URN has none. An operation may be older than the making of a secret.
func secretInputs(resources []*search.State, operations []pkgresource.Operation) map[tokens.Type][]resource.PropertyKey {
	secret, pending := map[tokens.Type][]resource.PropertyKey{}, map[resource.URN][]*search.State{}
	for _, op := range operations {
		resources, pending[op.Resource.URN] = append(slices.Clip(resources), op.Resource), append(pending[op.Resource.URN], op.Resource)
	}
	for _, state := range resources {
		for key, value := range state.Inputs {
			isNew := value.ContainsSecrets() && slices.ContainsFunc(pending[state.URN], func(op *search.State) bool { return !op.Inputs[key].ContainsSecrets() })
			if (value.IsSecret() || isNew) && !slices.Contains(secret[state.Type], key) {
				secret[state.Type] = append(secret[state.Type], key)
			}
		}
	}
	return secret
}

// masked copies stored inputs, without secrets and a provider's book-keeping.
func masked(inputs map[string]any) map[string]any {
	shown := map[string]any{}
	for key, value := range inputs {
		if !search.IsInternal(resource.PropertyKey(key)) {
			shown[key] = maskedValue(value)
		}
	}
	return shown
}

func maskedValue(value any) any {
	switch value := value.(type) {
	case *apitype.SecretV1:
		return search.SecretMask
	case map[string]any:
		if signature, _ := value[resource.SigKey].(string); signature == resource.SecretSig {
			return search.SecretMask
		}
		return masked(value)
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = maskedValue(item)
		}
		return shown
	default:
		return value
	}
}

// URNs lists those of a deployment's pending operations.
func URNs(deployment *apitype.DeploymentV3) (urns []resource.URN) {
	for _, op := range deployment.PendingOperations {
		urns = append(urns, op.Resource.URN)
	}
	return urns
}

// Clear returns a deployment without the named operations, or without any if none is named, and those it dropped.
func Clear(deployment *apitype.DeploymentV3, names []string) (*apitype.DeploymentV3, []Operation, error) {
	if deployment == nil {
		deployment = &apitype.DeploymentV3{}
	}
	chosen := map[resource.URN]bool{}
	for _, name := range names {
		urn, err := lookUp(URNs(deployment), name, "operation")
		if err != nil {
			return nil, nil, err
		}
		chosen[urn] = true
	}
	operations, err := List(deployment)
	after, cleared := *deployment, []Operation{}
	after.PendingOperations = nil
	for i, op := range operations {
		if len(names) == 0 || chosen[op.URN] {
			cleared = append(cleared, op)
		} else {
			after.PendingOperations = append(after.PendingOperations, deployment.PendingOperations[i])
		}
	}
	return &after, cleared, err
}

func isCalled(urn resource.URN, name string) bool {
	return string(urn) == strings.TrimSpace(name) || string(urn) == name || urn.IsValid() && urn.Name() == name
}

// lookUp takes a URN, or a resource's name if only one of the URNs has it.
func lookUp(urns []resource.URN, name, noun string) (resource.URN, error) {
	var found []string
	for _, urn := range urns {
		if isCalled(urn, name) && !slices.Contains(found, string(urn)) {
			found = append(found, string(urn))
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%q has no pending %s; `pulumi state pending list` shows those that do", name, noun)
	case 1:
		return resource.URN(found[0]), nil
	default:
		return "", fmt.Errorf("%q is the name of several; give one of these URNs:\n  %s", name, strings.Join(found, "\n  "))
	}
}
