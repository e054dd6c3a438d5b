package testbed

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Environ is an environment that holds no credential or Pulumi setting of the user's, and keeps every SDK off
// the network. Later variables override earlier ones.
func Environ(home string, extra ...string) []string {
	return slices.Concat(
		[]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir()},
		servers.IsolatedEnv(),
		[]string{"HOME=" + home, "PULUMI_HOME=" + filepath.Join(home, ".pulumi")},
		extra,
	)
}

// inheritedEnviron is the user's environment, but for Pulumi's settings and home folder.
func inheritedEnviron(home string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PULUMI_") })
	return append(env,
		"PULUMI_HOME="+filepath.Join(home, ".pulumi"),
		"PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
	)
}
