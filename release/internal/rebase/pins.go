package rebase

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/fetch"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// UpstreamRepository is where upstream's tags are.
const UpstreamRepository = "pulumi/pulumi"

// Sources say where a version's commit and archive hashes come from.
type Sources struct {
	Commit    string                      // if empty, Upstream is asked for the tag's
	Upstream  func() (*hub.Client, error) // connects to UpstreamRepository
	Checksums string                      // upstream's checksums file, or its folder or mirror; empty for GitHub
}

// Resolve turns what a maintainer typed, "latest" included, into an upstream tag.
func Resolve(ctx context.Context, p *project.Project, version string) (string, error) {
	if version == "latest" {
		var err error
		if version, err = run.Go(p.Root).Line(ctx, "list", "-m", "-f={{.Version}}", lock.PkgModule+"@latest"); err != nil {
			return "", err
		}
	}
	tag := "v" + strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v")
	if !lock.IsVersion(tag) {
		return "", fmt.Errorf("%q is not an upstream release: give a tag such as %s, or latest", version, p.Lock.Version)
	}
	return tag, nil
}

// pin returns the lock for a version, all but its module hashes.
func (s Sources) pin(ctx context.Context, p *project.Project, version string) (lock.Lock, error) {
	l := lock.Lock{Version: version, Revision: "1", Commit: strings.ToLower(s.Commit), Archives: map[platform.Platform]string{}}
	if l.Commit == "" {
		p.Logf("Asking GitHub for the commit of %s", version)
		upstream, err := s.Upstream()
		if err == nil {
			l.Commit, err = upstream.TagCommit(ctx, version)
		}
		if err != nil {
			return l, fmt.Errorf("%w: or pass --commit", err)
		}
	}
	if !lock.IsCommit(l.Commit) {
		return l, fmt.Errorf("%q is not a commit: give all 40 hexadecimal digits", l.Commit)
	}
	if s.Checksums == "" {
		s.Checksums = bundle.UpstreamDownloads(version)
	}
	location := fetch.Locate(s.Checksums, l.ChecksumsName())
	sums, err := readChecksums(ctx, location)
	if err != nil {
		return l, fmt.Errorf("reading %s: %w: pass a copy of it with --checksums", fetch.Redact(location), err)
	}
	for _, target := range platform.All() {
		if l.Archives[target] = sums[l.ArchiveName(target)]; !lock.IsSHA256(l.Archives[target]) {
			return l, fmt.Errorf("%s has no SHA-256 for %s: is it this version's?", fetch.Redact(location), l.ArchiveName(target))
		}
	}
	return l, nil
}

// readChecksums reads what sha256sum prints.
func readChecksums(ctx context.Context, location string) (map[string]string, error) {
	data, err := fetch.Bytes(ctx, location, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	lines, err := textfile.Lines(data)
	sums := map[string]string{}
	for _, line := range lines {
		if len(line.Fields) == 2 {
			name := strings.TrimPrefix(strings.TrimPrefix(line.Fields[1], "*"), "./")
			sums[name] = strings.ToLower(line.Fields[0])
		}
	}
	return sums, err
}
