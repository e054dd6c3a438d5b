// Command release builds the patched Pulumi CLI, moves the patches to new upstream versions, and
// makes, verifies and promotes releases.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "release",
		Short:             "Build, rebase and release pulumi-journaling",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Patching (docs/dev/rebasing.md):", prepareCommand(), buildCommand(), patchesCommand(), rebaseCommand(), depsCommand())
	group("Releasing, in order (docs/dev/releasing.md):",
		preflightCommand(), bundleCommand(), wheelCommand(), smokeCommand(), draftCommand(), verifyCommand(), promoteCommand())
	return root
}

type action func(cmd *cobra.Command, p *project.Project, args []string) error

// inProject runs a command on the project around the current folder.
func inProject(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := project.Find(".", cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return do(cmd, p, args)
	}
}

// exclusively is inProject for a command that uses build/.
func exclusively(do action) func(*cobra.Command, []string) error {
	return inProject(func(cmd *cobra.Command, p *project.Project, args []string) error {
		release, err := p.Claim(cmd.Context())
		if err != nil {
			return err
		}
		defer release()
		return do(cmd, p, args)
	})
}

// first returns an optional argument, or "".
func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
