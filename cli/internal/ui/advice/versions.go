package advice

import (
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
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

// AfterNewKey says what a change of secrets provider leaves. The prune that it names asks before it deletes.
func AfterNewKey(stack keys.Layout) string {
	return fmt.Sprintf("The older versions and backups of %s, and its .bak, stay encrypted with the old key. "+
		"Keep that key to restore them, or remove them with `pulumi state prune --old-keys --stack %s`. "+
		"If it has leaked, change the secrets themselves too.", stack.FullName(), stack.FullName())
}

// NotOverALostStack refuses to create a stack whose checkpoint alone is missing.
func NotOverALostStack(stack keys.Layout) string {
	return fmt.Sprintf("%s has a history and no checkpoint, so a new stack of that name would make its resources again. "+
		"Nothing was created.\nTo start afresh, and leave those resources unmanaged, first run `%s`.\nTo bring it back, run:\n  %s",
		stack.FullName(), remove(stack), Restore(stack))
}

func remove(stack keys.Layout) string {
	return "pulumi stack rm --force --preserve-config --stack " + string(stack.FullName())
}

// OnInvalid is for a state that fails the integrity check.
func OnInvalid(stack keys.Layout) Advice {
	return Advice{
		Condition: Damaged,
		Notes: []string{"It may hold the newest work, so no copy is put back. If a repair cannot mend it, `" +
			Restore(stack) + " --version N` goes back."},
		Next: []string{"pulumi state repair --yes --stack " + string(stack.FullName())},
	}
}

// OnMarked is for a rename or a copy that has not finished. Both commands take over the locks of a try that has died.
func OnMarked(marked *versions.MarkedError) Advice {
	a, stack := Advice{Condition: Interrupted}, marked.Stack
	partial := fmt.Sprintf("`%s --version N` takes one of the versions that have arrived, and `%s` removes what is here.", Restore(stack), remove(stack))
	switch {
	case marked.Abandoned && marked.IsTaken:
		a.Notes = []string{"That stack has gone since, and this is another. Its history may begin with versions of that one."}
		a.Next = []string{Journal(stack, "recover --take-over")}
	case marked.Abandoned:
		a.Notes = []string{"That stack has gone since, and only a part of its history is here. " + partial}
	case marked.IsRename():
		a.Notes = []string{"Run it again, in the project's folder, so that the configuration file follows."}
		a.Next = []string{fmt.Sprintf("pulumi stack rename %s --stack %s", marked.To.FullName(), marked.From.FullName())}
	default:
		a.Notes = []string{"Run it again. Only if the source is lost, " + partial}
		a.Next = []string{fmt.Sprintf("PULUMI_BACKEND_URL=%s pulumi state copy --to %s --yes --take-over --stack %s",
			terminal.ShellWord(marked.Source), terminal.ShellWord(marked.Target), stack.FullName())}
	}
	return a
}

// OnOutdatedRescue is for a rescue file with resources that a newer state lacks.
func OnOutdatedRescue(stack keys.Layout, file string) Advice {
	return Advice{
		Condition: Interrupted,
		Notes:     []string{"They can be recorded as pending creates, with their ids, and then adopted. That changes nothing else."},
		Next:      []string{Journal(stack, recoverFrom(file)+" --as-pending --take-over")},
	}
}
