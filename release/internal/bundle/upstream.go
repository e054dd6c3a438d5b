package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/fetch"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// ArchiveVariable names another source for upstream's archives: a URL, a file or a folder.
const ArchiveVariable = "PULUMI_JOURNALING_UPSTREAM_ARCHIVE"

// ErrUnreachable reports that upstream's archive could not be read to its end.
var ErrUnreachable = errors.New("cannot get upstream's archive")

// UpstreamDownloads is the folder in which upstream publishes a version's files.
func UpstreamDownloads(version string) string {
	return "https://github.com/pulumi/pulumi/releases/download/" + version
}

// upstreamFiles returns upstream's archive for target, checked against the lock before a byte is unpacked.
func upstreamFiles(ctx context.Context, p *project.Project, target platform.Platform, source string) (Files, error) {
	if source == "" {
		source = UpstreamDownloads(p.Lock.Version)
	}
	location := fetch.Locate(source, p.Lock.ArchiveName(target))
	shown := fetch.Redact(location)
	p.Logf("Reading the language hosts from %s", shown)
	data, err := fetch.Bytes(ctx, location, MaxSize)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, textfile.ErrTooLarge):
		return nil, fmt.Errorf("%s is not upstream's archive: %w", shown, err)
	case err != nil:
		return nil, fmt.Errorf("%w from %s (%w): set %s to a mirror, a folder or a copy of %s",
			ErrUnreachable, shown, err, ArchiveVariable, p.Lock.ArchiveName(target))
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(data)); sum != p.Lock.Archives[target] {
		return nil, fmt.Errorf("wrong checksum: %s has SHA-256 %s, but %s pins %s for %s: get the file again",
			shown, sum, lock.FileName, p.Lock.Archives[target], p.Lock.ArchiveName(target))
	}
	files, err := Read(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return files, nil
}
