package team

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/routes"
)

// configured returns the stacks that have a configuration file. Only so can a bucket be found that is named for its stack.
func (t *Team) configured() (stacks []keys.Layout) {
	const probe = "STACK"
	_, file, isHere := bridge.ConfigFile(t.Map.Project, probe)
	before, after, _ := strings.Cut(filepath.Base(file), probe)
	files, _ := os.ReadDir(filepath.Dir(file)) // With none to read, there are none.
	for _, entry := range files {
		name, starts := strings.CutPrefix(entry.Name(), before)
		if name, ends := strings.CutSuffix(name, after); isHere && starts && ends && tokens.IsName(name) {
			stacks = append(stacks, keys.Layout{Project: t.Map.Project, Name: name})
		}
	}
	return stacks
}

// discover lists the folders that a rule's variables may stand for.
func (t *Team) discover(ctx context.Context, rule routes.Rule, folders routes.Folders, use Use) (found []keys.Layout, err error) {
	if folder, isLocal := localFolder(folders.Parent); isLocal && !exists(folder) {
		return nil, nil
	}
	parent, err := t.Connect(ctx, folders.Parent)
	if err != nil {
		return nil, err
	}
	if parent = parent.Optional(); use == Glance {
		parent = parent.Once()
	}
	var descend func(prefix string, below []string, known keys.Layout) error
	descend = func(prefix string, below []string, known keys.Layout) error {
		if !strings.Contains(strings.Join(below, ""), "${") {
			found = append(found, t.Map.Complete(rule, known))
			return nil
		}
		entries, err := parent.List(ctx, prefix, store.Shallow)
		for _, entry := range entries {
			name := path.Base(entry.Key)
			if more, fits := routes.Match(below[0], name, known); fits && entry.IsFolder && tokens.IsName(name) && name+"/" != keys.Root {
				err = cmp.Or(err, descend(entry.Key, below[1:], more))
			}
		}
		return err
	}
	err = descend("", folders.Below, keys.Layout{})
	return found, err
}

func localFolder(url string) (folder string, isLocal bool) {
	address, _, _ := strings.Cut(url, "?")
	folder, isLocal = strings.CutPrefix(address, "file://")
	if rest, isHome := strings.CutPrefix(folder, "~"); isHome {
		if self, err := user.Current(); err == nil {
			folder = filepath.Join(self.HomeDir, rest)
		}
	}
	return folder, isLocal
}

func exists(folder string) bool {
	_, err := os.Stat(folder)
	return !errors.Is(err, fs.ErrNotExist)
}

// isUnmade reports a missing folder that creating a stack would make. The part before the variables must be there, as
// upstream requires of any folder, or a share that is not mounted would pass for one with no stacks.
func (t *Team) isUnmade(url string) bool {
	folder, isLocal := localFolder(url)
	if !isLocal || exists(folder) {
		return false
	}
	return strings.Contains(url, "create_dir=") || slices.ContainsFunc(t.Map.Rules, func(rule routes.Rule) bool {
		folders, hasVariable := rule.Folders()
		parent, isLocal := localFolder(folders.Parent)
		return hasVariable && isLocal && strings.HasPrefix(folder, parent) && exists(parent)
	})
}
