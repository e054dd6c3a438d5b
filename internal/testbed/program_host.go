package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// ComponentType is the type of a Resource that is a component.
const ComponentType = providerName + ":index:Group"

// programHost is the language host that one command reaches with --client.
type programHost struct {
	pulumirpc.UnimplementedLanguageRuntimeServer
	program Program
	server  rpcServer

	mu       sync.Mutex
	seen     []Seen
	referred []Values
}

func startProgramHost(program Program) (*programHost, error) {
	host := &programHost{program: program}
	// The caller may edit its program for the next command while this one runs.
	host.program.Resources = slices.Clone(program.Resources)
	for i := range host.program.Resources {
		host.program.Resources[i].Inputs = maps.Clone(program.Resources[i].Inputs)
	}
	host.program.Outputs = maps.Clone(program.Outputs)

	var err error
	host.server, err = serveRPC(func(s *grpc.Server) { pulumirpc.RegisterLanguageRuntimeServer(s, host) })
	return host, err
}

func (h *programHost) address() string { return fmt.Sprintf("127.0.0.1:%d", h.server.port) }

func (h *programHost) stop() { h.server.Stop() }

func (h *programHost) results() []Seen {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.seen)
}

func (h *programHost) references() []Values {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.referred
}

func (h *programHost) GetRequiredPackages(
	context.Context, *pulumirpc.GetRequiredPackagesRequest,
) (*pulumirpc.GetRequiredPackagesResponse, error) {
	return &pulumirpc.GetRequiredPackagesResponse{}, nil
}

func (h *programHost) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "1.0.0"}, nil
}

func (h *programHost) Run(ctx context.Context, request *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	connection, err := grpc.NewClient(request.MonitorAddress,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)))
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	run := &programRun{host: h, monitor: pulumirpc.NewResourceMonitorClient(connection)}
	if err := run.execute(ctx, request.Project+"-"+request.Stack); err != nil {
		return &pulumirpc.RunResponse{Error: err.Error()}, nil
	}
	return &pulumirpc.RunResponse{}, nil
}

// programRun is one pass over the program: a preview or an update.
type programRun struct {
	// referenceURNs are dependencies of each resource that has no other, which fixes their place in a destroy.
	referenceURNs []string

	host          *programHost
	monitor       pulumirpc.ResourceMonitorClient
	stackURN      string
	registrations map[string]*registration
}

type registration struct {
	index   int
	done    chan struct{}
	urn, id string // urn stays empty if the registration fails
}

var errSkipped = errors.New("a resource that it needs was not registered")

