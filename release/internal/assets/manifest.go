package assets

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/sbom"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// A Manifest tells the launcher where a release's bundles are, and what they must hash to.
type Manifest struct {
	Repository string            `json:"repository"`
	Tag        string            `json:"tag"`
	Commit     string            `json:"commit"`
	Bundles    map[string]Digest `json:"bundles"`
}

// RecordedPath is where the project keeps its version's manifest.
func RecordedPath(p *project.Project) string {
	return p.Path("checksums", p.Lock.PythonVersion()+".json")
}

// Describe returns the manifest and the SBOM of the four bundles in dir, which must be complete and come from commit.
func Describe(p *project.Project, dir, repository, commit string) (Manifest, *sbom.Bill, error) {
	m := Manifest{Repository: repository, Tag: p.Lock.CLIVersion(), Commit: commit, Bundles: map[string]Digest{}}
	bill := sbom.New(m.Tag)
	for _, name := range For(p.Lock).Bundles {
		path := filepath.Join(dir, name)
		files, err := bundle.Open(path)
		if err == nil {
			err = checkBundle(files, commit)
		}
		if err == nil {
			m.Bundles[name], err = HashFile(path)
		}
		if err != nil {
			return Manifest{}, nil, fmt.Errorf("%s: %w: run `go run ./release bundle`", name, err)
		}
		bill.Add(name, files)
	}
	return m, bill, nil
}

// WriteSums lists the assets in dir in their checksum file.
func (n Names) WriteSums(dir string) error {
	digests := map[string]Digest{}
	for _, name := range n.Summed() {
		var err error
		if digests[name], err = HashFile(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return textfile.Write(filepath.Join(dir, n.Sums), n.FormatSums(digests))
}

func checkBundle(files bundle.Files, commit string) error {
	record, err := files.Record()
	if err != nil {
		return err
	}
	if record.Commit != commit {
		return fmt.Errorf("built from commit %q, but %s is checked out", record.Commit, commit)
	}
	return files.CheckComplete()
}

// Format returns the manifest's text.
func (m Manifest) Format() []byte {
	text, _ := json.MarshalIndent(m, "", "  ") // strings and numbers always encode
	return append(text, '\n')
}
