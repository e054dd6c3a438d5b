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

func preflightCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Check what a release would be built from, and print its tag",
		Long: `Check that the checkout is a clean commit, that Go is the version in ` + project.GoVersionFile + `, and that the
repository is known. In a workflow that runs on a tag, that must be the version in upstream.lock.`,
		Args: cobra.NoArgs,
	}
	repository := repositoryFlag(cmd)
	cmd.RunE = inProject(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		_, errCommit := p.Commit(cmd.Context())
		_, errName := repository(p)
		err := errors.Join(p.CheckRef(os.Getenv("GITHUB_REF")), errCommit, p.CheckGo(cmd.Context()), errName)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), p.Lock.CLIVersion())
		}
		return err
	})
	return cmd
}

func bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Build the bundles: our CLI with upstream's language hosts",
		Long: `Build a bundle for each platform, and print their paths.

A bundle holds our CLI, every other file of upstream's archive for its platform, the licences and
SOURCE.json. The archive must match upstream.lock, and the checkout must be a clean commit.

--from-source builds this machine's bundle from any source tree, with no goreleaser. If GitHub is out
of reach, or --upstream-archive is "none", that bundle has only the YAML host, and SOURCE.json lists
the others. Any other failure to read the archive fails the build.`,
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
		if err := errors.Join(err, p.CheckRef(os.Getenv("GITHUB_REF"))); err != nil {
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
them downloads from the releases of --repository. Last, write the SBOM and SHA256SUMS.`,
		Args: cobra.MaximumNArgs(1),
	}
	repository := repositoryFlag(cmd)
	rehearsal := cmd.Flags().Bool("rehearsal", false, "leave checksums/ alone, and accept a version that is released")
	cmd.RunE = exclusively(func(cmd *cobra.Command, p *project.Project, args []string) error {
		dir, errDir := folder(p, first(args), defaultAssets)
		name, errName := repository(p)
		if err := errors.Join(errDir, errName); err != nil {
			return err
		}
		// Only a release's manifest is ever committed, and a released version keeps its bytes.
		recorded := assets.RecordedPath(p)
		if !*rehearsal && p.Git().Run(cmd.Context(), "ls-files", "--error-unmatch", recorded) == nil {
			return fmt.Errorf("%s is committed, so this version is released: raise the revision in upstream.lock", recorded)
		}
		manifest, err := python.Build(cmd.Context(), p, dir, name)
		if err != nil {
			return err
		}
		for _, file := range assets.For(p.Lock).Python() {
			fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(dir, file))
		}
		if *rehearsal {
			return nil
		}
		return textfile.Write(recorded, manifest.Format())
	})
	return cmd
}

func smokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "smoke [FOLDER]",
		Short: "Deploy a small program with this machine's bundle",
		Long: `Unpack this machine's bundle from FOLDER (default ` + defaultAssets + `), check its version, and deploy and
destroy a YAML program with journaling on, in a temporary backend.

With --wheel, also install the wheel from FOLDER in a new virtual environment, with its dependencies
from the package index, and deploy a Python program through it.`,
		Args: cobra.MaximumNArgs(1),
	}
	wheel := cmd.Flags().Bool("wheel", false, "also install the wheel, and deploy a Python program")
	cmd.RunE = inProject(func(cmd *cobra.Command, p *project.Project, args []string) error {
		dir, errDir := folder(p, first(args), defaultAssets)
		host, errHost := platform.Host()
		if err := errors.Join(errDir, errHost); err != nil {
			return err
		}
		files, err := bundle.Open(filepath.Join(dir, bundle.Name(p.Lock, host)))
		if err != nil {
			return err
		}
		if err := smoke.Bundle(cmd.Context(), p, files); err != nil || !*wheel {
			return err
		}
		return smoke.Wheel(cmd.Context(), p, dir, files)
	})
	return cmd
}
