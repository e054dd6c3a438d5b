package resume_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	lt "github.com/pulumi/pulumi/pkg/v3/engine/lifecycletest/framework"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets/b64"
	"github.com/pulumi/pulumi/pkg/v3/util/cancel"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/resume"
)

type values = map[string]any

// wanted is a resource of the program. An input "@name" is that resource's id, and "@name.key" one of its outputs.
type wanted struct {
	name   string
	inputs values
	// kind is the world's own by default.
	kind tokens.Type
	// provider names an explicit one.
	provider string
}

// world is upstream's engine, a state, and a cloud as its provider. By default a resource has a name that Check draws
// unless it is given, that is its id, and that cannot be created twice. The input "fixed" cannot be updated.
type world struct {
	plugin.UnimplementedProvider
	t       *testing.T
	kind    tokens.Type
	program []wanted
	state   *apitype.DeploymentV3
	options resume.Options
	// refreshes is `up --refresh`.
	refreshes bool

	// These give a provider its manners. Each is optional.
	schema   values
	check    func(inputs values, drawn string)
	idOf     func(inputs values) string
	onCreate func(thing values) (extra values)
	onRead   func(r plugin.ReadRequest) (*plugin.ReadResponse, error)
	onUpdate func(r plugin.UpdateRequest)
	onDelete func()
	onList   func(r plugin.ListRequest) *plugin.ListStream
	onInvoke func(name string, arguments values) (values, error)
	// leavesDiffs leaves them to the engine, and overwrites lets a second create succeed.
	leavesDiffs, overwrites bool

	mu     sync.Mutex
	things map[string]values
	count  int
	calls  []string
	saved  *apitype.DeploymentV3
	// dying is called in place of the answer to each change of the named resource.
	victim string
	dying  func(id string)
	killed *apitype.DeploymentV3
}

func newWorld(t *testing.T, kind tokens.Type, program ...wanted) *world {
	return &world{t: t, kind: kind, program: program, things: map[string]values{}}
}

func properties(v values) property.Map {
	return resource.FromResourcePropertyMap(resource.NewPropertyMapFromMap(v))
}

func plain(m property.Map) values {
	var reveal func(resource.PropertyValue) (any, bool)
	reveal = func(v resource.PropertyValue) (any, bool) {
		if !v.IsSecret() {
			return nil, false
		}
		return v.SecretValue().Element.MapRepl(nil, reveal), true
	}
	return resource.ToResourcePropertyMap(m).MapRepl(nil, reveal)
}

// assigned is an idOf for a cloud that chooses ids.
func (w *world) assigned(values) string {
	w.count++
	return fmt.Sprintf("res-%08d", w.count)
}

func (w *world) called(method string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, method)
}

func (w *world) Close() error                             { return nil }
func (w *world) SignalCancellation(context.Context) error { return nil }

func (w *world) CheckConfig(_ context.Context, r plugin.CheckConfigRequest) (plugin.CheckConfigResponse, error) {
	return plugin.CheckConfigResponse{Properties: r.News}, nil
}

func (w *world) DiffConfig(context.Context, plugin.DiffConfigRequest) (plugin.DiffResult, error) {
	return plugin.DiffResult{}, nil
}

func (w *world) Configure(context.Context, plugin.ConfigureRequest) (plugin.ConfigureResponse, error) {
	return plugin.ConfigureResponse{}, nil
}

func (w *world) GetSchema(context.Context, plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
	w.called("schema")
	schema, err := json.Marshal(w.schema)
	return plugin.GetSchemaResponse{Schema: schema}, err
}

