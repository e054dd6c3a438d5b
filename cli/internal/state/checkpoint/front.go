package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Outputs and Deployment skip most of a checkpoint, so they are only for bytes that are known to be a clean one
// of ours with a body that is [Checkpoint.Canonical].

// Outputs returns a state with no more than the secrets provider and the root resource, given the first bytes of a
// stored checkpoint. It fails if those end too soon.
func Outputs(front []byte) (*apitype.CheckpointV3, error) {
	source, err := decompressing(front)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	decoder := json.NewDecoder(source)
	latest := &apitype.DeploymentV3{}
	if _, err := enterDeployment(decoder); err != nil {
		return nil, err
	}
	if err := enter(decoder, "resources", latest); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		var candidate apitype.ResourceV3
		if err := decoder.Decode(&candidate); err != nil {
			return nil, err
		}
		if candidate.Type == resource.RootStackType && candidate.Parent == "" {
			latest.Resources = []apitype.ResourceV3{candidate}
			return &apitype.CheckpointV3{Latest: latest}, nil
		}
	}
	// More is also false where the bytes end, and only the closing bracket shows that there is no root.
	_, err = decoder.Token()
	return &apitype.CheckpointV3{Latest: latest}, err
}

// Deployment cuts the deployment out of a whole stored checkpoint, without parsing it.
func Deployment(stored []byte) (*apitype.UntypedDeployment, error) {
	data, err := Decompress(stored)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	h, err := enterDeployment(decoder)
	if err != nil {
		return nil, err
	}
	// It is the last field of the body, which is the last field of the envelope.
	deployment, starts := bytes.CutPrefix(data[decoder.InputOffset():], []byte(":"))
	deployment, ends := bytes.CutSuffix(deployment, []byte("}}"))
	if !starts || !ends {
		return nil, errors.New("the checkpoint does not end with its deployment")
	}
	return &apitype.UntypedDeployment{Version: h.Version, Features: h.Features, Deployment: deployment}, nil
}

func enterDeployment(decoder *json.Decoder) (h header, err error) {
	if err := enter(decoder, "checkpoint", &h); err != nil {
		return h, err
	}
	if err := supported(h.Version, h.Features); err != nil {
		return h, err
	}
	return h, enter(decoder, "latest", &struct{}{})
}

// enter opens an object and stops before the value of one field. The fields ahead of that are decoded into earlier.
func enter(decoder *json.Decoder, field string, earlier any) error {
	if _, err := decoder.Token(); err != nil {
		return err
	}
	fields := map[string]json.RawMessage{}
	for {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		name, isName := token.(string)
		if !isName {
			return fmt.Errorf("the checkpoint has no %q", field)
		}
		if name == field {
			break
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		fields[name] = value
	}
	passed, err := Marshal(fields)
	if err != nil {
		return err
	}
	return json.Unmarshal(passed, earlier)
}

// FrontSize is enough for a header. It is above the size of a block of zstd, of which a part yields nothing.
const FrontSize = 160 << 10

// ConsumedBy returns [Checkpoint.Consumed], given the first bytes of any stored checkpoint.
func ConsumedBy(front []byte) wal.ID { return headerIn(front).Consumed }

// LineageOf does the same for [Checkpoint.Lineage].
func LineageOf(front []byte) wal.ID { return headerIn(front).Lineage }

func headerIn(front []byte) (h header) {
	if source, err := decompressing(front); err == nil {
		defer source.Close()
		_ = enter(json.NewDecoder(source), "checkpoint", &h) // What cannot be read says nothing.
	}
	return h
}
