package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/python"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/smoke"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// defaultAssets is where a release's files gather, under the project's root.
const defaultAssets = "dist/release"

// folder resolves a flag's folder against the current one, and its default against the project's root.
func folder(p *project.Project, given, fallback string) (string, error) {
	return filepath.Abs(cmp.Or(given, p.Path(fallback)))
}

// archiveFlag keeps the variable out of the flag's default, which --help would print with any password in it.
func archiveFlag(cmd *cobra.Command) func() string {
	source := cmd.Flags().String("upstream-archive", "",
		"upstream's archive, or a folder or mirror of them: a `path or URL` (default $"+bundle.ArchiveVariable+", or GitHub)")
	return func() string { return cmp.Or(*source, os.Getenv(bundle.ArchiveVariable)) }
}

func bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Build the bundles: our CLI with upstream's language hosts",
		Long: `Build a bundle for each platform, and print their paths.

A bundle holds our CLI, every other file of upstream's archive for its platform, the licences and
SOURCE.json. The archive must match upstream.lock, and the checkout must be a clean commit.

--from-source builds this machine's bundle from any source tree, with no goreleaser. If upstream's
archive is out of reach, that bundle has only the YAML host, and SOURCE.json lists the others.`,
		Args: cobra.NoArgs,
	}
	out := cmd.Flags().String("out", "", "`folder` for the bundles (default "+defaultAssets+")")
	fromSource := cmd.Flags().Bool("from-source", false, "build for this machine, as pip does")
	names := cmd.Flags().StringSlice("platform", nil, fmt.Sprintf("build only these, of %v", platform.All()))
	source := archiveFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("from-source", "platform")
	cmd.RunE = exclusively(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		dir, err := folder(p, *out, defaultAssets)
		if err != nil {
			return err
		}
		show := func(path string, err error) error {
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			return err
		}
		if *fromSource {
			return show(bundle.FromSource(cmd.Context(), p, source(), dir))
		}
		targets, err := platforms(*names)
		if err != nil {
			return err
		}
		for _, target := range targets {
			if err := show(bundle.ForRelease(cmd.Context(), p, target, source(), dir)); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}

func platforms(names []string) ([]platform.Platform, error) {
	if len(names) == 0 {
		return platform.All(), nil
	}
	var targets []platform.Platform
	for _, name := range names {
		target, err := platform.Parse(name)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func wheelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wheel [FOLDER]",
		Short: "Checksum the bundles, and build the wheel and sdist that embed the checksums",
		Long: `Hash the four bundles in FOLDER (default ` + defaultAssets + `), and write their manifest there and to
checksums/. Then build the pure wheel and the sdist, and run twine check on them. The launcher in
them downloads from the releases of --repository.`,
		Args: cobra.MaximumNArgs(1),
	}
	repository := repositoryFlag(cmd)
	cmd.RunE = exclusively(func(cmd *cobra.Command, p *project.Project, args []string) error {
		dir, errDir := folder(p, first(args), defaultAssets)
		name, errName := repository()
		if err := errors.Join(errDir, errName); err != nil {
			return err
		}
		// Only a release's manifest is ever committed, and a released version keeps its bytes.
		recorded := assets.RecordedPath(p)
		if p.Git().Run(cmd.Context(), "ls-files", "--error-unmatch", recorded) == nil {
			return fmt.Errorf("%s is committed, so this version is released: raise the revision in upstream.lock", recorded)
		}
		manifest, err := python.Build(cmd.Context(), p, dir, name)
		if err != nil {
			return err
		}
		for _, file := range assets.For(p.Lock).Python() {
			fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(dir, file))
		}
		return textfile.Write(recorded, manifest.Format())
	})
	return cmd
}

func smokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "smoke [FOLDER]",
		Short: "Deploy a small program with this machine's bundle",
		Long: `Unpack this machine's bundle from FOLDER (default ` + defaultAssets + `), check its version, and deploy and
destroy a YAML program with journaling on, in a temporary backend.`,
		Args: cobra.MaximumNArgs(1),
		RunE: inProject(func(cmd *cobra.Command, p *project.Project, args []string) error {
			dir, errDir := folder(p, first(args), defaultAssets)
			host, errHost := platform.Host()
			if err := errors.Join(errDir, errHost); err != nil {
				return err
			}
			return smoke.Bundle(cmd.Context(), p, filepath.Join(dir, bundle.Name(p.Lock, host)))
		}),
	}
}
