package verify

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
)

func TestOnlyWhatACloudHoldsCanBeShared(t *testing.T) {
	state := &apitype.DeploymentV3{Resources: []apitype.ResourceV3{
		{Custom: true, Type: "random:index/randomPassword:RandomPassword", ID: "none"},
		{Custom: true, Type: "aws:s3/bucket:Bucket", ID: "logs"},
	}}
	shared := FindShared([]*Report{{Stack: "dev", managed: owners.Claims(state)}, {Stack: "prod", managed: owners.Claims(state)}})
	require.Len(t, shared, 1)
	assert.EqualValues(t, "logs", shared[0].ID)
}
