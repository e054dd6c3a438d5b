package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/ui"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Unsettled lists a state's pending operations, and says how to settle them.
func Unsettled(stack tokens.QName, state *apitype.DeploymentV3) string {
	return fmt.Sprintf("These had begun, and may or may not have happened:\n%s\n%s\n", Steps(Pending(state)), advice.OnPending(stack))
}

func countCreates(open []search.Open) string {
	return Count(len(open), "pending create", "pending creates")
}

func foundID(open search.Open) resource.ID {
	if open.Found == nil {
		return ""
	}
	return open.Found.ID
}

// clues says what is known of a create, and what to look for.
func clues(open search.Open) string {
	const maxLines = 3
	var out strings.Builder
	fmt.Fprintf(&out, "  %s\n", terminal.Text(open.Create.URN))
	for _, line := range open.Evidence[max(0, len(open.Evidence)-maxLines):] {
		fmt.Fprintf(&out, "    %s\n", shown(line))
	}
	var marks []string
	for _, landmark := range search.Landmarks(open.Create) {
		marks = append(marks, shown(landmark[0])+" "+shown(landmark[1]))
	}
	if open.Found == nil && len(marks) > 0 {
		fmt.Fprintf(&out, "    Look for one with %s.\n", strings.Join(marks[:min(len(marks), maxLines)], ", "))
	}
	return out.String()
}

func choices(stack tokens.QName, open search.Open, isWanted bool) string {
	var words []string
	for _, word := range open.Command {
		words = append(words, terminal.ShellWord(word))
	}
	if len(words) > 0 {
		return fmt.Sprintf("    With the provider's cluster as the current context, and then this command again:\n      %s\n", strings.Join(words, " "))
	}
	if open.Verdict == search.Unknown && len(open.Evidence) == 0 && !isWanted {
		return fmt.Sprintf("    To look for it:\n      %s\n", advice.PendingCommand(stack, "resolve --dry-run"))
	}
	var out strings.Builder
	if open.IsBlind {
		out.WriteString("    First check this job's credentials, and run it again. Only if they are right, look for it:\n")
	}
	for _, choice := range advice.OnCreate(stack, open.Create.URN, foundID(open), open.IsOurs(), isWanted) {
		fmt.Fprintf(&out, "    %s:\n      %s\n", choice.Condition, choice.Command)
	}
	return out.String()
}

func openCreates(stack tokens.QName, open []search.Open, isWanted bool) string {
	var out strings.Builder
	for _, one := range open {
		out.WriteString(clues(one) + choices(stack, one, isWanted))
	}
	return out.String()
}

// Stopped says why an update stops, or would.
func Stopped(stack tokens.QName, stops []search.Open) string {
	return fmt.Sprintf("%s has %s that only a person can settle. Creating again what is already there could leave two.\n%s",
		stack, countCreates(stops), openCreates(stack, stops, true))
}

// Blind explains a destroy that has not begun, because it may have another account's credentials.
func Blind(stack tokens.QName, open []search.Open) string {
	return fmt.Sprintf("No resource was changed. %s has %s.\n%s", stack, countCreates(open), openCreates(stack, open, false))
}

// Unusable says that an update has recorded resources which the next must replace.
func Unusable(urns []resource.URN) string {
	return "An interrupted run made these, and they are now in the state, but cannot be used as they are:\n" + urnLines(urns) +
		"The next update replaces them, as its preview will show. Run the same command again.\n"
}

// Unseen explains a run that has stopped because it may have another account's credentials.
func Unseen(urns []resource.URN) string {
	return "An interrupted run was changing these, and their provider finds neither them nor the stack's other resources:\n" + urnLines(urns) +
		"Check this job's credentials. If the resources really are gone, refresh the stack first.\n"
}

func urnLines(urns []resource.URN) string {
	var out strings.Builder
	for _, urn := range urns {
		fmt.Fprintf(&out, "  %s\n", terminal.Text(urn))
	}
	return out.String()
}

// Leftovers names what interrupted runs may have made that the program no longer asks for.
func Leftovers(stack tokens.QName, leftovers []search.Open) string {
	return fmt.Sprintf("%s keeps %s that the program has gone on without. What an interrupted run made is never deleted unasked.\n%s",
		stack, countCreates(leftovers), openCreates(stack, leftovers, false))
}

// Kept says why a destroy leaves a stack's providers.
func Kept(stack tokens.QName, open []search.Open) string {
	return fmt.Sprintf("%s has %s that may have left a resource behind, so the destroy keeps the stack, and the providers and resources "+
		"that those need. Settle each, and destroy again.\n%s", stack, countCreates(open), openCreates(stack, open, false))
}

// Unresolved gives the choices for the creates that `resolve` has left.
func Unresolved(stack tokens.QName, findings []pending.Finding) string {
	var out strings.Builder
	for _, f := range findings {
		for _, open := range pending.LeftOpen([]pending.Finding{f}) {
			ways := choices(stack, open, !f.IsLeftover)
			open.Evidence = nil // It has been shown.
			out.WriteString(clues(open) + ways)
		}
	}
	if slices.ContainsFunc(findings, func(f pending.Finding) bool { return f.IsLeftCreate() && f.Verdict == search.Match && !f.IsLeftover }) {
		fmt.Fprintf(&out, "If all the matches are this stack's own, `%s` adopts them.\n", advice.PendingCommand(stack, "resolve --adopt-matches"))
	}
	return out.String()
}

// AskAbout asks on the terminal whether a pending create made a resource. It returns that resource's id, or none if
// there is no such resource, and false if the person would rather stop.
func AskAbout(open search.Open, color colors.Colorization) (_ resource.ID, isAnswered bool) {
	const stop, give = "stop, and change nothing", "it is there: give its id"
	there, absent := give, "it is not there: create it"
	if open.Found != nil {
		there = fmt.Sprintf("take %s: it is this stack's own, and a later destroy deletes it", terminal.Text(open.Found.ID))
		absent = "that is another's: create this one"
	}
	fmt.Print(clues(open))
	question := fmt.Sprintf("Did the interrupted run make %s?", terminal.Text(open.Create.URN.Name()))
	switch ui.PromptUser(question, []string{stop, there, absent}, stop, color) {
	case give:
		id, _ := cmdutil.ReadConsole("Its id") // With none, the answer is to stop.
		return resource.ID(strings.TrimSpace(id)), strings.TrimSpace(id) != ""
	case there:
		return open.Found.ID, true
	case absent:
		return "", true
	default:
		return "", false
	}
}
