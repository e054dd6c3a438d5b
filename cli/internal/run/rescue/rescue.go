// Package rescue keeps a run's state on this machine while the store will not take it.
//
// A rescue file is what `pulumi stack export` writes, with one more field that says where in which run it stands:
//
//	{"version":3,"rescue":{"stack":"organization/app/dev","epoch":"<epoch>","entries":9,
//	 "lineage":"<id>","changed":["<urn>"],"backend":"<url>"},"deployment":{}}
package rescue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

type origin struct {
	Stack   tokens.QName   `json:"stack"`
	Epoch   wal.ID         `json:"epoch"`
	Entries int            `json:"entries"`
	Lineage wal.ID         `json:"lineage,omitzero"`
	Changed []resource.URN `json:"changed"`
	Backend string         `json:"backend,omitempty"`
}

type file struct {
	Version    int                   `json:"version"`
	Features   []string              `json:"features,omitempty"`
	Rescue     *origin               `json:"rescue"`
	Deployment *apitype.DeploymentV3 `json:"deployment"`
}

// Shelf is where one stack's rescue files go.
type Shelf struct {
	Stack keys.Layout
	// Backend is the URL without credentials. A copy of the backend has the same stacks and journals, and another URL.
	Backend string
	// Folders are tried in order, since the disk that failed the store may hold the first.
	Folders []string
}

// Folders returns the chosen folder, if there is one, and then those to fall back on.
func Folders(chosen string) []string {
	home, _ := workspace.GetPulumiPath("rescue")
	return slices.DeleteFunc([]string{chosen, home, os.TempDir(), "."}, func(folder string) bool { return folder == "" })
}

func (s Shelf) name(epoch wal.ID) string {
	return url.PathEscape(fmt.Sprintf("%s.%s.%s.rescue.json", s.Stack.Project, s.Stack.Name, epoch))
}

// Write saves a run's state in place of what it saved before, and sets its File.
func (s Shelf) Write(state *journal.Rescued) error {
	data, err := checkpoint.Marshal(file{
		state.Version, state.Features, &origin{s.Stack.FullName(), state.Epoch, state.Entries, state.Lineage, state.Changed, s.Backend}, state.Deployment,
	})
	if err != nil {
		return err
	}
	var failures error
	for _, folder := range s.Folders {
		if state.File, err = writeIn(folder, s.name(state.Epoch), data); err == nil {
			return nil
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// writeIn replaces the file in one step, so that a kill leaves the old one or the new. A new file has the mode 0600.
func writeIn(folder, name string, data []byte) (string, error) {
	path, err := filepath.Abs(filepath.Join(folder, name))
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(data))
	}
	if err != nil {
		return "", err
	}
	return path, nil
}

// Find returns the furthest state that this user's run of an epoch left here, or nil.
func (s Shelf) Find(epoch wal.ID) (best *journal.Rescued) {
	for _, path := range s.paths(epoch) {
		if state, err := s.Read(path); err == nil && state.Epoch == epoch && (best == nil || state.Entries > best.Entries) {
			best = state
		}
	}
	return best
}

// Remove deletes an epoch's files, which the store no longer needs. It leaves any that another backend may still need:
// one that stays does no harm.
func (s Shelf) Remove(epoch wal.ID) {
	for _, path := range s.paths(epoch) {
		if f, err := s.read(path); err == nil && f.Rescue.Backend == s.Backend {
			_ = os.Remove(path)
		}
	}
}

// paths passes over what another user has put in a shared folder.
func (s Shelf) paths(epoch wal.ID) (paths []string) {
	for _, folder := range s.Folders {
		path, _ := filepath.Abs(filepath.Join(folder, s.name(epoch)))
		if info, err := os.Lstat(path); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			paths = append(paths, path)
		}
	}
	return paths
}

// Read reads a rescue file of the shelf's stack from anywhere.
func (s Shelf) Read(path string) (*journal.Rescued, error) {
	state, name, err := s.ReadAny(path)
	if err == nil && name != s.Stack.FullName() {
		return nil, fmt.Errorf("%s is a rescue file of %s, and not of %s", path, name, s.Stack.FullName())
	}
	return state, err
}

// ReadAny is Read for a stack that may have been renamed since. It also returns the name that the file has for it.
func (s Shelf) ReadAny(path string) (*journal.Rescued, tokens.QName, error) {
	f, err := s.read(path)
	if err != nil {
		return nil, "", err
	}
	return &journal.Rescued{
		File: path, Epoch: f.Rescue.Epoch, Entries: f.Rescue.Entries, Lineage: f.Rescue.Lineage, Changed: f.Rescue.Changed,
		TypedDeployment: apitype.TypedDeployment{Version: f.Version, Features: f.Features, Deployment: f.Deployment},
	}, f.Rescue.Stack, nil
}

func (s Shelf) read(path string) (*file, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := checkpoint.ReadSaved(source)
	var f file
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not a rescue file: %w", path, err)
	case f.Rescue == nil || f.Rescue.Epoch.IsZero() || f.Deployment == nil:
		return nil, fmt.Errorf("%s does not say which run it is from, so it could overwrite newer state. It is an export, or "+
			"a rescue file of the first release: compare it with `pulumi stack export --stack %s`", path, s.Stack.FullName())
	}
	return &f, nil
}
