// Package deps checks that the CLI links the dependency versions that upstream pins, and tests with.
package deps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// ExceptionsFile lists each module that may differ, and why.
const ExceptionsFile = "release/dependency-exceptions.txt"

// A Difference is a module that the CLI links at another version than upstream's.
type Difference struct {
	Module   string
	Ours     string
	Upstream string // empty if upstream does not use the module
	Reason   string // empty if there is no exception for it
}

func (d Difference) String() string {
	if d.Upstream == "" {
		return fmt.Sprintf("%s %s, which upstream does not use", d.Module, d.Ours)
	}
	return fmt.Sprintf("%s %s, where upstream pins %s", d.Module, d.Ours, d.Upstream)
}

// A Result compares what the CLI links, on any platform, with upstream's go.mod.
type Result struct {
	Linked      int
	Differences []Difference
	Unneeded    []string // exceptions for modules that no longer differ
}

// Err is nil if the exceptions are exactly the differences.
func (r Result) Err() error {
	var problems []error
	for _, d := range r.Differences {
		if d.Reason == "" {
			problems = append(problems, fmt.Errorf("the CLI links %s: follow upstream in go.mod, or give the reason in %s", d, ExceptionsFile))
		}
	}
	for _, module := range r.Unneeded {
		problems = append(problems, fmt.Errorf("%s needs no exception: remove it from %s", module, ExceptionsFile))
	}
	return errors.Join(problems...)
}

// Compare reads the prepared copy. It compiles nothing.
func Compare(ctx context.Context, p *project.Project) (Result, error) {
	reasons, err := readExceptions(p.Path(ExceptionsFile))
	if err != nil {
		return Result{}, err
	}
	pinned, err := upstreamPins(p)
	if err != nil {
		return Result{}, err
	}
	linked, err := linkedModules(ctx, p)
	if err != nil {
		return Result{}, err
	}
	result := Result{Linked: len(linked)}
	for _, module := range slices.Sorted(maps.Keys(linked)) {
		if linked[module] != pinned[module] {
			result.Differences = append(result.Differences, Difference{module, linked[module], pinned[module], reasons[module]})
			delete(reasons, module)
		}
	}
	result.Unneeded = slices.Sorted(maps.Keys(reasons))
	return result, nil
}

func readExceptions(path string) (map[string]string, error) {
	data, err := textfile.Read(path, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	lines, err := textfile.Lines(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	reasons := map[string]string{}
	for _, line := range lines {
		if len(line.Fields) == 1 {
			return nil, fmt.Errorf("%s: line %d: give the reason after %s", path, line.Number, line.Fields[0])
		} else if len(line.Fields) > 1 {
			reasons[line.Fields[0]] = strings.Join(line.Fields[1:], " ")
		}
	}
	return reasons, nil
}

// upstreamPins maps a module to its version, or to the path and version of its replacement.
func upstreamPins(p *project.Project) (map[string]string, error) {
	mod, err := tree.ReadModfile(p.Path(tree.Dir, "go.mod"))
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for _, r := range mod.Require {
		pins[r.Mod.Path] = r.Mod.Version
	}
	for _, r := range mod.Replace {
		pins[r.Old.Path] = r.New.String()
	}
	// Upstream builds against the SDK of the same commit, whatever its go.mod requires.
	pins[lock.SDKModule] = p.Lock.Version
	return pins, nil
}

func linkedModules(ctx context.Context, p *project.Project) (map[string]string, error) {
	const format = "-f={{with .Module}}{{.Path}} {{with .Replace}}{{.Path}}@{{.Version}}{{else}}{{.Version}}{{end}}{{end}}"
	linked := map[string]string{}
	for _, target := range platform.All() {
		out, err := run.Go(p.Root).With("GOOS="+target.OS, "GOARCH="+target.Arch).
			Output(ctx, "list", "-modfile="+tree.Modfile, "-deps", format, compile.CLIPackage)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out) {
			if module, version, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " "); ok {
				linked[module] = version
			}
		}
	}
	delete(linked, project.Module)
	delete(linked, lock.PkgModule)
	return linked, nil
}
