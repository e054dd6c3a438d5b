// Package compile builds the CLI and the YAML language host.
package compile

import (
	"context"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

const (
	// CLIPackage is upstream's main package.
	CLIPackage = lock.PkgModule + "/cmd/pulumi"
	// YAMLHostName is the file name that the CLI looks for.
	YAMLHostName = "pulumi-language-yaml"
	// YAMLHostDir holds the host's go.mod.
	YAMLHostDir = "tools/yaml-host"

	yamlModule = "github.com/pulumi/pulumi-yaml"
)

// LinkerFlags strips the CLI and sets its version, as upstream's releases do.
func LinkerFlags(version string) string {
	return "-s -w -X " + lock.SDKModule + "/go/common/version.Version=" + version
}

// Patched builds the CLI from the prepared copy into dir.
func Patched(ctx context.Context, p *project.Project, dir string) error {
	return cli(ctx, p, dir, tree.Modfile, p.Lock.CLIVersion())
}

// Stock builds upstream's CLI, unpatched, into dir.
func Stock(ctx context.Context, p *project.Project, dir string) error {
	return cli(ctx, p, dir, "go.mod", p.Lock.Version)
}

func cli(ctx context.Context, p *project.Project, dir, modfile, version string) error {
	p.Logf("Building pulumi %s (a first build takes minutes)", version)
	return run.Go(p.Root).Show(ctx, p.Log, "build", "-modfile="+modfile, "-ldflags="+LinkerFlags(version),
		"-o", filepath.Join(dir, "pulumi"), CLIPackage)
}

// YAMLHost builds the YAML language host into dir.
func YAMLHost(ctx context.Context, p *project.Project, dir string) error {
	goCmd := run.Go(p.Path(YAMLHostDir))
	version, err := goCmd.Line(ctx, "list", "-m", "-f={{.Version}}", yamlModule)
	if err != nil {
		return err
	}
	p.Logf("Building %s %s", YAMLHostName, version)
	return goCmd.Show(ctx, p.Log, "build", "-ldflags=-s -w -X "+yamlModule+"/pkg/version.Version="+version,
		"-o", filepath.Join(dir, YAMLHostName), yamlModule+"/cmd/"+YAMLHostName)
}
