// Package series reads and writes a quilt patch series: a folder of patches, and the file that orders them.
package series

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// MaxPatchSize limits one patch. Real ones are a few kilobytes.
const MaxPatchSize = 16 << 20

const listName = "series"

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,200}$`)
	diffStart   = regexp.MustCompile(`(?m)^(diff -|Index: |--- )`)
)

// A Patch is one file of the series.
type Patch struct {
	Name string
	Text string
}

// A Series is the patches in the order that they apply.
type Series []Patch

// New joins a header and a diff.
func New(name, header, diff string) (Patch, error) {
	if err := checkName(name); err != nil {
		return Patch{}, err
	}
	if line := diffStart.FindString(header); line != "" {
		return Patch{}, fmt.Errorf("%s: a line of the header starts with %q, as a diff does: reword it", name, line)
	}
	p := Patch{Name: name, Text: strings.TrimSpace(header) + "\n\n" + diff}
	return p, p.check()
}

// Header returns the text above the diff.
func (p Patch) Header() string {
	header := p.Text
	if at := diffStart.FindStringIndex(header); at != nil {
		header = header[:at[0]]
	}
	return strings.TrimSpace(header)
}

func (p Patch) check() error {
	if !diffStart.MatchString(p.Text) {
		return fmt.Errorf("%s changes nothing: drop it from the series", p.Name)
	}
	if !strings.Contains(p.Header(), "\n") {
		return fmt.Errorf("%s does not say why it exists: its header needs a subject line and, below it, the reason", p.Name)
	}
	return nil
}

func checkName(name string) error {
	if !namePattern.MatchString(name) || name == listName {
		return fmt.Errorf("%.80q cannot name a patch: use a plain file name, such as open-store.patch", name)
	}
	return nil
}

// Hash identifies the patches, their names and their order. It is the SHA-256 of what
// `sha256sum` prints for them in series order.
func (s Series) Hash() string {
	h := sha256.New()
	for _, p := range s {
		fmt.Fprintf(h, "%x  %s\n", sha256.Sum256([]byte(p.Text)), p.Name)
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// ParseList returns the patch names in a series file.
func ParseList(data []byte) ([]string, error) {
	lines, err := textfile.Lines(data)
	if err != nil {
		return nil, err
	}
	var names []string
	seen := map[string]bool{}
	for _, line := range lines {
		if len(line.Fields) == 0 {
			continue
		}
		name, options := line.Fields[0], strings.Join(line.Fields[1:], " ")
		if err := checkName(name); err != nil {
			return nil, fmt.Errorf("line %d: %w", line.Number, err)
		}
		if options != "" && options != "-p1" {
			return nil, fmt.Errorf("line %d: unexpected %.80q: list one patch a line, with no option but -p1", line.Number, options)
		}
		if seen[name] {
			return nil, fmt.Errorf("line %d: %s is listed twice: keep one", line.Number, name)
		}
		seen[name] = true
		names = append(names, name)
	}
	return names, nil
}

// readList returns the series file's bytes and names. An absent file is an empty series.
func readList(dir string) ([]byte, []string, error) {
	path := filepath.Join(dir, listName)
	data, err := textfile.Read(path, textfile.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	names, err := ParseList(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, names, nil
}

// Read reads the series in dir.
func Read(dir string) (Series, error) {
	_, names, err := readList(dir)
	if err != nil {
		return nil, err
	}
	var s Series
	for _, name := range names {
		text, err := textfile.Read(filepath.Join(dir, name), MaxPatchSize)
		if err != nil {
			return nil, fmt.Errorf("the series lists %s, which cannot be read: %w", name, err)
		}
		p := Patch{Name: name, Text: withUnixEndings(string(text))}
		if err := p.check(); err != nil {
			return nil, err
		}
		s = append(s, p)
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".patch") && namePattern.MatchString(e.Name()) && !slices.Contains(names, e.Name()) {
			return nil, fmt.Errorf("%s is not in the series: list it, or delete it", filepath.Join(dir, e.Name()))
		}
	}
	return s, nil
}

// withUnixEndings undoes what core.autocrlf or an editor did to a whole patch. One that only changes a file with
// CRLF endings still has plain ones on its own lines.
func withUnixEndings(text string) string {
	if strings.Count(text, "\n") == strings.Count(text, "\r\n") {
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text
}

// Write makes dir hold s, and deletes the patches that have left the series.
func (s Series) Write(dir string) error {
	oldList, oldNames, err := readList(dir)
	if err != nil {
		return err
	}
	var names []string
	for _, p := range s {
		names = append(names, p.Name)
		if err := textfile.Write(filepath.Join(dir, p.Name), []byte(p.Text)); err != nil {
			return err
		}
	}
	if slices.Equal(names, oldNames) {
		return nil
	}
	list, err := relist(oldList, names)
	if err != nil {
		return err
	}
	if err := textfile.Write(filepath.Join(dir, listName), list); err != nil {
		return err
	}
	for _, name := range oldNames {
		if !slices.Contains(names, name) {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// relist writes a series file for names that keeps the old one's comments: those at its top
// and bottom stay there, and the others move with the patch that they stand above.
func relist(old []byte, names []string) ([]byte, error) {
	lines, err := textfile.Lines(old)
	if err != nil {
		return nil, err
	}
	var list, comments string
	entries := map[string]string{}
	for _, line := range lines {
		switch {
		case len(line.Fields) > 0:
			entries[line.Fields[0]], comments = comments+line.Text+"\n", ""
		case len(entries) == 0:
			list += line.Text + "\n"
		default:
			comments += line.Text + "\n"
		}
	}
	for _, name := range names {
		if entries[name] == "" {
			entries[name] = name + "\n"
		}
		list += entries[name]
	}
	return []byte(list + comments), nil
}
