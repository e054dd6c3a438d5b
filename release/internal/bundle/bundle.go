// Package bundle makes and reads the archive that users install: our CLI, upstream's language
// hosts, the licences, and a record of their source.
package bundle

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/binary"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// Names of a bundle's members.
const (
	CLIName    = "pulumi"
	RecordName = "SOURCE.json"
	hostPrefix = "pulumi-language-"
)

var (
	// undownloadable are the languages whose hosts the CLI only ever finds beside itself or on PATH.
	undownloadable = []string{"bun", "dotnet", "go", "nodejs", "pcl", "python", "yaml"}
	// essential are those without which an archive cannot be upstream's. What else it holds is upstream's choice.
	essential = []string{"dotnet", "go", "nodejs", "python", "yaml"}
)

// A Record says what a bundle was made from.
type Record struct {
	Version        string   `json:"version"`
	Commit         string   `json:"commit"`
	UpstreamCommit string   `json:"upstreamCommit"`
	SeriesSHA256   string   `json:"seriesSha256"`
	GoVersion      string   `json:"goVersion"`
	Platform       string   `json:"platform"`
	MissingHosts   []string `json:"missingHosts,omitempty"`
}

// Name is the file name of the bundle for target.
func Name(l lock.Lock, target platform.Platform) string {
	return fmt.Sprintf("pulumi-journaling-%s-%s.tar.gz", l.PythonVersion(), target)
}

// Record reads the bundle's record.
func (files Files) Record() (Record, error) {
	var r Record
	if err := json.Unmarshal(files[RecordName].Data, &r); err != nil {
		return Record{}, fmt.Errorf("%s is missing or damaged: %w", RecordName, err)
	}
	return r, nil
}

func (files Files) lacking(languages []string) []string {
	return slices.DeleteFunc(slices.Clone(languages), func(name string) bool { return files[hostPrefix+name].Executable })
}

// HasRealHost reports whether a language's host is a program, and not a test's stand-in.
func (files Files) HasRealHost(language string) bool {
	_, err := buildinfo.Read(bytes.NewReader(files[hostPrefix+language].Data))
	return err == nil
}

// CheckHosts refuses files that a release could not run programs with.
func (files Files) CheckHosts() error {
	if missing := files.lacking(essential); len(missing) > 0 {
		return fmt.Errorf("language hosts are missing: %s", strings.Join(missing, ", "))
	}
	return nil
}

// CheckComplete refuses a bundle that lacks its language hosts or its licences.
func (files Files) CheckComplete() error {
	for _, name := range []string{"LICENSE", "NOTICE", thirdPartyName} {
		if len(files[name].Data) == 0 {
			return fmt.Errorf("%s is missing", name)
		}
	}
	return files.CheckHosts()
}

// CheckPrograms reads the build info of the CLI, and of every other Go program among the files.
func (files Files) CheckPrograms(l lock.Lock, target platform.Platform) (goVersion string, err error) {
	info, err := binary.CheckCLI(files[CLIName].Data, l, target)
	if err != nil {
		return "", err
	}
	if !files[CLIName].Executable {
		return "", errors.New("the CLI is not executable")
	}
	for _, name := range files.Names() {
		if err := binary.CheckPlatform(name, files[name].Data, target); err != nil {
			return "", err
		}
	}
	return info.GoVersion, nil
}

// FromSource builds this machine's bundle into dir with plain go, and returns its path. If GitHub is
// out of reach or the source is [NoArchive], the only host is YAML's, and the record lists the others.
func FromSource(ctx context.Context, p *project.Project, source, dir string) (string, error) {
	target, err := platform.Host()
	if err != nil {
		return "", err
	}
	record := Record{Commit: p.Describe(ctx)}
	// First, so that a wrong checksum does not wait for the compiler.
	files, err := upstreamFiles(ctx, p, target, source)
	if errors.Is(err, errDoWithout) {
		files = Files{compile.YAMLHostName: {Executable: true}}
		record.MissingHosts = files.lacking(undownloadable)
		p.Logf("warning: %v\nwarning: the bundle will have no hosts for %s", err, strings.Join(record.MissingHosts, ", "))
	} else if err != nil {
		return "", err
	}
	if err := tree.PrepareExact(ctx, p); err != nil {
		return "", err
	}
	// The same folder as `make build`, so that neither links what the other already has.
	programs := p.Path("bin")
	if err := compile.Patched(ctx, p, programs); err != nil {
		return "", err
	}
	if len(files[compile.YAMLHostName].Data) == 0 {
		if err := compile.YAMLHost(ctx, p, programs); err != nil {
			return "", err
		}
		host, err := os.ReadFile(filepath.Join(programs, compile.YAMLHostName))
		if err != nil {
			return "", err
		}
		files[compile.YAMLHostName] = File{Data: host, Executable: true}
	}
	return assemble(ctx, p, target, filepath.Join(programs, CLIName), files, record, dir)
}

// assemble adds the CLI, the licences and the record to upstream's files, and packs them.
func assemble(ctx context.Context, p *project.Project, target platform.Platform, cliPath string,
	files Files, record Record, dir string,
) (string, error) {
	cli, err := os.ReadFile(cliPath)
	if err != nil {
		return "", err
	}
	info, err := binary.CheckCLI(cli, p.Lock, target)
	if err != nil {
		return "", fmt.Errorf("%s: %w", cliPath, err)
	}
	s, err := p.Series()
	if err != nil {
		return "", err
	}
	record.Version, record.UpstreamCommit, record.SeriesSHA256 = p.Lock.CLIVersion(), p.Lock.Commit, s.Hash()
	record.GoVersion, record.Platform = info.GoVersion, target.String()
	text, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return "", err
	}
	ours, err := licences(ctx, p, info)
	if err != nil {
		return "", err
	}
	ours[RecordName] = File{Data: append(text, '\n')}
	for name, file := range ours {
		if theirs, taken := files[name]; taken {
			files[name+".upstream"] = theirs
		}
		files[name] = file
	}
	files[CLIName] = File{Data: cli, Executable: true}
	path := filepath.Join(dir, Name(p.Lock, target))
	p.Logf("Packing %s", filepath.Base(path))
	return path, textfile.WriteFrom(path, files.Write)
}
