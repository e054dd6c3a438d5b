package differential

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
)

const (
	thingType     = "cloud:index:Thing"
	componentType = "my:index:Component"
	providerType  = "pulumi:providers:cloud"
	extensionType = "ext:index:Thing"
)

// declared is one resource of a program. It refers to earlier ones by name.
type declared struct {
	name string
	// kind is thingType unless it is set.
	kind                                       tokens.Type
	parent, provider, deletedWith, replaceWith string
	dependsOn                                  []string
	inputs, outputs                            property.Map
	// formerly is the name that it is an alias of.
	formerly string
	// readID makes it a read of an external resource.
	readID resource.ID
	// migrates is a child's old and new name, which a state migration changes.
	migrates [2]string
	options  deploytest.ResourceOptions
	// twice registers it a second time, which is an error.
	twice bool
}

type program []declared

func props(pairs ...any) property.Map {
	values := map[string]property.Value{}
	for pair := range slices.Chunk(pairs, 2) {
		value, ok := pair[1].(property.Value)
		if !ok {
			value, _ = property.Any(pair[1])
		}
		values[pair[0].(string)] = value
	}
	return property.NewMap(values)
}

func secret(suffix string) property.Value { return property.New(secretMark + suffix).WithSecret(true) }

// up is an update with one worker.
func (c *cloud) up(p program) run { return run{op: engine.Update, host: c.host(p, false)} }

func (c *cloud) host(p program, concurrent bool) deploytest.PluginHostFactory {
	p = slices.Clone(p) // A failed run does not wait for its program, and the test goes on to edit it.
	runtime := deploytest.NewLanguageRuntimeF(func(_ plugin.RunInfo, monitor *deploytest.ResourceMonitor) error {
		return p.run(monitor, concurrent)
	})
	return deploytest.NewPluginHostF(nil, nil, runtime, nil, nil, c.loader())
}

// promise gives a resource's registration, or nil if there was none.
type promise func() (*deploytest.RegisterResourceResponse, error)

// run registers each resource whose references were registered, as an SDK does.
func (p program) run(monitor *deploytest.ResourceMonitor, concurrent bool) error {
	promises := map[string]promise{}
	for _, d := range p {
		promises[d.name] = sync.OnceValues(func() (*deploytest.RegisterResourceResponse, error) {
			return d.register(monitor, promises)
		})
	}
	var group sync.WaitGroup
	defer group.Wait()
	for _, d := range p {
		if concurrent {
			group.Go(func() { _, _ = promises[d.name]() })
		}
	}
	for _, d := range p {
		if _, err := promises[d.name](); err != nil {
			return err
		}
	}
	for _, d := range p {
		if d.twice {
			_, err := d.register(monitor, promises)
			return err
		}
		if registered, _ := promises[d.name](); registered != nil && d.kind == componentType {
			if err := monitor.RegisterResourceOutputs(registered.URN, d.outputs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d declared) register(
	monitor *deploytest.ResourceMonitor, promises map[string]promise,
) (*deploytest.RegisterResourceResponse, error) {
	found := map[string]deploytest.RegisterResourceResponse{}
	for _, name := range append([]string{d.parent, d.provider, d.deletedWith, d.replaceWith}, d.dependsOn...) {
		if await := promises[name]; await != nil {
			other, err := await()
			if other == nil || other.Result != pulumirpc.Result_SUCCESS {
				return nil, err
			}
			found[name] = *other
		}
	}
	o := d.options
	o.Inputs, o.Parent, o.DeletedWith, o.SupportsResultReporting = d.inputs, found[d.parent].URN, found[d.deletedWith].URN, true
	if provider, ok := found[d.provider]; ok {
		o.Provider = string(provider.URN) + "::" + string(provider.ID)
	}
	if other, ok := found[d.replaceWith]; ok {
		o.ReplaceWith = []resource.URN{other.URN}
	}
	for _, name := range d.dependsOn {
		if other, ok := found[name]; ok {
			o.Dependencies = append(o.Dependencies, other.URN)
			o.PropertyDeps = map[resource.PropertyKey][]resource.URN{"zone": {other.URN}}
		}
	}
	if d.formerly != "" {
		o.Aliases = []*pulumirpc.Alias{{Alias: &pulumirpc.Alias_Spec_{Spec: &pulumirpc.Alias_Spec{Name: d.formerly}}}}
		o.AliasSpecs = true
	}
	kind := d.kind
	switch {
	case d.readID != "":
		urn, _, err := monitor.ReadResource(thingType, d.name, d.readID, o.Parent, props("zone", "a"), o.Provider, "", "", nil, "", "")
		return &deploytest.RegisterResourceResponse{URN: urn, ID: d.readID}, err
	case kind == "":
		kind = thingType
	case kind == extensionType:
		var err error
		extension := &pulumirpc.Parameterization{Name: "ext", Version: "2.0.0", Value: []byte("blob")}
		if o.PackageRef, err = monitor.RegisterPackage("cloud", "1.0.0", "", nil, nil, extension); err != nil {
			return nil, err
		}
	case d.migrates[0] != "":
		server, err := deploytest.NewCallbacksServer()
		if err != nil {
			return nil, err
		}
		defer server.Close()
		callback, err := server.Allocate(d.migrate)
		if err != nil {
			return nil, err
		}
		o.StateMigrations = []*pulumirpc.Callback{callback}
	}
	return monitor.RegisterResource(kind, d.name, kind != componentType, o)
}

func (d declared) migrate(data []byte) (proto.Message, error) {
	var request pulumirpc.StateMigrationRequest
	var states []apitype.ResourceV3
	err := proto.Unmarshal(data, &request)
	if err = errors.Join(err, json.Unmarshal(request.OldState, &states)); err != nil {
		return nil, err
	}
	response := &pulumirpc.StateMigrationResponse{}
	for _, state := range states {
		if stem, ok := strings.CutSuffix(string(state.URN), "::"+d.migrates[0]); ok {
			successor := stem + "::" + d.migrates[1]
			response.Successors = map[string]string{string(state.URN): successor}
			response.NewState = []byte(strings.ReplaceAll(string(request.OldState), string(state.URN)+`"`, successor+`"`))
		}
	}
	return response, nil
}
