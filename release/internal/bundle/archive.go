package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Limits on an archive, packed and unpacked. Real ones are a fifth of these or less.
const (
	MaxSize     = 1 << 30
	maxUnpacked = 2 << 30
	maxFiles    = 1000
)

const folder = "pulumi"

// A File is one member of an archive.
type File struct {
	Data       []byte
	Executable bool
}

func (f File) mode() os.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}

// Files is the flat pulumi/ folder that our bundles and upstream's archives hold, by base name.
type Files map[string]File

// Read unpacks an archive in memory.
func Read(r io.Reader) (Files, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("not a .tar.gz: %w", err)
	}
	files, room := Files{}, int64(maxUnpacked)
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// Only reading to the end checks gzip's checksum.
			_, err := textfile.ReadAll(unzipped, textfile.MaxSize)
			return files, err
		} else if err != nil {
			return nil, err
		}
		dir, name := path.Split(path.Clean(header.Name))
		if header.Typeflag == tar.TypeDir && dir == "" && (name == folder || name == ".") {
			continue
		}
		if header.Typeflag != tar.TypeReg || dir != folder+"/" {
			return nil, fmt.Errorf("%q is not a plain file directly under %s/", header.Name, folder)
		}
		if _, twice := files[name]; twice {
			return nil, fmt.Errorf("%q is in the archive twice", header.Name)
		}
		if room -= header.Size; room < 0 || len(files) == maxFiles {
			return nil, fmt.Errorf("%w: the limit is %d files and %d bytes unpacked", textfile.ErrTooLarge, maxFiles, int64(maxUnpacked))
		}
		data := make([]byte, header.Size)
		if _, err := io.ReadFull(archive, data); err != nil {
			return nil, fmt.Errorf("%q: %w", header.Name, err)
		}
		files[name] = File{Data: data, Executable: header.Mode&0o111 != 0}
	}
}

// Open is Read for a file on disk.
func Open(path string) (Files, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f)
}

// Names lists the files in order.
func (files Files) Names() []string { return slices.Sorted(maps.Keys(files)) }

// Write packs the files. The bytes depend on nothing else: not the time, the user or the umask.
func (files Files) Write(w io.Writer) error {
	stamp := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o755, ModTime: stamp}); err != nil {
		return err
	}
	for _, name := range files.Names() {
		f := files[name]
		header := &tar.Header{Name: folder + "/" + name, Mode: int64(f.mode()), Size: int64(len(f.Data)), ModTime: stamp}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.Data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// Unpack writes the files into dir.
func (files Files) Unpack(dir string) error {
	for name, f := range files {
		if err := os.WriteFile(filepath.Join(dir, name), f.Data, f.mode()); err != nil {
			return err
		}
	}
	return nil
}
