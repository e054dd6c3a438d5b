package smoke

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// pythonProject is Program in Python. inline.py runs the same code with no language host.
var pythonProject = map[string]string{
	"Pulumi.yaml": "name: smoke\nruntime:\n  name: python\n  options:\n    virtualenv: venv\n",
	"__main__.py": `import pulumi

pulumi.export("note", pulumi.Stash("note", input="kept").output)
`,
	"inline.py": `import runpy

from pulumi import automation


def program() -> None:
    runpy.run_path("__main__.py")


stack = automation.create_stack("smoke", project_name="inline", program=program)
print(stack.up().outputs["note"].value)
stack.destroy()
`,
}

// Wheel installs the wheel in the folder release as a user would, and deploys a Python program with it. The launcher
// takes its bundle, whose files are given, from the same folder.
func Wheel(ctx context.Context, p *project.Project, release string, files bundle.Files) error {
	dir, err := os.MkdirTemp("", "smoke-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for name, text := range pythonProject {
		err = errors.Join(err, textfile.Write(filepath.Join(dir, name), []byte(text)))
	}
	if err != nil {
		return err
	}
	installed := func(name string) run.Cmd {
		return isolated(filepath.Join(dir, "venv", "bin", name), dir).With(
			"PULUMI_JOURNALING_MIRROR="+release, "PULUMI_JOURNALING_CACHE="+filepath.Join(dir, "cache"))
	}
	wheel := assets.For(p.Lock).Wheel
	p.Logf("Installing %s", wheel)
	if err := (run.Cmd{Program: "python3", Dir: dir}).Run(ctx, "-m", "venv", "venv"); err != nil {
		return err
	}
	if err := installed("python").Run(ctx, "-m", "pip", "install", "--no-compile", filepath.Join(release, wheel)); err != nil {
		return err
	}
	if err := expect(ctx, p, installed("python"), "inline.py", "kept"); err != nil {
		return err
	}
	if !files.HasRealHost("python") {
		p.Logf("warning: the bundle's Python host is a stand-in, so the program ran only through the Automation API")
		return expect(ctx, p, installed("pulumi"), "version", p.Lock.CLIVersion())
	}
	return deploy(ctx, p, installed("pulumi"))
}
