// Package binary tells from a Go program's bytes what it was built from.
package binary

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// CheckCLI refuses anything but the patched CLI of the lock's version, built for target.
func CheckCLI(program []byte, l lock.Lock, target platform.Platform) (*buildinfo.BuildInfo, error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the CLI has no Go build info: %w", err)
	case info.Path != compile.CLIPackage:
		return nil, fmt.Errorf("the CLI is another program, %q", info.Path)
	case info.Main.Version != l.Version:
		return nil, fmt.Errorf("the CLI is built from upstream %q, not %s", info.Main.Version, l.Version)
	case info.Main.Replace == nil || info.Main.Replace.Path != tree.Replacement:
		return nil, fmt.Errorf("the CLI is unpatched: it was built without -modfile=%s", tree.Modfile)
	case platformOf(info) != target:
		return nil, fmt.Errorf("the CLI is built for the wrong platform: %q, not %s", platformOf(info), target)
	// -trimpath keeps linker flags out of the build info. The linker ends a -X string with a zero byte.
	case !bytes.Contains(program, []byte(l.CLIVersion()+"\x00")):
		return nil, fmt.Errorf("the CLI does not carry the version %s", l.CLIVersion())
	}
	return info, checkSettings(info)
}

// checkSettings holds a program to build.env, which goreleaser only inherits.
func checkSettings(info *buildinfo.BuildInfo) error {
	recorded := []string{"GOWORK=off", "-buildvcs=false"} // Go records neither.
	for _, s := range info.Settings {
		recorded = append(recorded, s.Key+"="+s.Value, strings.TrimSuffix(s.Key+"="+s.Value, "=true"))
	}
	for _, setting := range run.Settings() {
		for want := range strings.FieldsSeq(strings.TrimPrefix(setting, "GOFLAGS=")) {
			if !slices.Contains(recorded, want) {
				return fmt.Errorf("the CLI was built without %s", want)
			}
		}
	}
	return nil
}

// CheckPlatform refuses a Go program that is not built for target. Other files pass.
func CheckPlatform(name string, file []byte, target platform.Platform) error {
	if info, err := buildinfo.Read(bytes.NewReader(file)); err == nil && platformOf(info) != target {
		return fmt.Errorf("%q is built for the wrong platform: %q, not %s", name, platformOf(info), target)
	}
	return nil
}

func platformOf(info *buildinfo.BuildInfo) platform.Platform {
	var p platform.Platform
	for _, s := range info.Settings {
		switch s.Key {
		case "GOOS":
			p.OS = s.Value
		case "GOARCH":
			p.Arch = s.Value
		}
	}
	return p
}
