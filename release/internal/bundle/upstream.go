package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/fetch"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// ArchiveVariable names another source for upstream's archives: a URL, a file or a folder.
const ArchiveVariable = "PULUMI_JOURNALING_UPSTREAM_ARCHIVE"

// NoArchive, as the source, asks for a bundle without upstream's language hosts.
const NoArchive = "none"

// errDoWithout marks the failures that a build from source goes on after. A source that somebody named, or a GitHub
// that is there and failing, is not among them: the user would get a CLI that cannot run their programs.
var errDoWithout = errors.New("cannot get upstream's archive")

// UpstreamDownloads is the folder in which upstream publishes a version's files.
func UpstreamDownloads(version string) string {
	return "https://github.com/pulumi/pulumi/releases/download/" + version
}

// upstreamFiles returns upstream's archive for target, checked against the lock before a byte is unpacked.
func upstreamFiles(ctx context.Context, p *project.Project, target platform.Platform, source string) (Files, error) {
	switch source = strings.TrimSpace(source); source {
	case NoArchive:
		return nil, fmt.Errorf("%w, since its source is set to %q", errDoWithout, NoArchive)
	case "":
		return readArchive(ctx, p, target, UpstreamDownloads(p.Lock.Version), true)
	}
	return readArchive(ctx, p, target, source, false)
}

func readArchive(ctx context.Context, p *project.Project, target platform.Platform, source string, isDefault bool) (Files, error) {
	name := p.Lock.ArchiveName(target)
	location := fetch.Locate(source, name)
	shown := fetch.Redact(location)
	p.Logf("Reading the language hosts from %s", shown)
	data, err := fetch.Bytes(ctx, location, MaxSize)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, textfile.ErrTooLarge):
		return nil, fmt.Errorf("%s is not upstream's archive: %w", shown, err)
	case err != nil && isDefault && !fetch.Faltered(err):
		return nil, fmt.Errorf("%w from %s (%w): set %s to a mirror, a folder or a copy of %s",
			errDoWithout, shown, err, ArchiveVariable, name)
	case err != nil:
		return nil, fmt.Errorf("cannot get upstream's archive from %s (%w): try again, or set %s to a mirror's URL, or to the "+
			"absolute path of %s or its folder. Set it to %q to install with the YAML host alone", shown, err, ArchiveVariable, name, NoArchive)
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(data)); sum != p.Lock.Archives[target] {
		return nil, fmt.Errorf("wrong checksum: %s has SHA-256 %s, but %s pins %s for %s.\n"+
			"Compare both with upstream's list, %s/%s. If that agrees with the lock, get the file again. "+
			"If it agrees with the file, correct the line archive-%s in %s, and tell this project",
			shown, sum, lock.FileName, p.Lock.Archives[target], name,
			UpstreamDownloads(p.Lock.Version), p.Lock.ChecksumsName(), target, lock.FileName)
	}
	files, err := Read(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return files, nil
}
