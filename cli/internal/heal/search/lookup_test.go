package search

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

func TestANameInALookupsErrorIsNoRefusal(t *testing.T) {
	for _, c := range []struct {
		name, message string
		isNone        bool
	}{
		{"credentials-40f42f4", "reading SSM Parameter (credentials-40f42f4): couldn't find resource", true},
		{"credentials-40f42f4", "reading SSM Parameter (credentials-40f42f4): could not find credentials", false},
		{"denied", "not found: access denied", false},
	} {
		assert.Equal(t, c.isNone, saysNothingMatches(c.message, resource.PropertyMap{"name": resource.NewProperty(c.name)}), c.message)
	}
}
