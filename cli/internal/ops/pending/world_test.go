package pending

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/pkg/v3/secrets/b64"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/require"
)

const (
	thingType   = "cloud:index:Thing"
	urnPrefix   = "urn:pulumi:dev::p::" + thingType + "::"
	providerURN = "urn:pulumi:dev::p::pulumi:providers:cloud::default"
)

type values = map[string]any

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a state, and the cloud behind it as a provider. A call that would change anything is not implemented.
type world struct {
	plugin.UnimplementedProvider
	t       *testing.T
	state   apitype.DeploymentV3
	options Options

	// name draws a name for a resource that has none. If it is nil, Check changes nothing.
	name    func(plugin.CheckRequest) values
	canList bool
	// onRead may answer in the cloud's place.
	onRead func(plugin.ReadRequest) (values, error)
	// onCheck may fail a call.
	onCheck func(plugin.CheckRequest) error

	mu     sync.Mutex
	things map[resource.ID]values
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, things: map[resource.ID]values{}, name: drawHex}
	w.state.SecretsProviders = &apitype.SecretsProvidersV1{Type: b64.Type}
	w.state.Resources = []apitype.ResourceV3{{URN: providerURN, Type: "pulumi:providers:cloud", Custom: true, ID: "p1"}}
	return w
}

func drawHex(r plugin.CheckRequest) values {
	name, _ := resource.NewUniqueName(r.RandomSeed, r.URN.Name()+"-", 7, 0, nil)
	return values{"name": name}
}

// drawInTurn gives these names, and then starts again.
func drawInTurn(names ...string) func(plugin.CheckRequest) values {
	var count atomic.Int64
	return func(plugin.CheckRequest) values { return values{"name": names[int(count.Add(1)-1)%len(names)]} }
}

func thing(name string, inputs values) apitype.ResourceV3 {
	return apitype.ResourceV3{URN: resource.URN(urnPrefix + name), Type: thingType, Custom: true, Provider: providerURN + "::p1", Inputs: inputs}
}

// has puts a resource in the state and in the cloud.
func (w *world) has(name string, id resource.ID, inputs values) *apitype.ResourceV3 {
	state := thing(name, inputs)
	state.ID, state.Outputs, state.Created, state.Modified = id, inputs, &longAgo, &longAgo
	w.state.Resources = append(w.state.Resources, state)
	w.exists(id, inputs)
	return &w.state.Resources[len(w.state.Resources)-1]
}

func (w *world) exists(id resource.ID, inputs values) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.things[id] = inputs
}

func (w *world) pends(kind apitype.OperationType, state apitype.ResourceV3) *apitype.ResourceV3 {
	w.state.PendingOperations = append(w.state.PendingOperations, apitype.OperationV2{Type: kind, Resource: state})
	return &w.state.PendingOperations[len(w.state.PendingOperations)-1].Resource
}

func (w *world) creating(name string, inputs values) *apitype.ResourceV3 {
	return w.pends(apitype.OperationTypeCreating, thing(name, inputs))
}

func (w *world) replacing(name string, inputs values) *apitype.ResourceV3 {
	state := w.creating(name, inputs)
	state.Created, state.Modified = &longAgo, &longAgo
	return state
}

func (w *world) open() *Session {
	w.options.Secrets, w.options.Plugins = b64.Base64SecretsProvider, w
	session, err := Open(w.t.Context(), &w.state, w.options)
	require.NoError(w.t, err)
	return session
}

func (w *world) resolve() ([]Finding, *apitype.DeploymentV3) {
	session := w.open()
	findings, err := session.Resolve(w.t.Context())
	require.NoError(w.t, err)
	w.t.Log("\n" + Explain(findings))
	return findings, w.apply(session, findings)
}

func (w *world) apply(session *Session, findings []Finding) *apitype.DeploymentV3 {
	after, err := session.Apply(w.t.Context(), findings)
	require.NoError(w.t, err)
	if after == nil {
		return &w.state
	}
	require.NoError(w.t, snapshot.VerifyIntegrity(after.Deployment))
	return after.Deployment
}

// outline is a line for each resource but the provider, and for each operation.
func outline(deployment *apitype.DeploymentV3) (lines []string) {
	for _, state := range deployment.Resources[1:] {
		line := fmt.Sprint(state.URN.Name(), " ", state.ID)
		if state.Delete {
			line += " to delete"
		}
		if state.PendingReplacement {
			line += " to replace"
		}
		for _, urn := range state.Dependencies {
			line += " after " + urn.Name()
		}
		lines = append(lines, line)
	}
	for _, op := range deployment.PendingOperations {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(op.Type, " ", op.Resource.URN.Name(), " ", op.Resource.ID)))
	}
	return lines
}

func secret(text string) values {
	plain, _ := json.Marshal(text)
	return values{resource.SigKey: resource.SecretSig, "plaintext": string(plain)}
}

func (w *world) Start(context.Context, *pkgresource.State) (plugin.Provider, error) { return w, nil }

func (w *world) Check(_ context.Context, r plugin.CheckRequest) (plugin.CheckResponse, error) {
	if w.onCheck != nil {
		if err := w.onCheck(r); err != nil {
			return plugin.CheckResponse{}, err
		}
	}
	checked := r.NewInputs
	if _, isNamed := checked.GetOk("name"); !isNamed && w.name != nil {
		for key, value := range properties(w.name(r)).AsMap() {
			checked = checked.Set(key, value)
		}
	}
	return plugin.CheckResponse{Properties: checked}, nil
}

func properties(v values) property.Map {
	return resource.FromResourcePropertyMap(resource.NewPropertyMapFromMap(v))
}

func (w *world) Read(_ context.Context, r plugin.ReadRequest) (plugin.ReadResponse, error) {
	var found values
	var err error
	if w.onRead != nil {
		found, err = w.onRead(r)
	}
	if found == nil {
		w.mu.Lock()
		found = w.things[r.ID]
		w.mu.Unlock()
	}
	if found == nil || err != nil {
		return plugin.ReadResponse{}, err
	}
	shown := properties(found)
	return plugin.ReadResponse{ReadResult: plugin.ReadResult{ID: r.ID, Inputs: &shown, Outputs: &shown}}, nil
}

func (w *world) GetSchema(context.Context, plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
	if !w.canList {
		return plugin.GetSchemaResponse{}, errors.New("no schema")
	}
	return plugin.GetSchemaResponse{Schema: []byte(`{"resources":{"` + thingType + `":{"listInputs":{}}}}`)}, nil
}

func (w *world) List(context.Context, plugin.ListRequest) (*plugin.ListStream, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var results []plugin.ListResult
	for _, id := range slices.Sorted(maps.Keys(w.things)) {
		results = append(results, plugin.ListResult{ID: id})
	}
	return plugin.NewListStream(results, ""), nil
}
