package testbed

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"
)

// Kind is a type of the Provider's that names its resources as some real providers do. The zero value is ResourceType.
type Kind string

// The kinds.
const (
	// Generated has a name that Check draws unless the program gives one. The name is the id.
	Generated Kind = "Generated"
	// Fixed has the program's "name" for its id, and cannot be created twice.
	Fixed Kind = "Fixed"
	// Applied is Fixed, but a second create overwrites the first.
	Applied Kind = "Applied"
	// Composite has an id built from an account, the input "group" and a generated name.
	Composite Kind = "Composite"
	// Tagged has an id that the cloud assigns, a generated name, and List.
	Tagged Kind = "Tagged"
	// Listed has an id that the cloud assigns, no name, and List.
	Listed Kind = "Listed"
	// Opaque has an id that the cloud assigns, no name and no List.
	Opaque Kind = "Opaque"
	// Dynamic is Generated, but cannot be read without the inputs "__provider" and "group".
	Dynamic Kind = "Dynamic"
	// Careless is Tagged, but its Diff never sees a change and its Read repeats whatever it is told.
	Careless Kind = "Careless"
)

// Kinds lists them all.
var Kinds = []Kind{Generated, Fixed, Applied, Composite, Tagged, Listed, Opaque, Dynamic, Careless}

const kindPrefix = providerName + ":kinds:"

// Type is the kind's token.
func (k Kind) Type() string {
	if k == "" {
		return ResourceType
	}
	return kindPrefix + string(k)
}

func kindOf(token string) Kind {
	if name, ok := strings.CutPrefix(token, kindPrefix); ok {
		return Kind(name)
	}
	return ""
}

func kindIn(resource string) Kind { return kindOf(string(urn.URN(resource).Type())) }

// GeneratesNames reports whether Check draws a name.
func (k Kind) GeneratesNames() bool {
	return k == Generated || k == Composite || k == Tagged || k == Dynamic || k == Careless
}

func (k Kind) canList() bool { return k == Tagged || k == Listed || k == Careless }

func (k Kind) id(inputs Values) string {
	switch {
	case k.canList() || k == Opaque:
		return "res-" + strings.ToLower(rand.Text()[:12])
	case k == Composite:
		return fmt.Sprintf("/accounts/7f3a91/groups/%v/things/%v", inputs["group"], inputs["name"])
	default:
		return fmt.Sprint(inputs["name"])
	}
}

func kindSchemas() map[string]any {
	schemas := map[string]any{ResourceType: struct{}{}}
	for _, kind := range Kinds {
		if schemas[kind.Type()] = struct{}{}; kind.canList() {
			schemas[kind.Type()] = map[string]any{"listInputs": map[string]string{"type": "object"}}
		}
	}
	return schemas
}

// checked fills in a name, and keeps the one that a resource has.
func (k Kind) checked(r *pulumirpc.CheckRequest) (*structpb.Struct, error) {
	if !k.GeneratesNames() || r.News.GetFields()["name"] != nil {
		return r.News, nil
	}
	fields := map[string]*structpb.Value{"name": r.Olds.GetFields()["name"]}
	maps.Copy(fields, r.News.GetFields())
	if fields["name"] == nil {
		name, err := resource.NewUniqueName(r.RandomSeed, nameIn(r.Urn)+"-", 7, 0, nil)
		if err != nil {
			return nil, err
		}
		fields["name"] = structpb.NewStringValue(name)
	}
	return &structpb.Struct{Fields: fields}, nil
}

// AddForeign makes a resource that belongs to someone else, and returns its id.
func (p *Provider) AddForeign(kind Kind, inputs Values) (string, error) {
	return p.create(Thing{Kind: kind, Inputs: inputs, IsForeign: true})
}

func (p *Provider) create(thing Thing) (string, error) {
	if thing.Kind == "" {
		return p.Add(thing.Name, thing.Inputs), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	thing.ID = thing.Kind.id(thing.Inputs)
	if _, exists := p.holdings.things[thing.ID]; exists && thing.Kind != Applied {
		return "", fmt.Errorf("%s already exists", thing.ID)
	}
	p.holdings.things[thing.ID] = thing
	return thing.ID, nil
}

func (k Kind) checkRead(r *pulumirpc.ReadRequest) error {
	if fields := r.Properties.GetFields(); k == Dynamic && (fields["__provider"] == nil || fields["group"] == nil) {
		return errors.New("cannot read properties of undefined")
	}
	return nil
}

func (s *providerService) List(r *pulumirpc.ListRequest, stream grpc.ServerStreamingServer[pulumirpc.ListResponse]) error {
	const pageSize = 5
	return s.p.call(stream.Context(), List, "", func() error {
		if !kindOf(r.Token).canList() {
			return fmt.Errorf("%s cannot be listed", r.Token)
		}
		skip, _ := strconv.Atoi(r.ContinuationToken)
		count := 0
		for _, thing := range s.p.Things() {
			if thing.Kind != kindOf(r.Token) {
				continue
			}
			if count++; count > skip+pageSize {
				next := &pulumirpc.ListResponse_Continuation{ContinuationToken: strconv.Itoa(skip + pageSize)}
				return stream.Send(&pulumirpc.ListResponse{Response: &pulumirpc.ListResponse_Continuation_{Continuation: next}})
			}
			if count <= skip {
				continue
			}
			result := &pulumirpc.ListResponse_Result{Id: thing.ID}
			if err := stream.Send(&pulumirpc.ListResponse{Response: &pulumirpc.ListResponse_Result_{Result: result}}); err != nil {
				return err
			}
		}
		return nil
	})
}
