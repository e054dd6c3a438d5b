package advice

import (
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
)

// Restore is the command that brings back a stack that is gone. It asks first, and refuses a stack that is there.
func Restore(stack keys.Layout) string {
	return "pulumi state restore --stack " + string(stack.FullName())
}

// AfterRemoval says how to undo `stack rm`.
func AfterRemoval(stack keys.Layout) string {
	return fmt.Sprintf("The stack's backups are kept. To undo the removal, run `%s`.", Restore(stack))
}

// OnlyHistory is for a stack that is not there, and whose history is.
func OnlyHistory(stack keys.Layout) string {
	return fmt.Sprintf("%s has a history and no checkpoint. If it was not removed on purpose, `%s` brings it back.",
		stack.FullName(), Restore(stack))
}

// AfterNewKey says what a change of secrets provider leaves. It prints no prune to paste, since that deletes for good.
func AfterNewKey(stack keys.Layout) string {
	return fmt.Sprintf("The older versions and backups of %s, and its .bak, stay encrypted with the old key. "+
		"Keep that key to restore them. If it has leaked, change the secrets themselves.", stack.FullName())
}
