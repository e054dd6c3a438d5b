package compile

import (
	"context"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
)

// ForRelease builds the CLI from the prepared copy with goreleaser, and returns its path.
func ForRelease(ctx context.Context, p *project.Project, target platform.Platform) (string, error) {
	program, err := p.Tool("goreleaser/bin/goreleaser", "make release-tools")
	if err != nil {
		return "", err
	}
	goreleaser := run.Go(p.Root).With("GOOS="+target.OS, "GOARCH="+target.Arch, "CLI_LDFLAGS="+LinkerFlags(p.Lock.CLIVersion()))
	goreleaser.Program = program
	p.Logf("Building pulumi %s for %s (a first build takes minutes)", p.Lock.CLIVersion(), target)
	// A snapshot, because the version comes from the lock and the tag may not exist yet.
	return p.Path("build", "goreleaser", "pulumi"),
		goreleaser.Show(ctx, p.Log, "build", "--snapshot", "--clean", "--single-target", "--timeout=2h")
}
