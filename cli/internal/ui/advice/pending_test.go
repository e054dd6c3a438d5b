package advice

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
)

func TestOnlyAnIDThatLooksLikeAFlagEndsTheFlags(t *testing.T) {
	for id, want := range map[resource.ID]string{"site": "urn:web site", "--yes": "-- urn:web --yes"} {
		assert.Equal(t, "pulumi state pending delete --stack dev "+want, OnCreate("dev", "urn:web", id, true, false)[0].Command)
	}
}
