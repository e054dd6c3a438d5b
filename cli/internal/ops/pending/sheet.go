package pending

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// heading is the row of a spreadsheet that says which columns hold the URN and the id.
type heading struct {
	line      int
	separator rune
	urn, id   int
}

// findHeading looks above the first URN. A heading of just the two, in order and at the top, is left to readColumns.
func findHeading(lines []string) (heading, bool) {
	for i, line := range lines {
		if strings.Contains(line, resource.URNPrefix) {
			break
		}
		for _, separator := range ",;\t" {
			cells := strings.Split(strings.ToLower(line), string(separator))
			column := func(title string) int {
				return slices.IndexFunc(cells, func(cell string) bool { return strings.Trim(cell, blanks+`"`) == title })
			}
			if found := (heading{i, separator, column("urn"), column("id")}); found.urn >= 0 && found.id >= 0 {
				return found, i > 0 || len(cells) > 2 || found.id < found.urn
			}
		}
	}
	return heading{}, false
}

func (h heading) read(lines []string) (pairs []Pair, _ error) {
	// The rows above are blanked, so that lines keep their numbers.
	rows := csv.NewReader(strings.NewReader(strings.Repeat("\n", h.line+1) + strings.Join(lines[h.line+1:], "\n")))
	rows.Comma, rows.Comment, rows.FieldsPerRecord, rows.TrimLeadingSpace = h.separator, '#', -1, h.separator != '\t'
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return pairs, nil
		} else if err != nil {
			return nil, err
		}
		row = append(row, make([]string, max(h.urn, h.id))...)
		switch name, id := strings.Trim(row[h.urn], blanks), strings.Trim(row[h.id], blanks); {
		case name == "" && id == "", strings.HasPrefix(row[0], "```"):
		case id == "":
			line, _ := rows.FieldPos(0)
			return nil, noID(line)
		default:
			pairs = append(pairs, Pair{name, resource.ID(id)})
		}
	}
}
