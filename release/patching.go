package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

func prepareCommand() *cobra.Command {
	var discard bool
	cmd := &cobra.Command{
		Use:   "prepare",
		Short: "Copy upstream to build/upstream and apply the patches",
		Long: `Check upstream's module against upstream.lock, copy it to build/upstream and apply
patches/series with no fuzz. Also write build/patched.mod, which points the go command
at the copy:

  go test -modfile=build/patched.mod github.com/pulumi/pulumi/pkg/v3/backend/diy

A copy that is up to date is left alone, and unexported edits are never overwritten.`,
		Args: cobra.NoArgs,
		RunE: exclusively(func(cmd *cobra.Command, p *project.Project, _ []string) error {
			return tree.Prepare(cmd.Context(), p, discard)
		}),
	}
	cmd.Flags().BoolVar(&discard, "discard-edits", false, "drop unexported edits in build/upstream")
	return cmd
}

func buildCommand() *cobra.Command {
	var out string
	var stock bool
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Build the CLI and the YAML language host for this machine",
		Long: `Prepare build/upstream, then build the CLI and the YAML language host.
Unexported edits in build/upstream are built too, with a warning.`,
		Args: cobra.NoArgs,
		RunE: exclusively(func(cmd *cobra.Command, p *project.Project, _ []string) error {
			ctx, dir, build := cmd.Context(), p.Path("bin"), compile.Patched
			if stock {
				dir, build = p.Path("build", "stock"), compile.Stock
			} else if err := prepareWithEdits(cmd, p); err != nil {
				return err
			}
			if out != "" {
				var err error
				if dir, err = filepath.Abs(out); err != nil {
					return err
				}
			}
			if err := build(ctx, p, dir); err != nil {
				return err
			}
			return compile.YAMLHost(ctx, p, dir)
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "`folder` for the programs (default bin, or build/stock with --stock)")
	cmd.Flags().BoolVar(&stock, "stock", false, "build upstream's CLI with no patches")
	return cmd
}

func prepareWithEdits(cmd *cobra.Command, p *project.Project) error {
	if err := tree.Prepare(cmd.Context(), p, false); err != nil {
		return err
	}
	err := tree.CheckExported(cmd.Context(), p)
	if errors.Is(err, tree.ErrUnexported) {
		p.Logf("warning: %v; this build includes them", tree.ErrUnexported)
		return nil
	}
	return err
}

func patchesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "patches",
		Short: "List the patches, or export edits to them",
		Long: `List the series.

To edit it, run prepare and work in build/upstream, a git repository with one commit for each
patch above the tag "upstream". A commit's message is the patch's header: a subject, then why
the patch exists. A line "Patch: NAME.patch" names its file; without one the subject does.
Add, amend, reorder or drop commits, then run "patches export".`,
		Args: cobra.NoArgs,
		RunE: inProject(func(cmd *cobra.Command, p *project.Project, _ []string) error {
			s, err := p.Series()
			for _, patch := range s {
				subject, _, _ := strings.Cut(patch.Header(), "\n")
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", patch.Name, subject)
			}
			return err
		}),
	}
	var force bool
	export := &cobra.Command{
		Use:   "export",
		Short: "Write the commits in build/upstream to patches/",
		Args:  cobra.NoArgs,
		RunE: exclusively(func(cmd *cobra.Command, p *project.Project, _ []string) error {
			s, err := tree.Export(cmd.Context(), p, force)
			if err == nil {
				p.Logf("Exported the series (%d in all) to patches/", len(s))
			}
			return err
		}),
	}
	export.Flags().BoolVar(&force, "force", false, "overwrite patches that changed after build/upstream was prepared")
	cmd.AddCommand(export)
	return cmd
}
