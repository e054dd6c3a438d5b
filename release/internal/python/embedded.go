package python

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Where the manifest is in the wheel, and below the sdist's top folder.
const (
	WheelMember = "pulumi_journaling/manifest.json"
	SdistMember = "launcher-py/src/" + WheelMember
)

// maxSdistSize limits the unpacked sdist. A real one is about 100 KB.
const maxSdistSize = 100 << 20

// EmbeddedManifest returns the manifest in a wheel or an sdist.
func EmbeddedManifest(file string) ([]byte, error) {
	read := sdistManifests
	if strings.HasSuffix(file, ".whl") {
		read = wheelManifests
	}
	found, err := read(file)
	if err != nil {
		return nil, err
	}
	// Of two copies, an installer might take the one that we did not check.
	if len(found) != 1 {
		return nil, fmt.Errorf("it must embed exactly one manifest.json, and has %d", len(found))
	}
	return found[0], nil
}

func wheelManifests(file string) ([][]byte, error) {
	wheel, err := zip.OpenReader(file)
	if err != nil {
		return nil, err
	}
	defer wheel.Close()
	var found [][]byte
	for _, member := range wheel.File {
		if path.Clean(member.Name) != WheelMember || len(found) > 1 {
			continue
		}
		content, err := member.Open()
		if err != nil {
			return nil, err
		}
		data, err := textfile.ReadAll(content, textfile.MaxSize)
		content.Close()
		if err != nil {
			return nil, err
		}
		found = append(found, data)
	}
	return found, nil
}

func sdistManifests(file string) ([][]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return nil, err
	}
	want := path.Join(strings.TrimSuffix(filepath.Base(file), ".tar.gz"), SdistMember)
	var found [][]byte
	for size, sdist := int64(0), tar.NewReader(unzipped); ; {
		header, err := sdist.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		if size += min(header.Size, maxSdistSize) + 512; size > maxSdistSize {
			return nil, fmt.Errorf("%w: the limit is %d bytes unpacked", textfile.ErrTooLarge, maxSdistSize)
		}
		if path.Clean(header.Name) == want {
			data, err := textfile.ReadAll(sdist, textfile.MaxSize)
			if err != nil {
				return nil, err
			}
			found = append(found, data)
		}
	}
}
