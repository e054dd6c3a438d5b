package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/promote"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/python"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/verify"
)

const tokenHelp = `

The version is the checkout's. GITHUB_TOKEN or GH_TOKEN must be able to write to the repository:
GitHub hides drafts from others. GITHUB_API_URL names another API than github.com's.`

func connect(repository string) (*hub.Client, error) {
	return hub.New(cmp.Or(os.Getenv("GITHUB_API_URL"), hub.DefaultAPI), repository,
		cmp.Or(os.Getenv("GITHUB_TOKEN"), os.Getenv("GH_TOKEN")))
}

func repositoryFlag(cmd *cobra.Command) func(*project.Project) (string, error) {
	name := cmd.Flags().String("repository", "",
		"the GitHub repository, as `OWNER/NAME` (default $GITHUB_REPOSITORY, or the remote origin's)")
	return func(p *project.Project) (string, error) {
		named := cmp.Or(*name, os.Getenv("GITHUB_REPOSITORY"))
		if named == "" {
			if origin, _ := p.Git().Line(cmd.Context(), "config", "remote.origin.url"); strings.Contains(origin, "github.com") {
				named = origin
			}
		}
		return assets.ParseRepository(named)
	}
}

func draftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "draft [FOLDER]",
		Short: "Upload the assets to a draft release",
		Long: `Create or update the version's draft on GitHub, and upload the assets in FOLDER (default
` + defaultAssets + `). Push the tag first. After a failure, run it again: it uploads only what
is missing or different. A published release is never changed.` + tokenHelp,
		Args: cobra.MaximumNArgs(1),
	}
	repository := repositoryFlag(cmd)
	prebuilt := cmd.Flags().Bool("prebuilt", false, "upload assets built outside the release workflow, with no attestation")
	attestation := cmd.Flags().String("attestation", "", "first copy this Sigstore bundle `file` into FOLDER, under its release name")
	cmd.MarkFlagsMutuallyExclusive("prebuilt", "attestation")
	cmd.RunE = inProject(func(cmd *cobra.Command, p *project.Project, args []string) error {
		dir, errDir := folder(p, first(args), defaultAssets)
		name, errName := repository(p)
		if err := errors.Join(errDir, errName); err != nil {
			return err
		}
		client, err := connect(name)
		if err != nil {
			return err
		}
		if *attestation != "" {
			if err := textfile.Copy(*attestation, filepath.Join(dir, assets.For(p.Lock).Attestation)); err != nil {
				return err
			}
		}
		release, err := client.Draft(cmd.Context(), p, dir, *prebuilt)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), release.URL)
		}
		return err
	})
	return cmd
}

// verifyFlags are the flags that verify and promote share.
type verifyFlags struct {
	repository              func(*project.Project) (string, error)
	archive                 func() string
	trustedRoot             string
	prebuilt, rebuild, json bool
}

func addVerifyFlags(cmd *cobra.Command) *verifyFlags {
	f := &verifyFlags{repository: repositoryFlag(cmd), archive: archiveFlag(cmd)}
	cmd.Flags().StringVar(&f.trustedRoot, "trusted-root", "", "Sigstore's trusted_root.json `file` (default: fetched from Sigstore)")
	cmd.Flags().BoolVar(&f.prebuilt, "prebuilt", false, "accept assets with no attestation, and report what that leaves unproven")
	cmd.Flags().BoolVar(&f.rebuild, "rebuild", false, "also build every asset from the checkout, and compare the bytes")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the report as JSON")
	return f
}

func (f *verifyFlags) options(ctx context.Context, p *project.Project) (verify.Options, error) {
	repository, err := f.repository(p)
	options := verify.Options{Repository: repository, TrustedRoot: f.trustedRoot, Prebuilt: f.prebuilt}
	if err != nil || !f.rebuild {
		return options, err
	}
	options.Rebuild = func(ctx context.Context, dir string) error {
		for _, target := range platform.All() {
			if _, err := bundle.ForRelease(ctx, p, target, f.archive(), dir); err != nil {
				return err
			}
		}
		_, err := python.Build(ctx, p, dir, repository)
		return err
	}
	// Before anything is downloaded, since another Go builds other bytes.
	return options, p.CheckGo(ctx)
}

func (f *verifyFlags) show(cmd *cobra.Command, report *verify.Report) error {
	if !f.json {
		return report.WriteTable(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FOLDER]",
		Short: "Check a draft release, or a folder of assets",
		Long: `Download the version's draft or release, or read FOLDER, and check that:

  - exactly the expected assets are there
  - the wheel and the sdist embed the checksums of these four bundles
  - SHA256SUMS and the SBOM describe these assets
  - each bundle is complete, and holds the patched CLI for its platform
  - all of them name the tag's commit
  - each has SLSA provenance from this repository's release workflow at that commit

Run it with the tag checked out. It exits with 1 if a check fails.` + tokenHelp,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addVerifyFlags(cmd)
	cmd.RunE = exclusively(func(cmd *cobra.Command, p *project.Project, args []string) error {
		options, err := flags.options(cmd.Context(), p)
		if err != nil {
			return err
		}
		var report *verify.Report
		if len(args) == 1 {
			report, err = verify.Folder(cmd.Context(), p, args[0], options)
		} else {
			report, err = verifyOnGitHub(cmd.Context(), p, options)
		}
		if err != nil {
			return err
		}
		return errors.Join(flags.show(cmd, report), report.Err())
	})
	return cmd
}

func verifyOnGitHub(ctx context.Context, p *project.Project, options verify.Options) (*verify.Report, error) {
	client, err := connect(options.Repository)
	if err != nil {
		return nil, err
	}
	release, err := client.Await(ctx, p.Lock.CLIVersion())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "verify-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return verify.Release(ctx, p, client, release, dir, options)
}

func promoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote",
		Short: "Verify the draft release and publish it",
		Long: `Verify the version's draft, and publish it if its tag and assets are still the ones verified.
Only then write the verified wheel and sdist to a folder, for PyPI, and the manifest to checksums/.
On a release that is already public, it verifies and writes the same files.

A draft is promoted only with its tag checked out. With --prebuilt, the assets are always rebuilt and compared.` + tokenHelp,
		Args: cobra.NoArgs,
	}
	flags := addVerifyFlags(cmd)
	out := cmd.Flags().String("python-out", "", "`folder` for the wheel and the sdist (default dist/pypi)")
	dryRun := cmd.Flags().Bool("dry-run", false, "verify, and change nothing")
	cmd.RunE = exclusively(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		// Only a rebuild vouches for assets with no attestation. Being public does not: a draft can be published by hand.
		flags.rebuild = flags.rebuild || flags.prebuilt
		options, errOptions := flags.options(cmd.Context(), p)
		dir, errDir := folder(p, *out, "dist/pypi")
		if err := errors.Join(errOptions, errDir); err != nil {
			return err
		}
		client, err := connect(options.Repository)
		if err != nil {
			return err
		}
		return promote.Run(cmd.Context(), p, client, promote.Options{
			Options: options, PythonDir: dir, DryRun: *dryRun, Ref: os.Getenv("GITHUB_REF"),
			Show: func(report *verify.Report) error { return flags.show(cmd, report) },
		})
	})
	return cmd
}
