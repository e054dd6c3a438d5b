package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
)

// OutlastingCure is what to do about a folder that [Outlasting] has found.
const OutlastingCure = "To journal, keep all of " + keys.Root + " in one place, or make " + keys.Journals + " a lasting volume or link too."

// Outlasting returns a folder of checkpoints that is a volume or a link of its own while the journal's folder is not,
// or "". Whoever arranged that keeps the checkpoints and may well not keep the rest, and a guard is useless alone.
func Outlasting(backend string) string {
	root, stacks := filepath.Join(backend, keys.Root), filepath.Join(backend, keys.Stacks)
	home, err := os.Stat(root)
	if err != nil {
		return ""
	}
	isApart := func(folder string) bool {
		info, err := os.Lstat(folder)
		return err == nil && (info.Mode()&fs.ModeSymlink != 0 || device(info) != device(home) || isMountRoot(folder))
	}
	if isApart(filepath.Join(backend, keys.Journals)) {
		return ""
	}
	if isApart(stacks) {
		return stacks
	}
	projects, _ := os.ReadDir(stacks)
	for _, project := range projects {
		folder := filepath.Join(stacks, project.Name())
		if !project.Type().IsRegular() && isApart(folder) && !isApart(filepath.Join(backend, keys.Journals, project.Name())) {
			return folder
		}
	}
	return ""
}

func device(info fs.FileInfo) any { return info.Sys().(*syscall.Stat_t).Dev }
