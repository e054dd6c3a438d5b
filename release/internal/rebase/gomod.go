package rebase

import (
	"context"
	"errors"
	"go/version"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// follow moves the module in dir from one upstream go.mod to another. `go get` would only raise
// versions, so after a step back the CLI would not link what upstream pins.
func follow(ctx context.Context, p *project.Project, dir string, from, to *modfile.File) error {
	path := filepath.Join(dir, "go.mod")
	ours, err := tree.ReadModfile(path)
	if err != nil {
		return err
	}
	before, after := requirements(from), requirements(to)
	for _, r := range ours.Require {
		// A direct requirement that differed from upstream's was our own choice.
		if r.Mod.Path == lock.PkgModule || r.Mod.Path == lock.SDKModule {
			err = errors.Join(err, ours.AddRequire(r.Mod.Path, p.Lock.Version))
		} else if pin := after[r.Mod.Path]; pin != "" && (r.Indirect || r.Mod.Version == before[r.Mod.Path]) {
			err = errors.Join(err, ours.AddRequire(r.Mod.Path, pin))
		}
	}
	// Go ignores a dependency's replace directives, so ours repeat upstream's.
	wanted := replacements(to)
	for module, r := range replacements(from) {
		if wanted[module] == nil {
			err = errors.Join(err, ours.DropReplace(module, r.Old.Version))
		}
	}
	for _, r := range to.Replace {
		if wanted[r.Old.Path] != nil {
			err = errors.Join(err, ours.AddReplace(r.Old.Path, r.Old.Version, r.New.Path, r.New.Version))
		}
	}
	ours.Cleanup()
	text, formatErr := ours.Format()
	if err := errors.Join(err, formatErr); err != nil {
		return err
	}
	if err := os.WriteFile(path, text, 0o644); err != nil {
		return err
	}
	return run.Go(dir).Show(ctx, p.Log, "mod", "tidy")
}

// warnOfOldGo matters because a maintainer's go command fetches a newer Go unasked, and the workflows' does not.
func warnOfOldGo(p *project.Project) error {
	pinned, errPinned := p.GoVersion()
	mod, errMod := tree.ReadModfile(p.Path("go.mod"))
	if err := errors.Join(errPinned, errMod); err != nil {
		return err
	}
	if version.Compare(pinned, "go"+mod.Go.Version) < 0 {
		p.Logf("warning: go.mod now needs Go %s: raise %s, or no workflow can build", mod.Go.Version, project.GoVersionFile)
	}
	return nil
}

func requirements(mod *modfile.File) map[string]string {
	versions := map[string]string{}
	for _, r := range mod.Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions
}

// replacements leaves out those that point at folders of upstream's repository.
func replacements(mod *modfile.File) map[string]*modfile.Replace {
	byModule := map[string]*modfile.Replace{}
	for _, r := range mod.Replace {
		if r.New.Version != "" {
			byModule[r.Old.Path] = r
		}
	}
	return byModule
}
