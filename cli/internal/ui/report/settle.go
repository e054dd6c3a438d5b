package report

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

// Unsettled lists a state's pending operations, and says how to settle them.
func Unsettled(stack tokens.QName, state *apitype.DeploymentV3) string {
	return fmt.Sprintf("These had begun, and may or may not have happened:\n%s\n%s\n", Steps(Pending(state)), advice.OnPending(stack))
}
