package bundle

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/mod/module"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

const thirdPartyName = "THIRD-PARTY-LICENSES"

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_.][\w-]+)?(\.md|\.txt)?$`)

// licences returns our licence and notice, and those of every module that the CLI links.
func licences(ctx context.Context, p *project.Project, cli *buildinfo.BuildInfo) (Files, error) {
	files := Files{}
	for _, name := range []string{"LICENSE", "NOTICE"} {
		data, err := os.ReadFile(p.Path(name))
		if err != nil {
			return nil, err
		}
		files[name] = File{Data: data}
	}
	cache, err := run.Go(p.Root).Line(ctx, "env", "GOMODCACHE")
	if err != nil {
		return nil, err
	}
	text, err := appendLicences(nil, cli.Main.Path+" "+cli.Main.Version, p.Path(tree.Dir))
	if err != nil {
		return nil, err
	}
	for _, m := range cli.Deps {
		if m.Replace != nil {
			m = m.Replace
		}
		if m.Path == project.Module {
			continue
		}
		path, err := module.EscapePath(m.Path)
		if err != nil {
			return nil, err
		}
		version, err := module.EscapeVersion(m.Version)
		if err != nil {
			return nil, err
		}
		if text, err = appendLicences(text, m.Path+" "+m.Version, filepath.Join(cache, path+"@"+version)); err != nil {
			return nil, err
		}
	}
	files[thirdPartyName] = File{Data: text}
	return files, nil
}

func appendLicences(text []byte, title, dir string) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("reading the licence of %s: %w", title, err)
	}
	for _, e := range entries {
		if e.IsDir() || !licenceName.MatchString(e.Name()) || filepath.Ext(e.Name()) == ".go" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "======== %s: %s\n\n%s\n", title, e.Name(), data)
	}
	return text, nil
}
