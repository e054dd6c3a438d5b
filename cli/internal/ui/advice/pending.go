package advice

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// ExitPending is the exit code of a command that stops at, or leaves, pending creates.
const ExitPending = 23

// PendingCommand spells a `state pending` command so that it works in any folder.
func PendingCommand(stack tokens.QName, verb string) string {
	return fmt.Sprintf("pulumi state pending %s --stack %s", verb, stack)
}

// OnPending advises on pending operations that nobody has looked into. The command adopts only what is certainly the
// stack's own, and clears only what is certainly absent.
func OnPending(stack tokens.QName) Advice {
	return Advice{
		Condition: Clean,
		Notes: []string{"The next `pulumi up` resumes what the program still asks for. To settle them with no update, run " +
			"`resolve` in the project's folder, with the credentials that an update has."},
		Next: []string{PendingCommand(stack, "resolve --yes")},
	}
}

// Choice is a command for a person who has found that its condition holds. Each asks before it acts.
type Choice struct{ Condition, Command string }

// OnCreate gives the ways to settle a pending create. id is the resource that may be its own, if one was found, and
// isWanted says that the program asks for it.
func OnCreate(stack tokens.QName, urn resource.URN, id resource.ID, isOwn, isWanted bool) []Choice {
	name, given := terminal.ShellWord(string(urn)), "ID"
	if id != "" {
		given = terminal.ShellWord(string(id))
	}
	arguments := " " + name + " " + given
	if strings.HasPrefix(string(id), "-") { // Otherwise a person may add a flag at the end.
		arguments = " --" + arguments
	}
	withID := func(verb string) string { return PendingCommand(stack, verb) + arguments }
	forget := PendingCommand(stack, "clear") + " " + name
	switch {
	case isWanted && id != "":
		return []Choice{{"If that is this stack's own", withID("adopt")}, {"If it is not", forget}}
	case isWanted:
		return []Choice{{"If it is there, with its id for ID", withID("adopt")}, {"If it is not", forget}}
	case isOwn:
		return []Choice{{"To delete it", withID("delete")}, {"To keep it, unmanaged", forget}}
	case id != "":
		return []Choice{{"If that is this stack's own, to delete it", withID("delete")}, {"If it is not", forget}}
	default:
		return []Choice{{"If it is there, with its id for ID, to delete it", withID("delete")}, {"If it is not", forget}}
	}
}
