package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/filestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
)

func (e *examination) tryFolder(context.Context) []Check {
	if e.Folder == "" {
		return nil
	}
	locking := Check{Group: Behaviour, Name: "locking", Result: OK, Detail: "a file lock keeps others out"}
	renaming := Check{Group: Behaviour, Name: "renaming", Result: OK, Detail: "a file can take another's place"}
	lockingErr, renamingErr := filestore.Probe(e.Folder)
	if lockingErr != nil {
		locking.Error = lockingErr.Error()
		locking = locking.fault(Journaling, "file locks do not work", e.conditionsCure())
	}
	if renamingErr != nil {
		renaming.Error = renamingErr.Error()
		renaming = renaming.fault(Updates, "no state can be saved",
			"Keep state on a file system that can rename one file over another.")
	}
	checks := []Check{locking, renaming}
	if kept := layout.Outlasting(e.pathOf("")); kept != "" {
		volumes := Check{Group: Behaviour, Name: "volumes", Error: kept + " is a volume or a link, and the journal's folder is not"}
		checks = append(checks, volumes.fault(Journaling, "a journal might not last as the checkpoint does", layout.OutlastingCure))
	}
	return checks
}

// noteNewFolders returns a function that removes the folders that scratch keys will have made, if they are empty.
func (e *examination) noteNewFolders(areas []*area) (remove func()) {
	var absent []string
	if e.Folder != "" && !e.ReadOnly {
		needed := []string{keys.Scratch}
		for _, a := range areas {
			needed = append(needed, a.folder+seriesFolder, a.folder+probesFolder)
		}
		for _, key := range needed {
			for folder := path.Dir(e.Prefix + key); folder != "."; folder = path.Dir(folder) {
				name := filepath.Join(e.Folder, folder)
				if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
					absent = append(absent, name)
				}
			}
		}
	}
	slices.Sort(absent)
	return func() {
		if slices.Contains(absent, e.pathOf(".pulumi")) {
			e.removeLockFiles()
		}
		for _, name := range slices.Backward(slices.Compact(absent)) {
			_ = os.Remove(name) // Another process may have put something there since.
		}
	}
}

func (e *examination) pathOf(key string) string { return filepath.Join(e.Folder, e.Prefix+key) }

// removeLockFiles empties the store's own folder, unless a CLI has logged in meanwhile and may hold one of its files.
func (e *examination) removeLockFiles() {
	files, _ := os.ReadDir(e.pathOf(keys.Scratch))
	if _, err := os.Lstat(e.pathOf(keys.Meta)); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "lock-") {
			_ = os.Remove(e.pathOf(keys.Scratch + file.Name()))
		}
	}
}
