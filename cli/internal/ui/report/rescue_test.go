package report

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
)

func TestOnlyWhatTheRunManagedIsReportedMissing(t *testing.T) {
	const prefix = "urn:pulumi:dev::app::a:b:C::"
	kept := apitype.ResourceV3{URN: prefix + "kept", Type: "a:b:C", ID: "1", Custom: true}
	made := apitype.ResourceV3{URN: prefix + "made", Type: "a:b:C", ID: "2", Custom: true}
	read := apitype.ResourceV3{URN: prefix + "read", Type: "a:b:C", ID: "3", Custom: true, External: true}
	rescued := &journal.Rescued{}
	rescued.Deployment = &apitype.DeploymentV3{Resources: []apitype.ResourceV3{kept, made, read}}

	assert.Equal(t, "Only the rescue file has these. Unless they have been deleted since, they exist and are not managed:\n"+
		"  create   done     "+prefix+"made  (id 2)",
		OnlyRescued(rescued, &apitype.DeploymentV3{Resources: []apitype.ResourceV3{kept}}))
}
