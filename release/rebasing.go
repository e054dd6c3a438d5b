package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/deps"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/rebase"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/watch"
)

func rebaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebase (VERSION | latest | --continue | --abort)",
		Short: "Move the patches to another upstream version",
		Long: `Carry the series to another upstream version by three-way merge, refresh the patches, update
upstream.lock and the Go modules, and build. The Python SDK's pin follows from the lock.

A conflict names the patch and the files, and leaves markers in ` + rebase.MergeDir + `.
Resolve them and run --continue, or run --abort. Tracked files change only on success.

It first reports upstream's changes to the code that ` + watch.ListFile + ` names, since a merge cannot notice them.

The version's commit and archive hashes come from GitHub, unless --commit and --checksums give them.`,
		Example: `  go run ./release rebase latest --check
  go run ./release rebase v3.277.0`,
		Args: cobra.MaximumNArgs(1),
	}
	var sources rebase.Sources
	check := cmd.Flags().Bool("check", false, "only report whether the series merges and builds")
	noBuild := cmd.Flags().Bool("no-build", false, "with --check, stop after the merge")
	amend := cmd.Flags().String("amend", "", "with --continue, first add the edits in "+rebase.MergeDir+" to this `patch`")
	resume := cmd.Flags().Bool("continue", false, "resume after a conflict or a failed build")
	abort := cmd.Flags().Bool("abort", false, "forget the rebase in progress")
	cmd.Flags().StringVar(&sources.Commit, "commit", "", "the `hash` of upstream's commit for the version")
	cmd.Flags().StringVar(&sources.Checksums, "checksums", "", "upstream's pulumi-X.Y.Z-checksums.txt: a `path or URL`")
	cmd.MarkFlagsMutuallyExclusive("check", "continue", "abort")
	cmd.RunE = exclusively(func(cmd *cobra.Command, p *project.Project, args []string) error {
		switch {
		case (*resume || *abort) == (len(args) == 1):
			return errors.New("give either a version, such as v3.277.0 or latest, or one of --continue and --abort")
		case *amend != "" && !*resume, *noBuild && !*check:
			return errors.New("--amend goes with --continue, and --no-build with --check")
		case *resume:
			return rebase.Continue(cmd.Context(), p, *amend)
		case *abort:
			return rebase.Abort(p)
		}
		version, err := rebase.Resolve(cmd.Context(), p, args[0])
		if err != nil {
			return err
		}
		if *check {
			if err = rebase.Check(cmd.Context(), p, version, !*noBuild); err == nil && *noBuild {
				fmt.Fprintf(cmd.OutOrStdout(), "The series merges onto %s\n", version)
			} else if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The series merges and builds on %s\n", version)
			}
			return err
		}
		sources.Upstream = func() (*hub.Client, error) { return connect(rebase.UpstreamRepository) }
		return rebase.Start(cmd.Context(), p, version, sources)
	})
	return cmd
}

func depsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "deps",
		Short: "Check that the CLI links the dependency versions that upstream pins",
		Long: `Compare the modules that the CLI links, on all four platforms, with upstream's go.mod.
Each difference needs a line in ` + deps.ExceptionsFile + `, and each line a difference.`,
		Args: cobra.NoArgs,
		RunE: exclusively(func(cmd *cobra.Command, p *project.Project, _ []string) error {
			if err := tree.Prepare(cmd.Context(), p, false); err != nil {
				return err
			}
			result, err := deps.Compare(cmd.Context(), p)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%d of %d linked modules are as upstream pins them\n",
				result.Linked-len(result.Differences), result.Linked)
			for _, d := range result.Differences {
				if d.Reason != "" {
					fmt.Fprintf(cmd.OutOrStdout(), "%s\n    %s\n", d, d.Reason)
				}
			}
			return result.Err()
		}),
	}
}
