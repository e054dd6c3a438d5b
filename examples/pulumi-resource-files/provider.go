package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

//go:embed schema.json
var schema string

// killAtVar holds a pattern of file names. A create of such a file is never answered: see killCLI.
const killAtVar = "FILES_KILL_AT"

// killCLI stages a crash at the worst moment, when a resource exists and the CLI has not been told.
func killCLI() {
	_ = syscall.Kill(os.Getppid(), syscall.SIGKILL) // If that fails, the exit still cuts the create short.
	os.Exit(1)
}

type filesProvider struct {
	pulumirpc.UnimplementedResourceProviderServer
	root  *os.Root
	delay time.Duration
}

func (*filesProvider) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "1.0.0"}, nil
}

func (*filesProvider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{Schema: schema}, nil
}

func (*filesProvider) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (p *filesProvider) Configure(_ context.Context, r *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	if text := r.Args.GetFields()["delay"].GetStringValue(); text != "" {
		var err error
		if p.delay, err = time.ParseDuration(text); err != nil {
			return nil, fmt.Errorf("files:delay must be a duration such as 100ms: %w", err)
		}
	}
	return &pulumirpc.ConfigureResponse{}, nil
}

func (*filesProvider) Check(_ context.Context, r *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	response := &pulumirpc.CheckResponse{Inputs: r.News}
	reject := func(property, reason string) {
		response.Failures = append(response.Failures, &pulumirpc.CheckFailure{Property: property, Reason: reason})
	}
	if pattern := r.News.GetFields()["pattern"].GetStringValue(); pattern != "" && r.News.Fields["path"] == nil {
		name, err := fill(pattern, fileFrom(r.Olds).path, r.RandomSeed)
		if err != nil {
			return nil, err
		}
		r.News.Fields["path"] = structpb.NewStringValue(name)
	}
	f := fileFrom(r.News)
	if !filepath.IsLocal(f.path) {
		reject("path", "give a relative path inside the project folder")
	}
	if f.isSecret && r.News.GetFields()["content"] != nil {
		reject("secretContent", "give either content or secretContent")
	}
	return response, nil
}

// fill draws a path from a pattern, unless the file has one that fits.
func fill(pattern, current string, seed []byte) (string, error) {
	before, after, _ := strings.Cut(pattern, "*")
	if strings.HasPrefix(current, before) && strings.HasSuffix(current, after) && current != "" {
		return current, nil
	}
	name, err := resource.NewUniqueName(seed, before, 7, 0, nil)
	return name + after, err
}

func (*filesProvider) Diff(_ context.Context, r *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	old, wanted := fileFrom(r.Olds), fileFrom(r.News)
	response := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME}
	switch {
	case old == wanted:
		response.Changes = pulumirpc.DiffResponse_DIFF_NONE
	case old.path != wanted.path:
		response.Diffs, response.Replaces = []string{"path"}, []string{"path"}
	default:
		response.Diffs = []string{wanted.contentProperty()}
	}
	return response, nil
}

func (p *filesProvider) Create(_ context.Context, r *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	f := fileFrom(r.Properties)
	err := p.slowly(func() error { return f.write(p.root, p.root.Link) })
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s already exists: import it or remove it", f.path)
	}
	if isFatal, _ := filepath.Match(os.Getenv(killAtVar), filepath.Base(f.path)); isFatal && err == nil {
		killCLI()
	}
	return &pulumirpc.CreateResponse{Id: f.path, Properties: f.properties()}, err
}

// Read serves refresh and import. An empty id says that the file is gone.
func (p *filesProvider) Read(_ context.Context, r *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	content, err := p.root.ReadFile(r.Id)
	if errors.Is(err, fs.ErrNotExist) {
		return &pulumirpc.ReadResponse{}, nil
	}
	f := file{path: r.Id, content: string(content), isSecret: fileFrom(r.Inputs).isSecret}
	return &pulumirpc.ReadResponse{Id: r.Id, Inputs: f.properties(), Properties: f.properties()}, err
}

// Invoke is getFile. A lookup function is how a later run shows that an interrupted create made nothing.
func (p *filesProvider) Invoke(_ context.Context, r *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	path := fileFrom(r.Args).path
	_, err := p.root.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s does not exist", path)
	}
	return &pulumirpc.InvokeResponse{Return: &structpb.Struct{Fields: map[string]*structpb.Value{"id": structpb.NewStringValue(path)}}}, err
}

func (p *filesProvider) Update(_ context.Context, r *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	f := fileFrom(r.News)
	err := p.slowly(func() error { return f.write(p.root, p.root.Rename) })
	return &pulumirpc.UpdateResponse{Properties: f.properties()}, err
}

func (p *filesProvider) Delete(_ context.Context, r *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	err := p.slowly(func() error { return p.root.Remove(r.Id) })
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return &emptypb.Empty{}, err
}

// slowly makes a change in the middle of the delay, so that a crash may come before it or after it.
func (p *filesProvider) slowly(change func() error) error {
	time.Sleep(p.delay / 2)
	defer time.Sleep(p.delay / 2)
	return change()
}
