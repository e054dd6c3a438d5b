package bridge

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/stretchr/testify/assert"
)

func TestAKeptErrorMasksTheSecretsThatTheRunKnew(t *testing.T) {
	logging.AddGlobalSecretFilter([]string{"hunter2"}, "[secret]")
	var kept failures
	kept.add("", "the password hunter2 is too short")
	assert.Equal(t, "the password [secret] is too short", kept.list[0].Message)
}
