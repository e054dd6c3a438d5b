package pending

import (
	"bytes"
	"cmp"
	"encoding/csv"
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

// ReadPairs reads URNs and ids, as JSON or in columns. urns are those pending, which tell where the first column ends,
// since both a URN and an id may hold any separator.
func ReadPairs(file io.Reader, urns []resource.URN) (pairs []Pair, err error) {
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
		pairs, err = readColumns(strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(data)), "\n"), urns)
	}
	if err == nil && len(pairs) == 0 {
		err = errors.New("it gives no URN and id")
	}
	return pairs, err
}

// jsonID is a string, or a number with all its digits.
type jsonID string

func (id *jsonID) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*id = jsonID(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

// readJSON takes a list of pairs, the output of `list --json` with ids added to some creates, or ids by URN.
func readJSON(data []byte) (pairs []Pair, _ error) {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax)
	}
	var listed struct {
		Operations []struct {
			Operation, URN string
			ID             jsonID
		}
	}
	if json.Unmarshal(data, &listed.Operations) != nil && (json.Unmarshal(data, &listed) != nil || listed.Operations == nil) {
		var byURN map[string]jsonID
		if json.Unmarshal(data, &byURN) != nil {
			return nil, errors.New(`it is like neither [{"urn": "…", "id": "…"}] nor {"URN": "ID"}`)
		}
		for _, name := range slices.Sorted(maps.Keys(byURN)) {
			pairs = append(pairs, Pair{name, resource.ID(byURN[name])})
		}
		return pairs, nil
	}
	for i, entry := range listed.Operations {
		switch {
		case entry.Operation != "" && (entry.Operation != "create" || entry.ID == ""):
		case entry.URN == "" || entry.ID == "":
			return nil, fmt.Errorf(`entry %d is not like {"urn": "…", "id": "…"}`, i+1)
		default:
			pairs = append(pairs, Pair{entry.URN, resource.ID(entry.ID)})
		}
	}
	return pairs, nil
}

const (
	separators    = "\t,;|= "
	maxCellsInURN = 16
)

// cells cuts a line at a separator. It returns nothing if the line's quotes do not allow that.
func cells(line string, separator rune) []string {
	row := csv.NewReader(strings.NewReader(line))
	row.Comma, row.TrimLeadingSpace = separator, separator != '\t'
	found, _ := row.Read()
	for i := range found {
		found[i] = strings.TrimSpace(found[i])
	}
	return found
}

func readColumns(lines []string, urns []resource.URN) (pairs []Pair, _ error) {
	read := func(line string) Pair { return readTwo(line, urns) }
	for i, line := range lines {
		if heading, ok := readHeading(line); ok {
			read = heading
			lines = slices.Concat(make([]string, i+1), lines[i+1:]) // What stands above is a title.
			break
		} else if strings.Contains(line, resource.URNPrefix) {
			break
		}
	}
	for i, line := range lines {
		if bare := strings.Trim(line, separators); bare == "" || strings.HasPrefix(bare, "#") || strings.HasPrefix(line, "sep=") {
			continue
		}
		switch pair := read(line); {
		case len(pairs) == 0 && !isPending(pair.Name, urns) && strings.HasSuffix(strings.ToLower(" "+string(pair.ID)), " id"): // A heading.
		case pair.ID == "":
			return nil, fmt.Errorf("line %d has no id for its URN; give one, or take the line out to leave that create pending", i+1)
		default:
			pairs = append(pairs, pair)
		}
	}
	return pairs, nil
}

// readHeading knows a spreadsheet's row with `urn` and `id`, and returns how to read the rows below it.
func readHeading(line string) (func(string) Pair, bool) {
	for _, separator := range "\t,;|" {
		titles := cells(strings.ToLower(line), separator)
		urn, id := slices.Index(titles, "urn"), slices.Index(titles, "id")
		if urn >= 0 && id >= 0 && (len(titles) > 2 || id < urn) {
			return func(line string) Pair {
				row := append(cells(line, separator), make([]string, len(titles))...)
				return Pair{row[urn], resource.ID(row[id])}
			}, true
		}
	}
	return nil, false
}

// readTwo cuts a line after the longest pending URN that it starts with, or else after its shortest first cell. The id
// is all the rest, but for the empty cells with which a spreadsheet pads its rows.
func readTwo(line string, urns []resource.URN) Pair {
	if line = strings.TrimSpace(line); !strings.Contains(line, `"`) {
		line, _, _ = strings.Cut(line, " # ")
	}
	known, shortest := Pair{}, Pair{Name: line}
	for _, separator := range separators {
		row := cells(line, separator)
		for len(row) > 1 && row[len(row)-1] == "" {
			row = row[:len(row)-1]
		}
		for cut := 1; cut <= min(len(row), maxCellsInURN); cut++ {
			pair := Pair{strings.Join(row[:cut], string(separator)), resource.ID(strings.Join(row[cut:], string(separator)))}
			if len(pair.Name) > len(known.Name) && isPending(pair.Name, urns) {
				known = pair
			} else if len(pair.Name) < len(shortest.Name) {
				shortest = pair
			}
		}
	}
	return cmp.Or(known, shortest)
}

func isPending(name string, urns []resource.URN) bool {
	return slices.ContainsFunc(urns, func(urn resource.URN) bool { return isCalled(urn, name) })
}
