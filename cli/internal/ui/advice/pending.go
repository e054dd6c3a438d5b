package advice

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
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
		Notes: []string{"Creating again what a pending create has made can leave two. `resolve` looks for each operation's " +
			"resource at its provider. Run it in the project's folder, with the credentials that an update has."},
		Next: []string{PendingCommand(stack, "resolve --yes")},
	}
}

// OnUnresolved advises on pending creates that looking did not settle. Only a person can, so what it gives to run
// changes nothing.
func OnUnresolved(stack tokens.QName, hasMatches bool) Advice {
	a := Advice{Condition: Clean, Next: []string{PendingCommand(stack, "list")}}
	if hasMatches {
		a.Notes = []string{"If the matches are this stack's own, `" + PendingCommand(stack, "resolve --adopt-matches") + "` adopts them."}
	}
	a.Notes = append(a.Notes, "Look for each at its provider. `"+PendingCommand(stack, "adopt URN ID")+"` adopts one that is there, and `"+
		PendingCommand(stack, "clear URN")+"` forgets one that is not. `list` shows what to look for.")
	return a
}
