package verify

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
)

// A Report is the outcome of a verification, and its JSON form.
type Report struct {
	OK         bool                     `json:"ok"`
	Repository string                   `json:"repository"`
	Tag        string                   `json:"tag"`
	Commit     string                   `json:"commit"`
	Prebuilt   bool                     `json:"prebuilt"`
	Assets     map[string]assets.Digest `json:"assets"`
	Checks     []Check                  `json:"checks"`
	NotProven  []string                 `json:"notProven"`
}

// A Check is one test of one asset.
type Check struct {
	Name    string `json:"name"`
	Asset   string `json:"asset"`
	OK      bool   `json:"ok"`
	Problem string `json:"problem,omitempty"`
}

func (r *Report) add(name, asset string, problem error) {
	check := Check{Name: name, Asset: asset, OK: problem == nil}
	if problem != nil {
		r.OK, check.Problem = false, problem.Error()
	}
	r.Checks = append(r.Checks, check)
}

// Err is nil if every check passed.
func (r *Report) Err() error {
	if r.OK {
		return nil
	}
	var failed []Check
	for _, c := range r.Checks {
		if !c.OK {
			failed = append(failed, c)
		}
	}
	return fmt.Errorf("%d of %d checks failed; first, %s: %s",
		len(failed), len(r.Checks), printable(failed[0].Asset), printable(failed[0].Problem))
}

// WriteTable writes the report for a person.
func (r *Report) WriteTable(w io.Writer) error {
	fmt.Fprintf(w, "%s %s, commit %s\n\n", r.Repository, r.Tag, printable(r.Commit))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RESULT\tCHECK\tASSET")
	for _, c := range r.Checks {
		if c.OK {
			fmt.Fprintf(table, "ok\t%s\t%s\n", c.Name, c.Asset)
		} else {
			fmt.Fprintf(table, "FAILED\t%s\t%s: %s\n", c.Name, printable(c.Asset), printable(c.Problem))
		}
	}
	if len(r.NotProven) > 0 {
		fmt.Fprintf(table, "\nNot proven:\n- %s\n", strings.Join(r.NotProven, "\n- "))
	}
	return table.Flush()
}

// printable keeps what an uploader wrote from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
