// Package command says what each of the CLI's commands means to do with state. A test holds the table against the
// real command tree.
package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Traits are what the running command does. The zero value is safe for any command: it reads the last clean
// checkpoint, and then cannot overwrite anything newer.
type Traits struct {
	// OnlyLooks: its store refuses every write.
	OnlyLooks bool
	// Prunes: it deletes without a lock, and has no use for a backend that is not there.
	Prunes bool
	// ExportsToLook: its export is only looked at, so the last clean state will do.
	ExportsToLook bool
	// FetchesConfig: it overwrites the stack's configuration file with what the newest version has.
	FetchesConfig bool
	// ShowsState: it prints the last clean state as if that were the present one.
	ShowsState bool
	// Previews: it will load the whole state of the stack that it names first, and takes no lock.
	Previews bool
	// Locks: it takes a stack's lock.
	Locks bool
	// ReadsFirst: it reads the state before it locks, so an unfinished update must be recovered ahead of that.
	ReadsFirst bool
	// Edits: it loads the whole state once without the lock, and once with it.
	Edits bool
	// Creates: it makes the stack if that is not there.
	Creates bool
	// RewritesConfig: it changes local files before it locks, so it must hold the lock from the start.
	RewritesConfig bool
	// TwoStacks: it writes two stacks, one after the other.
	TwoStacks bool
	// FindsLostStack: it is meant for a stack that has lost its checkpoint, too.
	FindsLostStack bool
	// Removes: it also clears away a history with no checkpoint, and what an unfinished rename or copy has brought.
	Removes bool
	// Restores: with a version, it also takes what an unfinished copy or an abandoned rename has brought.
	Restores bool
	// SettlesFirst: it deals with pending creates before it runs, unless the setting says to continue.
	SettlesFirst bool
	// Cancels: it deletes the stack's locks.
	Cancels bool
	// NamesConsumers: it can break the stacks that refer to its own.
	NamesConsumers bool
	// Gates: its preview decides whether or what an update may deploy.
	Gates bool
	// Imports: it replaces the state with a file, which may hold what an unfinished update has made.
	Imports bool
	// Forced: its import may replace an unfinished update whatever the file holds.
	Forced bool
	// ShowsSecrets: it was asked to.
	ShowsSecrets bool
}

var table = []struct {
	Traits
	commands []string
}{
	{Traits{Locks: true, ReadsFirst: true, SettlesFirst: true}, []string{"up", "destroy"}},
	{Traits{Locks: true, ReadsFirst: true}, []string{"refresh", "import", "do"}},
	{Traits{Locks: true, ReadsFirst: true, Edits: true}, []string{
		"state edit", "state promote", "state protect", "state remove", "state rename", "state repair",
		"state taint", "state unprotect", "state untaint",
	}},
	{Traits{Locks: true, ReadsFirst: true, Edits: true, TwoStacks: true}, []string{"state move"}},
	{Traits{Locks: true, ReadsFirst: true, RewritesConfig: true}, []string{"stack change-secrets-provider"}},
	{Traits{Locks: true}, []string{
		"neo", "neo acp", "neo resume", "new", "project new",
		"stack migrate",
		"state pending adopt", "state pending clear", "state pending delete", "state pending resolve",
	}},
	{Traits{Locks: true, Creates: true}, []string{"stack new", "stack select"}},
	{Traits{Locks: true, FindsLostStack: true}, []string{"state journal discard", "state journal recover", "stack rename"}},
	{Traits{Locks: true, FindsLostStack: true, Removes: true}, []string{"stack remove"}},
	{Traits{Locks: true, ReadsFirst: true, FindsLostStack: true, Restores: true}, []string{"state restore"}},
	{Traits{Locks: true}, []string{"state copy"}},
	{Traits{Locks: true, Edits: true, Imports: true}, []string{"stack import"}},
	{Traits{OnlyLooks: true, FindsLostStack: true}, []string{"state diff", "state log", "state verify"}},
	{Traits{FindsLostStack: true, Cancels: true}, []string{"cancel"}},
	{Traits{FindsLostStack: true}, []string{"state lock", "state unlock"}},
	{Traits{OnlyLooks: true, FindsLostStack: true}, []string{"state journal show", "state journal status"}},
	{Traits{OnlyLooks: true, ExportsToLook: true}, []string{"logs decrypt"}},
	{Traits{OnlyLooks: true, ExportsToLook: true, FetchesConfig: true}, []string{"config refresh"}},
	{Traits{OnlyLooks: true, Previews: true}, []string{"preview"}},
	{Traits{OnlyLooks: true, ShowsState: true}, []string{"stack", "stack get", "stack graph", "stack output", "state get"}},
	{Traits{Prunes: true}, []string{"state prune"}},
	{Traits{OnlyLooks: true}, []string{
		"about", "config", "config get", "console", "do show-resources", "project list", "whoami",
		"stack export", "stack history", "stack list",
		"stack tag get", "stack tag list", "state pending list", "state refs",
		// These open no backend. The doctor's scratch keys go straight to the store.
		"state doctor",
		"state journal",
	}},
}

var breakingConsumers = []string{"destroy", "stack remove", "stack rename", "stack change-secrets-provider"}

var writingVerbs = []string{"create", "upsert", "patch", "delete"}

// Of classifies a command that is about to run.
func Of(cmd *cobra.Command, args []string) Traits {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	isSet := func(flag string) bool { return cmd.Flag(flag) != nil && cmd.Flag(flag).Value.String() == "true" }
	traits, _ := named(name)
	traits.NamesConsumers = slices.Contains(breakingConsumers, name)
	switch {
	// `do` builds its subcommands later, from a provider's schema, so only its arguments tell.
	case name == "do" && !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(writingVerbs, arg) }):
		return Traits{}
	case (traits.Locks || traits.Prunes) && (isSet("preview-only") || isSet("dry-run")), name == "stack select" && !isSet("create"):
		return Traits{OnlyLooks: true, FindsLostStack: traits.FindsLostStack, NamesConsumers: traits.NamesConsumers}
	}
	traits.Gates = name == "preview" && (isSet("expect-no-changes") || cmd.Flag("save-plan") != nil && cmd.Flag("save-plan").Value.String() != "")
	traits.ShowsSecrets = isSet("show-secrets")
	traits.Forced = traits.Imports && isSet("force")
	return traits
}

func named(name string) (Traits, bool) {
	for _, row := range table {
		if slices.Contains(row.commands, name) {
			return row.Traits, true
		}
	}
	return Traits{}, false
}

// AsTyped is a command's name, with no arguments. Of the aliases it keeps those of `remove`, which people know better by them.
func AsTyped(cmd *cobra.Command) string {
	if name := strings.TrimSuffix(cmd.CommandPath(), cmd.Name()); cmd.Name() == "remove" && cmd.CalledAs() != "" {
		return name + cmd.CalledAs()
	}
	return cmd.CommandPath()
}
