// Package smoke tries a bundle on the platform that it was built for.
package smoke

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Program needs only the YAML host: Stash is built into the CLI.
const Program = `name: smoke
runtime: yaml
resources:
  note:
    type: pulumi:index:Stash
    properties:
      input: kept
outputs:
  note: ${note.output}
`

// Bundle unpacks a bundle and runs Deploy with its CLI.
func Bundle(ctx context.Context, p *project.Project, files bundle.Files) error {
	dir, err := os.MkdirTemp("", "smoke-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := files.Unpack(dir); err != nil {
		return err
	}
	return Deploy(ctx, p, filepath.Join(dir, bundle.CLIName), "PULUMI_DIY_BACKEND_JOURNALING=true")
}

// Deploy checks a CLI's version, then deploys, reads and destroys Program on a backend of its own.
func Deploy(ctx context.Context, p *project.Project, program string, env ...string) error {
	dir, err := os.MkdirTemp("", "smoke-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := textfile.Write(filepath.Join(dir, "Pulumi.yaml"), []byte(Program)); err != nil {
		return err
	}
	return deploy(ctx, p, isolated(program, dir).With(env...))
}

// isolated is a program in a project's folder, which is its backend too.
func isolated(program, dir string) run.Cmd {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PULUMI_") })
	return run.Cmd{Program: program, Dir: dir, Env: inherited}.With(
		"PULUMI_HOME="+filepath.Join(dir, "home"), "PULUMI_BACKEND_URL=file://"+dir, "PULUMI_CONFIG_PASSPHRASE=smoke",
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_HIDE_NOTIFICATIONS=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"PATH="+filepath.Dir(program)+string(os.PathListSeparator)+os.Getenv("PATH"),
	)
}

func deploy(ctx context.Context, p *project.Project, pulumi run.Cmd) error {
	for _, step := range []struct{ command, want string }{
		{"version", p.Lock.CLIVersion()},
		{"stack init smoke", ""},
		{"up --yes --skip-preview", ""},
		{"stack output note", "kept"},
		{"destroy --yes --skip-preview", ""},
	} {
		if err := expect(ctx, p, pulumi, step.command, step.want); err != nil {
			return err
		}
	}
	return nil
}

// expect runs a command, which must print want unless that is empty.
func expect(ctx context.Context, p *project.Project, program run.Cmd, command, want string) error {
	name := filepath.Base(program.Program)
	p.Logf("%s %s", name, command)
	out, err := program.Line(ctx, strings.Fields(command)...)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	if want != "" && out != want {
		return fmt.Errorf("%s %s printed %q, not %q", name, command, out, want)
	}
	return nil
}