func (w *world) Check(_ context.Context, r plugin.CheckRequest) (plugin.CheckResponse, error) {
	w.called("check")
	inputs, old := plain(r.NewInputs), plain(r.OldInputs)
	drawn, err := resource.NewUniqueName(r.RandomSeed, r.URN.Name()+"-", 7, 0, nil)
	if metadata, ok := old["metadata"].(values); ok {
		old = metadata
	}
	if name, ok := old["name"].(string); ok && strings.HasPrefix(name, r.URN.Name()+"-") {
		drawn = name
	}
	if w.check != nil {
		w.check(inputs, drawn)
	} else if inputs["name"] == nil {
		inputs["name"] = drawn
	}
	checked := properties(inputs)
	for key, value := range r.NewInputs.AsMap() {
		if value.Secret() || value.HasComputed() {
			checked = checked.Set(key, value)
		}
	}
	return plugin.CheckResponse{Properties: checked}, err
}

func (w *world) Diff(_ context.Context, r plugin.DiffRequest) (plugin.DiffResult, error) {
	w.called("diff")
	if w.leavesDiffs {
		return plugin.DiffResult{}, nil
	}
	diff, old := plugin.DiffResult{Changes: plugin.DiffNone}, plain(r.OldInputs)
	for key, value := range plain(r.NewInputs) {
		if fmt.Sprint(old[key]) != fmt.Sprint(value) {
			if diff.Changes = plugin.DiffSome; key == "fixed" || key == "name" {
				diff.ReplaceKeys = append(diff.ReplaceKeys, resource.PropertyKey(key))
			}
		}
	}
	return diff, nil
}

var errKilled = errors.New("killed")

// survives ends a change. For the victim it keeps the state as a kill would leave it.
func (w *world) survives(urn resource.URN, id string) error {
	if urn.Name() != w.victim {
		return nil
	}
	w.killed = w.saved
	w.dying(id)
	return errKilled
}

func (w *world) Create(_ context.Context, r plugin.CreateRequest) (plugin.CreateResponse, error) {
	if r.Preview {
		return plugin.CreateResponse{Properties: r.Properties}, nil
	}
	w.called("create")
	w.mu.Lock()
	defer w.mu.Unlock()
	thing := plain(r.Properties)
	id := fmt.Sprint(thing["name"])
	if w.idOf != nil {
		id = w.idOf(thing)
	}
	if w.things[id] != nil && !w.overwrites {
		return plugin.CreateResponse{}, fmt.Errorf("%s already exists", id)
	}
	w.things[id] = thing
	var extra values
	if w.onCreate != nil {
		extra = w.onCreate(thing)
	}
	outputs := maps.Clone(thing)
	maps.Copy(outputs, extra)
	if err := w.survives(r.URN, id); err != nil {
		return plugin.CreateResponse{}, err
	}
	return plugin.CreateResponse{ID: resource.ID(id), Properties: properties(outputs)}, nil
}

func shown(id resource.ID, thing values) *plugin.ReadResponse {
	if thing == nil {
		return &plugin.ReadResponse{}
	}
	return &plugin.ReadResponse{ReadResult: plugin.ReadResult{ID: id, Outputs: new(properties(thing))}}
}

func (w *world) Read(_ context.Context, r plugin.ReadRequest) (plugin.ReadResponse, error) {
	w.called("read")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.onRead != nil {
		if response, err := w.onRead(r); response != nil || err != nil {
			return *cmp.Or(response, &plugin.ReadResponse{}), err
		}
	}
	return *shown(r.ID, w.things[string(r.ID)]), nil
}

func (w *world) Update(_ context.Context, r plugin.UpdateRequest) (plugin.UpdateResponse, error) {
	if r.Preview {
		return plugin.UpdateResponse{Properties: r.NewInputs}, nil
	}
	w.called("update")
	w.mu.Lock()
	defer w.mu.Unlock()
	thing, old := w.things[string(r.ID)], plain(r.OldInputs)
	if thing == nil {
		return plugin.UpdateResponse{}, fmt.Errorf("%s does not exist", r.ID)
	}
	for key, value := range plain(r.NewInputs) {
		if fmt.Sprint(old[key]) != fmt.Sprint(value) { // As real providers do, it sends only what has changed.
			thing[key] = value
		}
	}
	if w.onUpdate != nil {
		w.onUpdate(r)
	}
	outputs := plain(r.OldOutputs)
	maps.Copy(outputs, thing)
	return plugin.UpdateResponse{Properties: properties(outputs)}, w.survives(r.URN, string(r.ID))
}

