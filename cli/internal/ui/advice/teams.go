package advice

import (
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// ExitOlderCommit is the exit code of an update that would deploy an older commit over a newer one.
const ExitOlderCommit = 25

func on(url, command string) string {
	return "PULUMI_BACKEND_URL=" + terminal.ShellWord(url) + " " + command
}

func copyTo(stack keys.Layout, from, to string) string {
	return on(from, fmt.Sprintf("pulumi state copy --yes --stack %s --to %s", stack.FullName(), terminal.ShellWord(to)))
}

// NotATwin refuses to create a stack that has yet to be moved to where its rule says.
func NotATwin(stack keys.Layout, rule, from, to string) string {
	return fmt.Sprintf("%s gives %s a backend that does not have it, and another backend does. A new stack would make its "+
		"resources again, so none was created.\nIf the two are unrelated, run `%s`.\nTo move it, stop its jobs and run:\n  %s",
		rule, stack.FullName(), on(to, "pulumi stack init "+string(stack.FullName())), copyTo(stack, from, to))
}

// RenameAcross gives the commands for a rename between two backends. Each runs only if the one before has succeeded, and the
// old stack goes last, with its backups kept.
func RenameAcross(from, to keys.Layout, source, target string) string {
	return fmt.Sprintf("%s and %s belong in different backends, so nothing was changed. Stop the stack's jobs, and run:\n  %s",
		from.FullName(), to.FullName(), strings.Join([]string{
			copyTo(from, source, target),
			on(target, fmt.Sprintf("pulumi stack rename %s --stack %s", to.FullName(), from.FullName())),
			on(source, remove(from)),
		}, " && "))
}

// OnOlderCommit refuses a stale deployment.
func OnOlderCommit(stack keys.Layout, own, deployed string, version int) string {
	return fmt.Sprintf("this job has commit %s, and version %d of %s deployed the newer %s. No resource was changed.\n"+
		"To roll back on purpose, set %s=%s.", own, version, stack.FullName(), deployed, settings.OlderCommitsVar, settings.Allow)
}
