package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Passphrase is in the environment of every CLI that is not bare.
const Passphrase = "testbed passphrase"

// Location is what a process needs to reach a backend. A servers.Backend is one.
type Location interface {
	URL() string
	Env() []string
}

// StackOptions are all optional.
type StackOptions struct {
	// Project is "project" by default, and Name is "dev".
	Project, Name string
	// UsePassphrase encrypts secrets with a key derived from Passphrase, which doubles the cost of a short
	// command. By default the key comes from a stand-in for Vault.
	UsePassphrase bool
	// InheritEnv passes on this process's environment, for a real backend's credentials. No test should set it.
	InheritEnv bool
}

// Stack is all that a CLI needs to work on one stack. Its fields may be changed between commands.
type Stack struct {
	Location      Location
	Project, Name string
	// Dir is the project folder.
	Dir      string
	Provider *Provider
	// Program is what the next command runs. A command that has started keeps its own.
	Program Program

	home    string
	options StackOptions
	vault   *vault
}

// NewStack sets up folders and a provider, and does not touch the backend: call Init or Restore next.
func NewStack(location Location, options StackOptions) (*Stack, error) {
	home, err := os.MkdirTemp("", "testbed-")
	if err != nil {
		return nil, err
	}
	s := &Stack{
		Location: location,
		Project:  cmp.Or(options.Project, "project"),
		Name:     cmp.Or(options.Name, "dev"),
		Dir:      filepath.Join(home, "project"),
		home:     home,
		options:  options,
		vault:    startVault(),
	}
	if s.Provider, err = StartProvider(); err == nil {
		err = os.Mkdir(s.Dir, 0o700)
	}
	if err == nil {
		project := fmt.Appendf(nil, "name: %q\nruntime: yaml\n", s.Project)
		err = os.WriteFile(filepath.Join(s.Dir, "Pulumi.yaml"), project, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close stops the provider and removes the folders. It leaves the backend as it is.
func (s *Stack) Close() error {
	if s.Provider != nil {
		s.Provider.Stop()
	}
	s.vault.Close()
	return os.RemoveAll(s.home)
}

// FullName is organization/project/stack.
func (s *Stack) FullName() string { return "organization/" + s.Project + "/" + s.Name }

// CheckpointKey is the key of the stack's checkpoint, when it is not compressed.
func (s *Stack) CheckpointKey() string { return ".pulumi/stacks/" + s.Project + "/" + s.Name + ".json" }

// JournalPrefix starts the keys of all of the stack's journals.
func (s *Stack) JournalPrefix() string { return ".pulumi/journal/" + s.Project + "/" + s.Name + "/" }

// LockPrefix starts the keys of the stack's locks.
func (s *Stack) LockPrefix() string { return ".pulumi/locks/" + s.FullName() + "/" }

// ConfigPath is the stack's Pulumi.<name>.yaml.
func (s *Stack) ConfigPath() string { return filepath.Join(s.Dir, "Pulumi."+s.Name+".yaml") }

// Init creates the stack in the backend.
func (s *Stack) Init(ctx context.Context, cli CLI) error {
	secrets := vaultURL
	if s.options.UsePassphrase {
		secrets = "passphrase"
	}
	_, err := s.Run(ctx, cli, "stack", "init", s.FullName(), "--secrets-provider", secrets)
	return err
}

// Start starts a command on the stack. Unless the CLI is bare, `up`, `preview`, `refresh` and `destroy` get the
// stack's Program, and all of those but `preview` get --yes and --skip-preview. Those come first, so
// --skip-preview=false in args overrides them.
func (s *Stack) Start(ctx context.Context, cli CLI, args ...string) (*Process, error) {
	if cli.isBare || len(args) == 0 || !slices.Contains([]string{"up", "preview", "refresh", "destroy"}, args[0]) {
		return Start(ctx, s.Command(cli, args...))
	}
	host, err := startProgramHost(s.Program)
	if err != nil {
		return nil, err
	}
	defaults := []string{args[0], "--client", host.address()}
	if args[0] != "preview" {
		defaults = append(defaults, "--yes", "--skip-preview")
	}
	process, err := start(ctx, s.Command(cli, append(defaults, args[1:]...)...), host)
	if err != nil {
		host.stop()
	}
	return process, err
}

// Run is Start and Wait. Any exit code but 0 is an error.
func (s *Stack) Run(ctx context.Context, cli CLI, args ...string) (Result, error) {
	process, err := s.Start(ctx, cli, args...)
	if err != nil {
		return Result{}, err
	}
	result := process.Wait()
	return result, result.Err()
}

// Command has the stack's folder and environment, and exactly the given arguments. Adjust it, for example to
// give it input, and pass it to the function Start.
func (s *Stack) Command(cli CLI, args ...string) *exec.Cmd {
	line := slices.Concat(cli.Wrapper, []string{cli.Path}, args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Stdin = s.home, cli.Stdin
	env := slices.Concat(s.Location.Env(), []string{cli.SearchPath(), "PULUMI_BACKEND_URL=" + s.Location.URL()})
	if !cli.isBare {
		cmd.Dir = s.Dir
		env = append(env,
			"PULUMI_STACK="+s.FullName(),
			"PULUMI_CONFIG_PASSPHRASE="+Passphrase,
			"VAULT_SERVER_URL="+s.vault.URL,
			fmt.Sprintf("PULUMI_DEBUG_PROVIDERS=%s:%d", providerName, s.Provider.server.port),
		)
	}
	base := Environ(s.home)
	if s.options.InheritEnv {
		base = inheritedEnviron(s.home)
	}
	cmd.Env = slices.Concat(base, env, cli.Env)
	return cmd
}

// Export parses what `stack export` prints. It takes flags such as --show-secrets.
func (s *Stack) Export(ctx context.Context, cli CLI, flags ...string) (State, error) {
	result, err := s.Run(ctx, cli, append([]string{"stack", "export", "--stack", s.FullName()}, flags...)...)
	if err != nil {
		return State{}, err
	}
	return ParseExport([]byte(result.Stdout))
}

// Checkpoint reads the stack's state straight from storage, which costs no command. Of an unfinished stack it
// gives the last clean state.
func (s *Stack) Checkpoint(ctx context.Context, objects servers.Objects) (State, error) {
	data, err := objects.Get(ctx, s.CheckpointKey())
	if err != nil {
		return State{}, err
	}
	var envelope struct {
		Features   []string
		Checkpoint struct{ Latest apitype.DeploymentV3 }
	}
	if err := json.Unmarshal(data, &envelope); err != nil {
		return State{}, fmt.Errorf("parsing %s: %w", s.CheckpointKey(), err)
	}
	return State{DeploymentV3: envelope.Checkpoint.Latest, Features: envelope.Features}, nil
}