func (w *world) Delete(_ context.Context, r plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	w.called("delete")
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.things, string(r.ID)); w.onDelete != nil {
		w.onDelete()
	}
	return plugin.DeleteResponse{}, w.survives(r.URN, string(r.ID))
}

func (w *world) List(_ context.Context, r plugin.ListRequest) (*plugin.ListStream, error) {
	w.called("list")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.onList != nil {
		return w.onList(r), nil
	}
	return listOf(w.ids(), ""), nil
}

func listOf(ids []string, token string) *plugin.ListStream {
	var results []plugin.ListResult
	for _, id := range ids {
		results = append(results, plugin.ListResult{ID: resource.ID(id)})
	}
	return plugin.NewListStream(results, token)
}

func (w *world) Invoke(_ context.Context, r plugin.InvokeRequest) (plugin.InvokeResponse, error) {
	w.called("invoke")
	w.mu.Lock()
	defer w.mu.Unlock()
	result, err := w.onInvoke(r.Tok.Name().String(), plain(r.Args))
	return plugin.InvokeResponse{Properties: properties(result)}, err
}

func (w *world) ids() []string { return slices.Sorted(maps.Keys(w.things)) }

func (w *world) Save(state apitype.TypedDeployment) error {
	stored, err := json.Marshal(state.Deployment)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.saved = nil
	return errors.Join(err, json.Unmarshal(stored, &w.saved))
}

func (w *world) register(_ plugin.RunInfo, monitor *deploytest.ResourceMonitor) error {
	done := map[string]*deploytest.RegisterResourceResponse{}
	for _, r := range w.program {
		options := deploytest.ResourceOptions{
			Inputs: properties(r.inputs), PropertyDeps: map[resource.PropertyKey][]resource.URN{},
		}
		if r.provider != "" {
			explicit, err := monitor.RegisterResource("pulumi:providers:"+tokens.Type(w.kind.Package()), r.provider, true)
			if err != nil {
				return err
			}
			options.Provider = string(explicit.URN) + "::" + string(explicit.ID)
		}
		for key, value := range r.inputs {
			if reference, ok := strings.CutPrefix(fmt.Sprint(value), "@"); ok {
				name, output, isOutput := strings.Cut(reference, ".")
				options.Inputs = options.Inputs.Set(key, property.New(string(done[name].ID)))
				if isOutput {
					options.Inputs = options.Inputs.Set(key, done[name].Outputs.Get(output))
				}
				options.PropertyDeps[resource.PropertyKey(key)] = []resource.URN{done[name].URN}
				options.Dependencies = append(options.Dependencies, done[name].URN)
			}
		}
		var err error
		if done[r.name], err = monitor.RegisterResource(cmp.Or(r.kind, w.kind), r.name, true, options); err != nil {
			return err
		}
	}
	return nil
}

type noting struct {
	*backend.SnapshotManager
	pass *resume.Pass
}

func (n noting) BeginMutation(step deploy.Step) (engine.SnapshotMutation, error) {
	return n.pass.BeginMutation(n.SnapshotManager, step)
}

