// Package input reads the files that people give to commands.
package input

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read refuses a file of over limit bytes before it reads any, and a pipe as soon as it has given that many.
func Read(source io.Reader, limit int64) ([]byte, error) {
	if file, ok := source.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
			return nil, tooLarge(limit)
		}
	}
	data, err := io.ReadAll(io.LimitReader(source, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

// Text drops the byte order mark that Windows adds, and converts PowerShell's UTF-16.
func Text(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func tooLarge(limit int64) error {
	size := fmt.Sprintf("%d KiB", limit>>10)
	if limit >= 1<<20 {
		size = fmt.Sprintf("%d MiB", limit>>20)
	}
	return fmt.Errorf("it is larger than %s, which is the limit; check that it is the right file", size)
}

// Passphrase reads one from a file.
func Passphrase(file string) (string, error) {
	source, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer source.Close()
	const longest = 64 << 10
	text, err := Read(source, longest)
	if err == nil {
		text, err = Text(text)
	}
	return strings.TrimSpace(string(text)), err
}
