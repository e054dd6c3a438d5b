package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// tree is the content of files, by path.
type tree map[string]string

func readTree(dir string) (tree, error) {
	files, folder := tree{}, os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			if data, err = fs.ReadFile(folder, path); err == nil {
				files[path] = string(data)
			}
		}
		// A running update deletes files.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return files, err
}

func (t tree) countEdition(edition string) int {
	count := 0
	for _, content := range t {
		if strings.Contains(content, edition+" edition") {
			count++
		}
	}
	return count
}

// comparison sorts every path that is on disk or in state.
type comparison struct {
	// recorded are the same in both.
	recorded tree
	// pending differ, and have a pending operation. lost differ, and have none.
	pending, lost []string
}

func compare(state testbed.State, files tree) comparison {
	inState, isPending := tree{}, map[string]bool{}
	for _, resource := range state.Resources {
		if resource.Type == "files:index:File" {
			inState[string(resource.ID)] = contentOf(resource)
		}
	}
	for _, operation := range state.PendingOperations {
		isPending[pathOf(operation.Resource)] = true
	}

	result := comparison{recorded: tree{}}
	paths := maps.Clone(files)
	maps.Copy(paths, inState)
	for path := range paths {
		content, exists := files[path]
		recorded, isRecorded := inState[path]
		switch {
		case exists && isRecorded && content == recorded:
			result.recorded[path] = content
		case isPending[path]:
			result.pending = append(result.pending, path)
		default:
			result.lost = append(result.lost, path)
		}
	}
	return result
}

func pathOf(resource apitype.ResourceV3) string {
	path, _ := resource.Inputs["path"].(string)
	return path
}

// contentOf needs an export with --show-secrets, in which a secret holds its value as JSON.
func contentOf(resource apitype.ResourceV3) string {
	content, _ := resource.Outputs["content"].(string)
	if secret, ok := resource.Outputs["secretContent"].(map[string]any); ok {
		plaintext, _ := secret["plaintext"].(string)
		_ = json.Unmarshal([]byte(plaintext), &content) // What does not parse will not match.
	}
	return content
}
