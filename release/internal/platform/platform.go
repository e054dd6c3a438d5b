// Package platform names the systems that we ship for.
package platform

import (
	"fmt"
	"runtime"
	"strings"
)

// A Platform is a GOOS and a GOARCH.
type Platform struct{ OS, Arch string }

// All returns every supported platform, in the order that reports use.
func All() []Platform {
	return []Platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}
}

// String spells the platform as upstream's archives do: linux-x64.
func (p Platform) String() string {
	return p.OS + "-" + strings.Replace(p.Arch, "amd64", "x64", 1)
}

// Parse accepts upstream's spelling (linux-x64) and Go's (linux/amd64).
func Parse(name string) (Platform, error) {
	spelling := strings.NewReplacer("/", "-", "_", "-", "amd64", "x64").Replace(strings.ToLower(name))
	for _, p := range All() {
		if p.String() == spelling {
			return p, nil
		}
	}
	return Platform{}, fmt.Errorf("unsupported platform %q: the supported ones are %v", name, All())
}

// Host returns the platform that this program runs on.
func Host() (Platform, error) {
	return Parse(runtime.GOOS + "-" + runtime.GOARCH)
}
