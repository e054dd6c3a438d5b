package assets

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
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

// NewManifest hashes the four bundles in dir, which must be complete and come from commit.
func NewManifest(p *project.Project, dir, repository, commit string) (Manifest, error) {
	m := Manifest{Repository: repository, Tag: p.Lock.CLIVersion(), Commit: commit, Bundles: map[string]Digest{}}
	for _, name := range For(p.Lock).Bundles {
		path := filepath.Join(dir, name)
		err := checkBundle(path, commit)
		if err == nil {
			m.Bundles[name], err = HashFile(path)
		}
		if err != nil {
			return Manifest{}, fmt.Errorf("%s: %w: run `go run ./release bundle`", name, err)
		}
	}
	return m, nil
}

func checkBundle(path, commit string) error {
	files, err := bundle.Open(path)
	if err != nil {
		return err
	}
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
