package main

import (
	"errors"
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

// write opens the file with one more flag: os.O_EXCL to create it, or os.O_TRUNC to update it.
func (f file) write(root *os.Root, flag int) error {
	mode := fs.FileMode(0o644)
	if f.isSecret {
		mode = 0o600
	}
	if err := root.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	out, err := root.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	if err = out.Chmod(mode); err == nil {
		_, err = out.WriteString(f.content)
	}
	return errors.Join(err, out.Close())
}
