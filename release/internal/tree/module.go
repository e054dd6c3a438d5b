package tree

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
)

// A Module is a Go module's archive in the module cache.
type Module struct {
	Path, Version string
	Zip, GoMod    string
	Dir           string // the unpacked files
	Sum           string // computed from the archive, not taken from the cache's record
}

// Download fetches a module through the go command, which checks it against the checksum database.
func Download(ctx context.Context, path, version string) (Module, error) {
	// Outside any module, so that no go.sum gains a line.
	dir, err := os.MkdirTemp("", "download-")
	if err != nil {
		return Module{}, err
	}
	defer os.RemoveAll(dir)
	return download(ctx, dir, path, version)
}

func download(ctx context.Context, dir, path, version string) (Module, error) {
	out, err := run.Go(dir).Output(ctx, "mod", "download", "-json", path+"@"+version)
	var reply struct {
		Module
		Error string
	}
	decodeErr := json.Unmarshal([]byte(out), &reply)
	switch {
	case reply.Error != "":
		return Module{}, fmt.Errorf("downloading %s", reply.Error)
	case err != nil:
		return Module{}, err
	case decodeErr != nil:
		return Module{}, fmt.Errorf("reading the reply of go mod download: %w", decodeErr)
	}
	reply.Sum, err = dirhash.HashZip(reply.Zip, dirhash.Hash1)
	if err != nil {
		return Module{}, fmt.Errorf("hashing %s: %w", reply.Zip, err)
	}
	return reply.Module, nil
}
