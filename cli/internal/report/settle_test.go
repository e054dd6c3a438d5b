package report

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
)

func TestSettle(t *testing.T) {
	const prefix = "urn:pulumi:dev::web::"
	const adopt = "  pulumi import --stack s --protect=false --generate-code=false "
	const refresh = "To settle what is still pending, run in the project's folder:\n  pulumi refresh --stack s"
	settle := func(kind apitype.OperationType, urn resource.URN, parent resource.URN, provider string) string {
		return Settle("s", &apitype.DeploymentV3{
			Resources: []apitype.ResourceV3{{URN: prefix + "a:b:C::old"}},
			PendingOperations: []apitype.OperationV2{{
				Type: kind, Resource: apitype.ResourceV3{URN: urn, Type: urn.Type(), Parent: parent, Provider: provider},
			}},
		})
	}
	creating := apitype.OperationTypeCreating

	assert.Equal(t, refresh+"\n", settle(apitype.OperationTypeUpdating, prefix+"a:b:C::old", "", ""))
	assert.Equal(t, refresh+" --clear-pending-creates\n", settle(creating, prefix+"pulumi:providers:a::eu", "", ""))
	assert.Contains(t,
		settle(creating, prefix+"a:b:C::new", prefix+"pulumi:pulumi:Stack::web-dev", prefix+"pulumi:providers:a::default_1::id"),
		adopt+"a:b:C new ID\n")
	assert.Contains(t,
		settle(creating, prefix+"a:b:G$a:b:C::-new", prefix+"a:b:G::group", prefix+"pulumi:providers:a::eu::id"),
		adopt+"--parent 'parent="+prefix+"a:b:G::group' --provider 'provider="+prefix+"pulumi:providers:a::eu' -- a:b:C -new ID\n")

	replacement := settle(creating, prefix+"a:b:C::old", "", "")
	assert.Contains(t, replacement, "delete the new one there:\n  "+prefix+"a:b:C::old\n")
	assert.NotContains(t, replacement, "pulumi import")
}
