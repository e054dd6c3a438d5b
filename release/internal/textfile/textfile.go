// Package textfile reads and writes the small files that maintainers edit by hand.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize limits a line-based file. Real ones are about a kilobyte.
const MaxSize = 1 << 20

// ErrTooLarge reports input past its stated limit.
var ErrTooLarge = errors.New("too large")

// A Line is one line of a file.
type Line struct {
	Number int
	Text   string   // as written, without its line ending
	Fields []string // the words before any comment
}

// ReadAll reads r to its end, and refuses more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	return data, err
}

// Read reads a file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := ReadAll(f, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Lines splits text with any line ending and byte order mark. A word that starts with # begins a comment.
func Lines(data []byte) ([]Line, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, MaxSize)
	}
	data, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	var lines []Line
	for raw := range strings.Lines(text) {
		line := Line{Number: len(lines) + 1, Text: strings.TrimSuffix(raw, "\n")}
		for _, word := range strings.Fields(raw) {
			if word[0] == '#' {
				break
			}
			if !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl) {
				return nil, fmt.Errorf("line %d is not text: save the file as UTF-8", line.Number)
			}
			line.Fields = append(line.Fields, word)
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// Write replaces a file in one step, and leaves it untouched if it already holds data.
func Write(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return WriteFrom(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteFrom replaces a file with what fill writes, unless fill fails.
func WriteFrom(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(fill(f), f.Chmod(0o644), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Copy is Write with another file's bytes.
func Copy(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return Write(to, data)
}
