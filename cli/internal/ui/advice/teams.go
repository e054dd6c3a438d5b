package advice

import (
	"fmt"
	"slices"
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

// move holds the stack, so that no job changes it meanwhile or makes a twin there later, copies it, and removes it last, with
// its backups kept. Each command runs only if the one before has succeeded.
func move(stack keys.Layout, from, to, reason string, atTarget ...string) string {
	return strings.Join(slices.Concat([]string{
		on(from, fmt.Sprintf("pulumi state lock --stack %s --reason %s", stack.FullName(), terminal.ShellWord(reason))),
		on(from, fmt.Sprintf("pulumi state copy --yes --stack %s --to %s", stack.FullName(), terminal.ShellWord(to))),
	}, atTarget, []string{on(from, remove(stack)+" --yes")}), " && ")
}

// NotATwin refuses to create a stack that has yet to be moved to where its rule says.
func NotATwin(stack keys.Layout, rule, from, to string) string {
	return fmt.Sprintf("%s gives %s a backend that does not have it, and another backend does. A new stack would make its "+
		"resources again, so none was created.\nIf the two are unrelated, run `%s`.\n"+
		"To move it, let its jobs end, give the projects that read it the same rule, and run:\n  %s",
		rule, stack.FullName(), on(to, "pulumi stack init "+string(stack.FullName())), move(stack, from, to, "moved to another backend"))
}

// MayBeATwin is for a new stack whose configuration is older than it.
func MayBeATwin(stack keys.Layout, rule, file string) string {
	return fmt.Sprintf("%s is here already, and %s gives a backend that has no %s. If that rule had another URL, do not deploy: "+
		"bring the stack from there with `pulumi state copy`.", terminal.Text(file), rule, stack.FullName())
}

// RenameAcross gives the commands for a rename between two backends.
func RenameAcross(from, to keys.Layout, source, target string) string {
	return fmt.Sprintf("%s and %s belong in different backends, so nothing was changed. Let the stack's jobs end, and run:\n  %s",
		from.FullName(), to.FullName(), move(from, source, target, "renamed to "+string(to.FullName()),
			on(target, fmt.Sprintf("pulumi stack rename %s --stack %s", to.FullName(), from.FullName()))))
}

// OnOlderCommit refuses a stale deployment.
func OnOlderCommit(stack keys.Layout, own, deployed string, version int) string {
	return fmt.Sprintf("this job has commit %s, and version %d of %s deployed the newer %s. No resource was changed.\n"+
		"To roll back on purpose, set %s=%s.", own, version, stack.FullName(), deployed, settings.OlderCommitsVar, settings.Allow)
}
