package project

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// GoVersionFile names the Go that tests and builds releases. Another gives other bytes.
const GoVersionFile = ".go-version"

// GoVersion returns the releases' Go version as Go spells it: go1.26.8.
func (p *Project) GoVersion() (string, error) {
	data, err := textfile.Read(p.Path(GoVersionFile), textfile.MaxSize)
	if err != nil {
		return "", err
	}
	return "go" + strings.TrimPrefix(strings.TrimSpace(string(data)), "go"), nil
}

// CheckGo refuses a go command of another version than the releases'.
func (p *Project) CheckGo(ctx context.Context) error {
	want, err := p.GoVersion()
	if err != nil {
		return err
	}
	have, err := run.Go(p.Root).Line(ctx, "env", "GOVERSION")
	if err == nil && have != want {
		return fmt.Errorf("releases are built with %s, which %s names, and this is %s: set GOTOOLCHAIN=%[1]s", want, GoVersionFile, have)
	}
	return err
}

// CheckRef refuses a tag that is not the lock's version. Any other ref passes, as does none.
func (p *Project) CheckRef(ref string) error {
	if tag, ok := strings.CutPrefix(ref, "refs/tags/"); ok && tag != p.Lock.CLIVersion() {
		return fmt.Errorf("the tag is %q, but %s at that commit makes %s: commit the revision that you mean, and tag that commit",
			tag, lock.FileName, p.Lock.CLIVersion())
	}
	return nil
}
