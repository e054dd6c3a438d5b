// Package watch reports upstream's changes to the code that we copy or work around. The patches do not touch that
// code, so it can change under a clean merge.
package watch

import (
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// ListFile says what to watch. Its own comment gives the format.
const ListFile = "release/watched-upstream.txt"

// A Topic is something of upstream's that our code depends on.
type Topic struct {
	Title string
	Ours  []string // paths in the project
	Spots []Spot
}

// A Spot is a file of upstream's, or a folder with all that is below it.
type Spot struct {
	Module string // "pkg" or "sdk"
	Path   string
	// Selectors narrow it: NAME takes the declaration of that name, and NAME( every one that calls it.
	Selectors []string
}

// ReadList reads ListFile at path.
func ReadList(path string) ([]Topic, error) {
	data, err := textfile.Read(path, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	lines, err := textfile.Lines(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var topics []Topic
	for _, line := range lines {
		if len(line.Fields) == 0 {
			continue
		}
		key, values, last := line.Fields[0], line.Fields[1:], len(topics)-1
		switch complete := len(values) > 0; {
		case complete && key == "topic":
			topics = append(topics, Topic{Title: strings.Join(values, " ")})
		case complete && last >= 0 && key == "ours":
			topics[last].Ours = append(topics[last].Ours, values...)
		case complete && last >= 0 && (key == "pkg" || key == "sdk"):
			topics[last].Spots = append(topics[last].Spots, Spot{key, values[0], values[1:]})
		default:
			return nil, fmt.Errorf("%s: line %d: write `topic TITLE`, and below it `ours PATH`, `pkg PATH` or `sdk PATH`", path, line.Number)
		}
	}
	return topics, nil
}
