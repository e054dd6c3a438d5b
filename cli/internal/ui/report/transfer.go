package report

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Exported says what an export holds of an unfinished update.
func Exported(stack tokens.QName, r *journal.Recovery) string {
	return fmt.Sprintf("%s has an unfinished %s. The export is what a recovery would give now: %s.", stack, Run(r.Guard), Summary(r))
}

// ImportLacks refuses a file that would leave resources of an unfinished update with no record.
func ImportLacks(stack tokens.QName, r *journal.Recovery, lacking []apitype.ResourceV3) string {
	var out strings.Builder
	fmt.Fprintf(&out, "the file lacks %s that the unfinished %s has made:\n", Count(len(lacking), "resource", "resources"), Run(r.Guard))
	for _, resource := range lacking {
		fmt.Fprintf(&out, "  %s  (id %s)\n", terminal.Text(resource.URN), terminal.Text(resource.ID))
	}
	fmt.Fprintf(&out, "The file was not imported. `pulumi stack export --stack %s` gives a state that has them, to edit and import. "+
		"With --force, the import goes ahead, and nothing manages them", stack)
	return out.String()
}
