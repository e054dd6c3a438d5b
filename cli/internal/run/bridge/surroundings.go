package bridge

import (
	"cmp"
	"maps"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/ciutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/gitutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

func (b *Backend) surroundings(project, name string) versions.Surroundings {
	self := lease.Self()
	return versions.Surroundings{
		Origin:      history.Origin{User: self.Username, Host: self.Hostname, PID: self.PID, Command: b.Invocation.Command},
		Environment: environment,
		Rekeys:      b.Invocation.traits.RewritesConfig,
		Config: func() config.Map {
			local, path, isHere := ConfigFile(project, name)
			if !isHere {
				return nil
			}
			file, err := workspace.LoadProjectStack(b.Sink, local, path)
			if err != nil {
				return nil
			}
			return file.Config
		},
	}
}

// ConfigFile returns where a stack's configuration file is or would be, if the working folder is in its project.
func ConfigFile(project, name string) (local *workspace.Project, path string, isHere bool) {
	local, path, err := workspace.DetectProjectStackPath(tokens.QName(name))
	return local, path, err == nil && string(local.Name) == project
}

// environment names the commit and the CI job. Upstream's fuller account is in a package that imports its backend.
func environment() map[string]string {
	ci := ciutil.DetectVars()
	found := map[string]string{
		backend.CISystem: string(ci.Name), backend.CIBuildID: ci.BuildID, backend.CIBuildNumer: ci.BuildNumber,
		backend.CIBuildURL: ci.BuildURL, backend.CIPRNumber: ci.PRNumber, backend.GitHead: ci.SHA,
	}
	if folder, err := os.Getwd(); err == nil {
		if repository, err := gitutil.GetGitRepository(folder); err == nil && repository != nil {
			if present, err := repository.Head(); err == nil {
				found[backend.GitHead] = present.Hash().String()
				found[backend.GitHeadName] = cmp.Or(ci.BranchName, present.Name().String())
			}
		}
	}
	maps.DeleteFunc(found, func(_, value string) bool { return value == "" })
	return found
}
