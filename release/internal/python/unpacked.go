package python

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// SameUnpacked reports whether two wheels, or two sdists, differ at most in their compression, which depends on the
// zlib that Python uses.
func SameUnpacked(a, b string) bool {
	hash := hashSdist
	if strings.HasSuffix(a, ".whl") {
		hash = hashWheel
	}
	first, second := sha256.New(), sha256.New()
	return hash(first, a) == nil && hash(second, b) == nil && string(first.Sum(nil)) == string(second.Sum(nil))
}

func hashSdist(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	data, err := textfile.ReadAll(unzipped, maxSdistSize)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func hashWheel(w io.Writer, path string) error {
	wheel, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer wheel.Close()
	for _, member := range wheel.File {
		content, err := member.Open()
		if err != nil {
			return err
		}
		data, err := textfile.ReadAll(content, textfile.MaxSize)
		content.Close()
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%q %o %q %q\n", member.Name, member.ExternalAttrs, member.Extra, data)
	}
	return nil
}