func (r *programRun) execute(ctx context.Context, stackName string) error {
	program := r.host.program
	if program.OnStart != nil {
		if err := program.OnStart(ctx); err != nil {
			return err
		}
	}
	stack, err := r.monitor.RegisterResource(ctx, &pulumirpc.RegisterResourceRequest{
		Type: "pulumi:pulumi:Stack", Name: stackName,
	})
	if err != nil {
		return err
	}
	r.stackURN = stack.Urn
	if err := r.refer(ctx); err != nil {
		return err
	}

	r.registrations = make(map[string]*registration, len(program.Resources))
	for i, resource := range program.Resources {
		if r.registrations[resource.Name] != nil {
			return fmt.Errorf("the program has two resources named %s", resource.Name)
		}
		r.registrations[resource.Name] = &registration{index: i, done: make(chan struct{})}
	}
	var group errgroup.Group
	for _, resource := range program.Resources {
		group.Go(func() error {
			if err := r.register(ctx, resource); err != nil && !errors.Is(err, errSkipped) {
				return fmt.Errorf("registering %s: %w", resource.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := r.registerOutputs(ctx); err != nil && !errors.Is(err, errSkipped) {
		return err
	}
	if program.OnEnd != nil {
		return program.OnEnd(ctx)
	}
	return nil
}

func (r *programRun) refer(ctx context.Context) error {
	var group errgroup.Group
	referred := make([]Values, len(r.host.program.References))
	r.referenceURNs = make([]string, len(referred))
	for i, name := range r.host.program.References {
		group.Go(func() error {
			properties, err := structpb.NewStruct(map[string]any{"name": name})
			if err != nil {
				return err
			}
			response, err := r.monitor.ReadResource(ctx, &pulumirpc.ReadResourceRequest{
				Type: "pulumi:pulumi:StackReference", Name: name, Id: name, Parent: r.stackURN,
				Properties: properties, AcceptSecrets: true,
			})
			r.referenceURNs[i] = response.GetUrn()
			referred[i] = decodeValues(response.GetProperties().GetFields()["outputs"].GetStructValue())
			return err
		})
	}
	err := group.Wait()
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.host.referred = referred
	return err
}

// await returns the finished registration of a resource that is among the first `limit` of the program.
func (r *programRun) await(name string, limit int) (*registration, error) {
	other := r.registrations[name]
	if other == nil || other.index >= limit {
		return nil, fmt.Errorf("no earlier resource is named %s", name)
	}
	<-other.done
	if other.urn == "" {
		return nil, errSkipped
	}
	return other, nil
}

func (r *programRun) register(ctx context.Context, resource Resource) error {
	own := r.registrations[resource.Name]
	defer close(own.done)
	request, err := r.request(resource, own.index)
	if err != nil {
		return err
	}
	response, err := r.monitor.RegisterResource(ctx, request)
	if err != nil {
		return err
	}
	if response.Result != pulumirpc.Result_SUCCESS {
		return errSkipped
	}
	own.urn, own.id = response.Urn, cmp.Or(response.Id, unknownString)
	seen := Seen{Name: resource.Name, URN: response.Urn, ID: response.Id, Outputs: decodeValues(response.Object)}
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.host.seen = append(r.host.seen, seen)
	return nil
}

// request waits for all that the resource names.
func (r *programRun) request(resource Resource, index int) (*pulumirpc.RegisterResourceRequest, error) {
	request := &pulumirpc.RegisterResourceRequest{
		Type:                    resource.Kind.Type(),
		Name:                    resource.Name,
		Custom:                  !resource.IsComponent,
		Parent:                  r.stackURN,
		Protect:                 &resource.Protect,
		DeleteBeforeReplace:     resource.DeleteBeforeReplace,
		ImportId:                resource.ImportID,
		PropertyDependencies:    map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{},
		AcceptSecrets:           true,
		AliasSpecs:              true,
		SupportsResultReporting: true,
	}
	if resource.IsComponent {
		request.Type = ComponentType
	}
	for _, name := range resource.Aliases {
		request.Aliases = append(request.Aliases,
			&pulumirpc.Alias{Alias: &pulumirpc.Alias_Spec_{Spec: &pulumirpc.Alias_Spec{Name: name}}})
	}
	if resource.Parent != "" {
		parent, err := r.await(resource.Parent, index)
		if err != nil {
			return nil, err
		}
		request.Parent = parent.urn
	}
	for _, name := range resource.DependsOn {
		other, err := r.await(name, index)
		if err != nil {
			return nil, err
		}
		request.Dependencies = append(request.Dependencies, other.urn)
	}
	// With no entries at all, the engine would make every property depend on every dependency.
	for property := range resource.Inputs {
		request.PropertyDependencies[property] = &pulumirpc.RegisterResourceRequest_PropertyDependencies{}
	}
	var err error
	request.Object, err = resource.Inputs.encode(func(property, name string) (string, error) {
		other, err := r.await(name, index)
		if err != nil {
			return "", err
		}
		request.Dependencies = append(request.Dependencies, other.urn)
		request.PropertyDependencies[property].Urns = []string{other.urn}
		return other.id, nil
	})
	if len(request.Dependencies) == 0 {
		request.Dependencies = slices.Clone(r.referenceURNs)
	}
	slices.Sort(request.Dependencies)
	request.Dependencies = slices.Compact(request.Dependencies)
	return request, err
}

func (r *programRun) registerOutputs(ctx context.Context) error {
	outputs, err := r.host.program.Outputs.encode(func(_, name string) (string, error) {
		other, err := r.await(name, len(r.registrations))
		if err != nil {
			return "", err
		}
		return other.id, nil
	})
	if err != nil {
		return err
	}
	_, err = r.monitor.RegisterResourceOutputs(ctx,
		&pulumirpc.RegisterResourceOutputsRequest{Urn: r.stackURN, Outputs: outputs})
	return err
}
