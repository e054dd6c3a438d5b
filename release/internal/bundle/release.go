package bundle

import (
	"context"
	"fmt"
	"os"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// ForRelease builds the bundle for target into dir with goreleaser, and returns its path.
// It takes only a clean commit, the releases' Go, and upstream's archive with its language hosts.
func ForRelease(ctx context.Context, p *project.Project, target platform.Platform, source, dir string) (string, error) {
	commit, err := p.Commit(ctx)
	if err != nil {
		return "", err
	}
	if err := p.CheckGo(ctx); err != nil {
		return "", err
	}
	files, err := upstreamFiles(ctx, p, target, source)
	if err != nil {
		return "", err
	}
	if err := files.CheckHosts(); err != nil {
		return "", fmt.Errorf("%s: %w", p.Lock.ArchiveName(target), err)
	}
	if err := tree.PrepareExact(ctx, p); err != nil {
		return "", err
	}
	cli, err := compile.ForRelease(ctx, p, target)
	if err != nil {
		return "", err
	}
	defer os.Remove(cli)
	return assemble(ctx, p, target, cli, files, Record{Commit: commit}, dir)
}
