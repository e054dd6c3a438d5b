package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
)

// Settle gives the commands that leave a state with no pending operation.
//
// It adopts with `pulumi import`. Upstream's `refresh --import-pending-creates` looks made for this, but drops
// the operation and never adds the resource.
func Settle(stack tokens.QName, state *apitype.DeploymentV3) string {
	var imports, replacements strings.Builder
	hasCreates := false
	for _, operation := range state.PendingOperations {
		if operation.Type != apitype.OperationTypeCreating {
			continue
		}
		hasCreates = true
		urn := operation.Resource.URN
		switch {
		case !urn.IsValid() || providers.IsProviderType(operation.Resource.Type):
			// A provider exists only in the state.
		case slices.ContainsFunc(state.Resources, func(r apitype.ResourceV3) bool { return r.URN == urn && !r.Delete }):
			fmt.Fprintf(&replacements, "  %s\n", terminal.Text(urn))
		default:
			fmt.Fprintf(&imports, "  %s\n", importCommand(stack, operation.Resource))
		}
	}

	var out strings.Builder
	if imports.Len() > 0 {
		fmt.Fprintf(&out, "Look for each pending create at its provider. In the project's folder, adopt those that are "+
			"there, with their id for ID:\n%s", imports.String())
	}
	if replacements.Len() > 0 {
		fmt.Fprintf(&out, "These were being replaced, and the state has the old one. If the provider has a new one too, "+
			"delete the new one there:\n%s", replacements.String())
	}
	fmt.Fprintf(&out, "To settle what is still pending, run in the project's folder:\n  pulumi refresh --stack %s", stack)
	if hasCreates {
		out.WriteString(" --clear-pending-creates")
	}
	return out.String() + "\n"
}

// importCommand names the parent and the provider, so that the program finds the resource as it would have made it.
func importCommand(stack tokens.QName, r apitype.ResourceV3) string {
	words := []string{"pulumi", "import", "--stack", string(stack), "--protect=false", "--generate-code=false"}
	if r.Parent.IsValid() && r.Parent.QualifiedType() != resource.RootStackType {
		words = append(words, "--parent", terminal.ShellWord("parent="+r.Parent))
	}
	if provider, err := providers.ParseReference(r.Provider); err == nil && !providers.IsDefaultProvider(provider.URN()) {
		words = append(words, "--provider", terminal.ShellWord("provider="+provider.URN()))
	}
	if strings.HasPrefix(r.URN.Name(), "-") {
		words = append(words, "--")
	}
	return strings.Join(append(words, terminal.ShellWord(r.Type), terminal.ShellWord(r.URN.Name()), "ID"), " ")
}
