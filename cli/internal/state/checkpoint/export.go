package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/input"
)

// Export writes a deployment as `pulumi stack export` would.
func Export(deployment apitype.TypedDeployment) ([]byte, error) {
	body, err := Marshal(deployment.Deployment)
	if err != nil {
		return nil, err
	}
	return Marshal(apitype.UntypedDeployment{Version: deployment.Version, Features: deployment.Features, Deployment: body})
}

// ReadSaved reads a state as a person may have saved it: compressed or not, and with the byte order mark that
// Windows' shells add.
func ReadSaved(source io.Reader) ([]byte, error) {
	data, err := input.Read(source, store.MaxObjectSize)
	if err == nil {
		data, err = Decompress(data)
	}
	if err != nil {
		return nil, err
	}
	return input.Text(data)
}

// ReadImport reads what a person may give to `pulumi stack import`: an export, or a checkpoint from the backups,
// the history, a .bak or a bucket's own versions. It returns an export. warn is told if it is a guard.
func ReadImport(source io.Reader, warn func(string)) ([]byte, error) {
	data, err := ReadSaved(source)
	if err != nil {
		return nil, fmt.Errorf("reading the state to import: %w", err)
	}
	if enter(json.NewDecoder(bytes.NewReader(data[:min(len(data), FrontSize)])), "deployment", &apitype.UntypedDeployment{}) == nil && json.Valid(data) {
		return data, nil
	}
	deployment, err := parseImport(data, warn)
	if err != nil {
		return nil, err
	}
	return Marshal(deployment)
}

func parseImport(data []byte, warn func(string)) (apitype.UntypedDeployment, error) {
	var file struct {
		apitype.UntypedDeployment
		Checkpoint json.RawMessage `json:"checkpoint"`
	}
	err := json.NewDecoder(bytes.NewReader(data)).Decode(&file)
	switch {
	case err != nil:
		err = locate(data, err)
	case file.Deployment != nil:
		return file.UntypedDeployment, nil
	case !isAbsent(file.Checkpoint):
		return exportOf(data, warn)
	default:
		err = errors.New(`it has no "deployment" and no "checkpoint"`)
	}
	return apitype.UntypedDeployment{}, fmt.Errorf("the state to import is not an export or a checkpoint of a stack: %w", err)
}

func isAbsent(value json.RawMessage) bool { return value == nil || string(value) == "null" }

func exportOf(stored []byte, warn func(string)) (apitype.UntypedDeployment, error) {
	c, err := Decode(stored)
	if err == nil && c.Guard != nil {
		warn("the file was stored during an update. It holds the state from before that update, and none of its changes.")
	}
	var body struct {
		Latest json.RawMessage `json:"latest"`
	}
	if err == nil {
		err = json.Unmarshal(c.Body, &body)
	}
	if err != nil {
		return apitype.UntypedDeployment{}, fmt.Errorf("the checkpoint cannot be imported: %w", err)
	}
	if isAbsent(body.Latest) {
		body.Latest = json.RawMessage("{}")
	}
	return apitype.UntypedDeployment{Version: c.Version, Features: c.Features, Deployment: body.Latest}, nil
}

// locate adds the line and column to an error from parsing data as JSON.
func locate(data []byte, err error) error {
	offset := int64(len(data))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset - 1
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mismatch.Offset - 1
	} else if !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	before := data[:min(max(offset, 0), int64(len(data)))]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("line %d, column %d: %w", bytes.Count(before, []byte("\n"))+1, column, err)
}
