// Package assets names the files of a release, and keeps the manifest of their checksums.
package assets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
)

// Names are the file names of one release.
type Names struct {
	Bundles     []string // in the order of platform.All
	Wheel       string
	Sdist       string
	Manifest    string
	SBOM        string
	Sums        string // what `sha256sum -c` reads
	Attestation string
}

// For returns the names for the lock's version.
func For(l lock.Lock) Names {
	version := l.PythonVersion()
	n := Names{
		Wheel:       "pulumi_journaling-" + version + "-py3-none-any.whl",
		Sdist:       "pulumi_journaling-" + version + ".tar.gz",
		Manifest:    "pulumi-journaling-" + version + "-checksums.json",
		SBOM:        "pulumi-journaling-" + version + ".cdx.json",
		Sums:        "SHA256SUMS",
		Attestation: "pulumi-journaling-" + version + ".sigstore.json",
	}
	for _, p := range platform.All() {
		n.Bundles = append(n.Bundles, bundle.Name(l, p))
	}
	return n
}

// Python lists the files that go to PyPI.
func (n Names) Python() []string { return []string{n.Wheel, n.Sdist} }

// Summed lists the assets that are in Sums.
func (n Names) Summed() []string {
	return append(append([]string{}, n.Bundles...), n.Wheel, n.Sdist, n.Manifest, n.SBOM)
}

// Built lists every asset but the attestation, which covers these.
func (n Names) Built() []string { return append(n.Summed(), n.Sums) }

// FormatSums returns the text of Sums.
func (n Names) FormatSums(digests map[string]Digest) (text []byte) {
	for _, name := range n.Summed() {
		text = fmt.Appendf(text, "%s  %s\n", digests[name].SHA256, name)
	}
	return text
}

// Expected lists every asset of a release. A prebuilt one has no attestation.
func (n Names) Expected(prebuilt bool) []string {
	if prebuilt {
		return n.Built()
	}
	return append(n.Built(), n.Attestation)
}

// A Digest identifies a file's bytes.
type Digest struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Hash reads r to its end.
func Hash(r io.Reader) (Digest, error) {
	h := sha256.New()
	size, err := io.Copy(h, r)
	return Digest{SHA256: fmt.Sprintf("%x", h.Sum(nil)), Size: size}, err
}

// HashFile is Hash for a file on disk.
func HashFile(path string) (Digest, error) {
	f, err := os.Open(path)
	if err != nil {
		return Digest{}, err
	}
	defer f.Close()
	return Hash(f)
}

var (
	repositoryPattern = regexp.MustCompile(`^[A-Za-z0-9][\w-]*/[\w.-]*[\w-]$`)
	gitHubAddress     = regexp.MustCompile(`^((https|ssh)://)?([^@/]+@)?github\.com[:/]`)
)

// ParseRepository returns OWNER/NAME, from that or from the repository's address on GitHub.
func ParseRepository(text string) (string, error) {
	name := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(text), "/"), ".git")
	name = gitHubAddress.ReplaceAllString(name, "")
	if !repositoryPattern.MatchString(name) {
		return "", errors.New("name the GitHub repository as OWNER/NAME, with --repository or GITHUB_REPOSITORY")
	}
	return name, nil
}
