package pending

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	roleType  = "aws:iam/role:Role"
	urnPrefix = "urn:pulumi:dev::p::" + roleType + "::"
)

type values = map[string]any

func role(name string, id resource.ID, inputs values) apitype.ResourceV3 {
	return apitype.ResourceV3{URN: resource.URN(urnPrefix + name), Type: roleType, Custom: true, ID: id, Provider: "p::1", Inputs: inputs}
}

func creating(states ...apitype.ResourceV3) (operations []apitype.OperationV2) {
	for _, state := range states {
		operations = append(operations, apitype.OperationV2{Type: apitype.OperationTypeCreating, Resource: state})
	}
	return operations
}

func TestOnlyWhatCouldBeAnIDIsOffered(t *testing.T) {
	inputs := func(name string) values {
		return values{"name": name, "path": "/", "rolePolicy": `{"Version": "2012"}`, "tags": values{"Name": "web"}}
	}
	for want, siblings := range map[string][]apitype.ResourceV3{
		`["web-0a1b2c3"]`:          nil,
		`["arn:role/web-0a1b2c3"]`: {role("db", "arn:role/db-1f1f1f1", inputs("db-1f1f1f1"))},
		`[]`:                       {role("db", "AROA123", inputs("db-1f1f1f1"))},
	} {
		operations, err := List(&apitype.DeploymentV3{Resources: siblings, PendingOperations: creating(role("web", "", inputs("web-0a1b2c3")))})
		require.NoError(t, err)
		got, err := json.Marshal(operations[0].Candidates)
		require.NoError(t, err)
		assert.JSONEq(t, want, string(got))
	}
}

func TestAValueThatHasSinceBecomeASecretIsMasked(t *testing.T) {
	secret := values{resource.SigKey: resource.SecretSig, "ciphertext": "sealed"}
	operations, err := List(&apitype.DeploymentV3{
		Resources:         []apitype.ResourceV3{role("web", "web", values{"name": secret, "env": values{"token": secret}})},
		PendingOperations: creating(role("web", "", values{"name": "hunter1", "env": values{"token": "hunter2"}, "size": "large"})),
	})
	require.NoError(t, err)
	assert.Equal(t, values{"name": "[secret]", "env": "[secret]", "size": "large"}, operations[0].Inputs)
	assert.Equal(t, [][2]string{{"size", "large"}}, operations[0].Landmarks)
	assert.Empty(t, operations[0].Candidates)
}

func TestClear(t *testing.T) {
	other := role("b", "", nil)
	other.URN = "urn:pulumi:dev::p::aws:iam/user:User::b"
	state := &apitype.DeploymentV3{PendingOperations: creating(role("a", "", nil), role("b", "", nil), other)}
	after, cleared, err := Clear(state, []string{"a", urnPrefix + "b"})
	require.NoError(t, err)
	assert.Len(t, cleared, 2)
	assert.Equal(t, state.PendingOperations[2:], after.PendingOperations)
	_, _, err = Clear(state, []string{"b"})
	assert.ErrorContains(t, err, "is the name of several")
}
