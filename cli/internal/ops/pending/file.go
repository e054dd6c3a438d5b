package pending

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/input"
)

const maxFileSize = 16 << 20

// ReadPairs reads URNs and ids, as JSON or in two columns. operations are those pending, whose URNs tell where the
// first column ends, since both a URN and an id may hold any separator.
func ReadPairs(file io.Reader, operations []Operation) (pairs []Pair, err error) {
	data, err := input.Read(file, maxFileSize)
	if err != nil {
		return nil, err
	}
	if data, err = input.Text(data); err != nil || !utf8.Valid(data) || bytes.Contains(data, []byte{0}) {
		return nil, errors.New("it is not text in UTF-8 or UTF-16; save it as CSV in UTF-8")
	}
	if trimmed := bytes.TrimSpace(data); bytes.HasPrefix(trimmed, []byte("{")) || bytes.HasPrefix(trimmed, []byte("[")) {
		pairs, err = readJSON(data)
	} else {
		lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
		if found, ok := findHeading(lines); ok {
			pairs, err = found.read(lines)
		} else {
			pairs, err = readColumns(lines, operations)
		}
	}
	if err == nil && len(pairs) == 0 {
		err = errors.New("it gives no URN and id")
	}
	return pairs, err
}

func readJSON(data []byte) ([]Pair, error) {
	var document any
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // A long id must not be rounded.
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}

	items, isList := document.([]any)
	if object, _ := document.(map[string]any); !isList {
		// The output of `list --json` with ids added, a file for `pulumi import`, one pair, or ids by URN.
		if items, isList = field(object, "operations", "resources").([]any); !isList && field(object, "urn") != nil {
			items = []any{object}
		} else if !isList {
			for _, name := range slices.Sorted(maps.Keys(object)) {
				items = append(items, []any{name, object[name]})
			}
		}
	}
	var pairs []Pair
	for i, item := range items {
		var name, id any
		if object, ok := item.(map[string]any); ok {
			if operation := field(object, "operation"); operation != nil && (operation != "create" || field(object, "id") == nil) {
				continue
			}
			name, id = field(object, "urn", "name"), field(object, "id")
		} else if two, _ := item.([]any); len(two) == 2 {
			name, id = two[0], two[1]
		}
		pair := Pair{jsonText(name), resource.ID(jsonText(id))}
		if pair.Name == "" || pair.ID == "" {
			return nil, fmt.Errorf(`entry %d is not like {"urn": "…", "id": "…"}`, i+1)
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

// field returns the first of some fields that an object has, in any case.
func field(object map[string]any, names ...string) any {
	for _, name := range names {
		for key, value := range object {
			if strings.EqualFold(key, name) {
				return value
			}
		}
	}
	return nil
}

func jsonText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	default:
		return ""
	}
}

const (
	blanks     = " \t\u00a0"
	separators = ",;|="
)

var closingQuotes = map[rune]string{'"': `"`, '\'': "'", '`': "`", '“': "”", '‘': "’"}

func readColumns(lines []string, operations []Operation) (pairs []Pair, err error) {
	var known []string
	for _, op := range operations {
		if known = append(known, string(op.URN)); op.URN.IsValid() {
			known = append(known, op.URN.Name())
		}
	}
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })

	for i, line := range lines {
		line = strings.Trim(line, blanks)
		if strings.HasPrefix(line, "|") { // A row of a Markdown table.
			line = strings.Trim(line, blanks+"|")
		}
		if strings.Trim(line, blanks+separators+"-:") == "" || strings.HasPrefix(line, "#") ||
			strings.HasPrefix(line, "sep=") || strings.HasPrefix(line, "```") {
			continue
		}
		name, id := splitRow(line, known)
		isHeading := slices.Contains([]string{"urn", "name", "resource"}, strings.ToLower(name)) && strings.HasSuffix(strings.ToLower(id), "id")
		switch {
		case isHeading && len(pairs) == 0 && !slices.Contains(known, name):
		case id == "":
			return nil, noID(i + 1)
		default:
			pairs = append(pairs, Pair{name, resource.ID(id)})
		}
	}
	return pairs, nil
}

func noID(line int) error {
	return fmt.Errorf("line %d has no id for its URN; give one, or take the line out to leave that create pending", line)
}

func splitRow(line string, known []string) (name, id string) {
	name, rest, isQuoted := cutQuoted(line)
	if !isQuoted {
		end := strings.IndexAny(line, blanks+separators)
		if i := slices.IndexFunc(known, func(name string) bool {
			after, ok := strings.CutPrefix(line, name)
			return ok && (after == "" || strings.IndexAny(after, blanks+separators) == 0)
		}); i >= 0 {
			end = len(known[i])
		} else if end < 0 {
			end = len(line)
		}
		name, rest = line[:end], line[end:]
	}
	if rest = strings.TrimLeft(rest, blanks); strings.IndexAny(rest, separators) == 0 {
		separator := rest[:1]
		if rest = strings.TrimLeft(rest[1:], blanks); separator == "," || separator == ";" {
			rest = strings.TrimRight(rest, blanks+separator) // A spreadsheet pads its rows with empty cells.
		}
	}
	if id, _, isQuoted = cutQuoted(rest); !isQuoted {
		id, _, _ = strings.Cut(rest, "\t")
		id, _, _ = strings.Cut(id, " # ")
	}
	return name, strings.Trim(id, blanks)
}

// cutQuoted cuts a quoted cell from the start of text. Within it, a doubled quote stands for one.
func cutQuoted(text string) (cell, rest string, ok bool) {
	opening, size := utf8.DecodeRuneInString(text)
	closing := closingQuotes[opening]
	if closing == "" {
		return "", text, false
	}
	for rest = text[size:]; ; rest = rest[len(closing):] {
		var part string
		if part, rest, ok = strings.Cut(rest, closing); !ok {
			return "", text, false
		}
		if cell += part; !strings.HasPrefix(rest, closing) {
			return cell, rest, true
		}
		cell += closing
	}
}
