package main

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/types/known/structpb"
)

// file is the inputs of a files:index:File, which are also its outputs.
type file struct {
	path, content string
	isSecret      bool
}

// fileFrom sees plain strings: the engine unwraps secrets for this provider, and marks them again in its replies.
func fileFrom(properties *structpb.Struct) file {
	fields := properties.GetFields()
	f := file{path: fields["path"].GetStringValue(), isSecret: fields["secretContent"] != nil}
	f.content = fields[f.contentProperty()].GetStringValue()
	return f
}

func (f file) contentProperty() string {
	if f.isSecret {
		return "secretContent"
	}
	return "content"
}

func (f file) properties() *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{
		"path":              structpb.NewStringValue(f.path),
		f.contentProperty(): structpb.NewStringValue(f.content),
	}}
}

// write puts the whole file in place at once, so that a kill leaves no half of one. publish is a link to create it,
// which fails if it exists, or a rename to update it.
func (f file) write(root *os.Root, publish func(from, to string) error) error {
	mode := fs.FileMode(0o644)
	if f.isSecret {
		mode = 0o600
	}
	if err := root.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	staged := ".staged-" + rand.Text()
	defer root.Remove(staged) //nolint:errcheck // A rename leaves nothing to remove.
	if err := root.WriteFile(staged, []byte(f.content), mode); err != nil {
		return err
	}
	return publish(staged, f.path)
}
