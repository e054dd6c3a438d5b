// Package lock reads and writes upstream.lock, which pins upstream and is the one source of our version.
package lock

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// FileName is the lock's name in the project's root.
const FileName = "upstream.lock"

// Upstream's Go modules.
const (
	PkgModule = "github.com/pulumi/pulumi/pkg/v3"
	SDKModule = "github.com/pulumi/pulumi/sdk/v3"
)

// A Lock pins one upstream release.
type Lock struct {
	Version  string // upstream's tag: v3.275.0
	Revision string // counts our releases on that tag, from 1
	Commit   string
	PkgSum   string
	SDKSum   string
	Archives map[platform.Platform]string // SHA-256 of upstream's release archives
}

// CLIVersion is what `pulumi version` prints, and the release's tag.
func (l Lock) CLIVersion() string { return l.Version + "+journaling." + l.Revision }

// PythonVersion is the version of the wheel, and of the files that it names.
func (l Lock) PythonVersion() string { return l.Version[1:] + ".post" + l.Revision }

// ArchiveName is the name of upstream's release archive for p.
func (l Lock) ArchiveName(p platform.Platform) string {
	return fmt.Sprintf("pulumi-%s-%s.tar.gz", l.Version, p)
}

// ChecksumsName is the name of the file in which upstream lists its archives' hashes.
func (l Lock) ChecksumsName() string { return "pulumi-" + l.Version[1:] + "-checksums.txt" }

type field struct {
	key     string
	pattern *regexp.Regexp
	want    string
}

var (
	versionPattern  = regexp.MustCompile(`^v3\.(0|[1-9]\d{0,5})\.(0|[1-9]\d{0,5})$`)
	revisionPattern = regexp.MustCompile(`^[1-9]\d{0,5}$`)
	commitPattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	modulePattern   = regexp.MustCompile(`^h1:[A-Za-z0-9+/]{43}=$`)
	sha256Pattern   = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// IsVersion reports whether s is an upstream release tag.
func IsVersion(s string) bool { return versionPattern.MatchString(s) }

// IsCommit reports whether s is a full commit hash.
func IsCommit(s string) bool { return commitPattern.MatchString(s) }

// IsSHA256 reports whether s is a SHA-256 in lower-case hexadecimal.
func IsSHA256(s string) bool { return sha256Pattern.MatchString(s) }

func fields() []field {
	all := []field{
		{"version", versionPattern, "a tag such as v3.275.0"},
		{"revision", revisionPattern, "a number from 1"},
		{"commit", commitPattern, "40 hexadecimal digits"},
		{"module-pkg", modulePattern, "an h1: hash, as in go.sum"},
		{"module-sdk", modulePattern, "an h1: hash, as in go.sum"},
	}
	for _, p := range platform.All() {
		all = append(all, field{archiveKey(p), sha256Pattern, "64 hexadecimal digits"})
	}
	return all
}

func archiveKey(p platform.Platform) string { return "archive-" + p.String() }

// Read reads the lock at path.
func Read(path string) (Lock, error) {
	data, err := textfile.Read(path, textfile.MaxSize)
	if err != nil {
		return Lock{}, err
	}
	l, err := Parse(data)
	if err != nil {
		return Lock{}, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

// Parse reads lines of `key value`. Every key must appear exactly once.
func Parse(data []byte) (Lock, error) {
	lines, err := textfile.Lines(data)
	if err != nil {
		return Lock{}, err
	}
	known, values := fields(), map[string]string{}
	for _, line := range lines {
		if len(line.Fields) == 0 {
			continue
		}
		key := line.Fields[0]
		i := slices.IndexFunc(known, func(f field) bool { return f.key == key })
		if i < 0 {
			return Lock{}, fmt.Errorf("line %d: unknown key %.80q: each line is a key, a space and a value", line.Number, key)
		}
		if values[key] != "" {
			return Lock{}, fmt.Errorf("line %d: %s is set twice: keep one", line.Number, key)
		}
		value := strings.Join(line.Fields[1:], " ")
		if known[i].pattern != modulePattern {
			value = strings.ToLower(value)
		}
		if !known[i].pattern.MatchString(value) {
			return Lock{}, fmt.Errorf("line %d: %s is %.80q: it must be %s", line.Number, key, value, known[i].want)
		}
		values[key] = value
	}
	for _, f := range known {
		if values[f.key] == "" {
			return Lock{}, fmt.Errorf("%s is missing: add it, with %s", f.key, f.want)
		}
	}
	l := Lock{
		Version: values["version"], Revision: values["revision"], Commit: values["commit"],
		PkgSum: values["module-pkg"], SDKSum: values["module-sdk"], Archives: map[platform.Platform]string{},
	}
	for _, p := range platform.All() {
		l.Archives[p] = values[archiveKey(p)]
	}
	return l, nil
}

// Format returns the lock's text.
func (l Lock) Format() []byte {
	text := fmt.Appendf(nil, `# The upstream Pulumi release that this project patches. `+"`go run ./release rebase`"+` rewrites this file.

# The one source of our version: vX.Y.Z+journaling.N for the CLI, X.Y.Z.postN for Python.
# Raise the revision for each release on the same upstream version.
version %s
revision %s

commit %s

# The Go modules, hashed as in go.sum.
module-pkg %s
module-sdk %s

# SHA-256 of upstream's release archives, which supply the language hosts.
`, l.Version, l.Revision, l.Commit, l.PkgSum, l.SDKSum)
	for _, p := range platform.All() {
		text = fmt.Appendf(text, "%s %s\n", archiveKey(p), l.Archives[p])
	}
	return text
}
