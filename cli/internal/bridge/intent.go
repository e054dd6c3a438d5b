package bridge

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// intent is what the running command means to do with the state that it reads. The zero value is safe for any
// command: it reads the last clean checkpoint, and then cannot export it or overwrite anything newer.
type intent struct {
	// writes: an unfinished update is recovered before the state is read.
	writes bool
	// rewritesConfigFirst: the command changes local files before it reads, so it must fail before that or not at all.
	rewritesConfigFirst bool
	// forced: an import may replace an unfinished update.
	forced bool
	// exportsToLook: the export is only looked at, and will not come back as an import.
	exportsToLook bool
}

type (
	intentKey    struct{}
	overwriteKey struct{}
)

var (
	writingCommands = []string{
		"up", "refresh", "destroy", "import",
		"state edit", "state move", "state promote", "state protect", "state remove", "state rename", "state repair",
		"state taint", "state unprotect", "state untaint",
	}
	writingVerbs    = []string{"create", "upsert", "patch", "delete"}
	lookingCommands = []string{"config refresh", "logs decrypt"}
)

// WithCommand notes which command is running.
func WithCommand(ctx context.Context, cmd *cobra.Command, args []string) context.Context {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	isSet := func(flag string) bool { return cmd.Flag(flag) != nil && cmd.Flag(flag).Value.String() == "true" }
	// `do` builds its subcommands later, from a provider's schema, so only its arguments tell.
	doWrites := name == "do" && slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(writingVerbs, arg) })
	return context.WithValue(ctx, intentKey{}, intent{
		writes:              slices.Contains(writingCommands, name) && !isSet("preview-only") || doWrites,
		rewritesConfigFirst: name == "stack change-secrets-provider",
		forced:              name == "stack import" && isSet("force"),
		exportsToLook:       slices.Contains(lookingCommands, name),
	})
}

func intentOf(ctx context.Context) intent {
	i, _ := ctx.Value(intentKey{}).(intent)
	return i
}

// Overwriting marks a lock that is taken to replace the whole state with one that was made without the lock.
func Overwriting(ctx context.Context) context.Context {
	return context.WithValue(ctx, overwriteKey{}, true)
}

func isOverwriting(ctx context.Context) bool { return ctx.Value(overwriteKey{}) != nil }
