package restore

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
)

// MissingConfigFile returns the path of the stack's configuration file, if its project is here and lacks it.
func (p *Plan) MissingConfigFile() string {
	_, path, isHere := bridge.ConfigFile(p.stack.Project, p.stack.Name)
	if _, err := os.Lstat(path); isHere && errors.Is(err, fs.ErrNotExist) {
		return path
	}
	return ""
}

// KnowsConfig is false if the configuration went with the history, as it does in upstream's removal.
func (p *Plan) KnowsConfig() bool {
	return len(p.past.Versions) > 0 || p.removal != nil && p.removal.Config != nil
}

// WriteConfigFile saves the last configuration that the stack ran with, and the key of the restored state.
func (p *Plan) WriteConfigFile(ctx context.Context, path string) error {
	file := &workspace.ProjectStack{}
	entry, err := p.past.NewestEntry(ctx)
	switch {
	case err != nil:
		return err
	case entry != nil:
		file.Config = entry.Config
	case p.removal != nil:
		file.Config = p.removal.Config
	}
	switch key := p.Restored.SecretsProviders; {
	case key == nil:
	case key.Type == passphrase.Type:
		err = passphrase.EditProjectStack(file, key.State)
	case key.Type == cloud.Type:
		err = cloud.EditProjectStack(file, key.State)
	}
	if err != nil {
		return err
	}
	return file.Save(path)
}