// up runs an update as the CLI does with journaling off.
func (w *world) up() (resume.Outcome, error) {
	t, plan := w.t, lt.TestPlan{Project: "p", Stack: "dev"}
	target := plan.GetTarget(t, nil)
	if w.state != nil {
		var err error
		target.Snapshot, err = stack.DeserializeDeploymentV3(t.Context(), *w.state, b64.Base64SecretsProvider)
		require.NoError(t, err)
	}
	options := w.options
	options.Kind, options.Heals, w.calls = apitype.UpdateUpdate, true, nil
	pass := resume.Begin(t.Context(), target.Snapshot, options)
	persister := &resume.Persister{SnapshotPersister: w, Pass: pass}
	manager := backend.NewSnapshotManager(persister, b64.NewBase64SecretsManager(), target.Snapshot, nil)

	loader := deploytest.NewProviderLoader(w.kind.Package(), semver.MustParse("1.0.0"),
		func() (plugin.Provider, error) { return w, nil }, deploytest.WithoutGrpc)
	host := deploytest.NewPluginHostF(nil, nil, deploytest.NewLanguageRuntimeF(w.register), nil, nil, loader)()
	engineOptions := engine.UpdateOptions{Parallel: 1, Refresh: w.refreshes}
	engineOptions.HostFactory = func(context.Context, diag.Sink, diag.Sink, plugin.DebugContext) (plugin.Host, error) {
		return host, nil
	}
	pass.Engine(&engineOptions)
	cancelCtx, source := cancel.NewContext(context.Background())
	defer source.Terminate() // The engine then closes the host.

	events := make(chan engine.Event)
	var engineErr error
	go func() {
		defer close(events)
		_, _, engineErr = engine.Update(lt.NewUpdateInfo(plan.GetProject(), target), &engine.Context{
			Cancel: cancelCtx, Events: events, SnapshotManager: noting{manager, pass}, PluginManager: lt.NopPluginManager{},
		}, engineOptions, options.DryRun)
	}()
	for event := range events {
		if pass.Observe(event); event.Type == engine.DiagEvent {
			t.Log(event.Payload().(engine.DiagEventPayload).Message)
		}
	}
	require.NoError(t, errors.Join(manager.Close(), persister.Close()))
	if !options.DryRun {
		w.state = w.saved
	}
	outcome := pass.End()
	for _, open := range slices.Concat(outcome.Stops, outcome.Leftovers) {
		t.Log(open.Create.URN.Name(), open.Verdict, open.Evidence)
	}
	return outcome, engineErr
}

// kill runs an update that dies in the change of one resource. The change has landed, and dying may undo some of it.
func (w *world) kill(name string, dying func(id string)) {
	w.t.Helper()
	w.victim, w.dying, w.killed = name, dying, nil
	_, err := w.up()
	require.Error(w.t, err)
	require.NotEmpty(w.t, w.killed.PendingOperations)
	w.state, w.victim = w.killed, ""
}

func landed(string) {}

func (w *world) lost(id string) { delete(w.things, id) }

// heals runs an update that must succeed, and leave nothing pending and the state equal to the cloud but for strangers.
func (w *world) heals(strangers ...string) {
	w.t.Helper()
	outcome, err := w.up()
	require.NoError(w.t, err)
	require.Zero(w.t, outcome)
	require.Empty(w.t, w.state.PendingOperations)
	require.ElementsMatch(w.t, w.ids(), append(w.held(), strangers...))
	require.Len(w.t, w.held(), len(w.program))
}

// stops runs an update that must stop for one create, and leave the cloud and the record as they were.
func (w *world) stops(evidence string) resume.Outcome {
	w.t.Helper()
	things, held := fmt.Sprint(w.things), w.held()
	outcome, err := w.up()
	require.Error(w.t, err)
	require.Len(w.t, outcome.Stops, 1)
	require.Contains(w.t, strings.Join(outcome.Stops[0].Evidence, "\n"), evidence)
	require.Equal(w.t, things, fmt.Sprint(w.things))
	require.Equal(w.t, held, w.held())
	require.Len(w.t, w.state.PendingOperations, 1)
	return outcome
}

func (w *world) held() (ids []string) {
	for _, state := range w.state.Resources {
		if state.Provider != "" {
			ids = append(ids, string(state.ID))
		}
	}
	return ids
}

func (w *world) resource(name string) apitype.ResourceV3 {
	i := slices.IndexFunc(w.state.Resources, func(r apitype.ResourceV3) bool { return r.URN.Name() == name })
	require.NotEqual(w.t, -1, i, "the state has no %s", name)
	return w.state.Resources[i]
}

func (w *world) thing(name string) values { return w.things[string(w.resource(name).ID)] }
