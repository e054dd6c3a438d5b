package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// replaceInput is the input that cannot be changed in place.
const replaceInput = "replace"

// providerService is the Provider as the engine sees it.
type providerService struct {
	pulumirpc.UnimplementedResourceProviderServer
	p *Provider
}

func nameIn(resource string) string { return urn.URN(resource).Name() }

func noEffect() error { return nil }

func (*providerService) Attach(context.Context, *pulumirpc.PluginAttach) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (s *providerService) Cancel(ctx context.Context, _ *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.p.call(ctx, Cancel, "", noEffect)
}

func (*providerService) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "1.0.0"}, nil
}

func (*providerService) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	schema, err := json.Marshal(map[string]any{"name": providerName, "version": "1.0.0", "resources": kindSchemas()})
	return &pulumirpc.GetSchemaResponse{Schema: string(schema)}, err
}

func (*providerService) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, SupportsPreview: true}, nil
}

func (s *providerService) Check(ctx context.Context, r *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	response := &pulumirpc.CheckResponse{}
	return response, s.p.call(ctx, Check, nameIn(r.Urn), func() (err error) {
		response.Inputs, err = kindIn(r.Urn).checked(r)
		return err
	})
}

func (s *providerService) Diff(ctx context.Context, r *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	response := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE, Diffs: differences(r.Olds, r.News)}
	if kindIn(r.Urn) == Careless {
		response.Diffs = nil
	}
	if len(response.Diffs) > 0 {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	if slices.Contains(response.Diffs, replaceInput) {
		response.Replaces = []string{replaceInput}
	}
	return response, s.p.call(ctx, Diff, nameIn(r.Urn), noEffect)
}

func differences(olds, news *structpb.Struct) []string {
	var properties []string
	for property, value := range news.GetFields() {
		if !proto.Equal(value, olds.GetFields()[property]) {
			properties = append(properties, property)
		}
	}
	for property := range olds.GetFields() {
		if news.GetFields()[property] == nil {
			properties = append(properties, property)
		}
	}
	slices.Sort(properties)
	return properties
}

func (s *providerService) Create(ctx context.Context, r *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	response := &pulumirpc.CreateResponse{Properties: r.Properties}
	if r.Preview {
		return response, nil
	}
	return response, s.p.call(ctx, Create, nameIn(r.Urn), func() (err error) {
		response.Id, err = s.p.create(Thing{Kind: kindIn(r.Urn), Name: nameIn(r.Urn), Inputs: decodeValues(r.Properties)})
		return err
	})
}

func (s *providerService) Read(ctx context.Context, r *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	response := &pulumirpc.ReadResponse{}
	return response, s.p.call(ctx, Read, nameIn(r.Urn), func() error {
		thing, ok := s.p.find(r.Id)
		if err := kindIn(r.Urn).checkRead(r); err != nil || !ok || thing.Kind != kindIn(r.Urn) {
			return err
		}
		values, err := thing.Inputs.encode(func(string, string) (string, error) {
			return "", errors.New("only a program can use IDOf")
		})
		if thing.Kind == Careless && len(r.Properties.GetFields()) > 0 {
			values = r.Properties
		}
		response.Id, response.Inputs, response.Properties = thing.ID, values, values
		return err
	})
}

func (s *providerService) Update(ctx context.Context, r *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	response := &pulumirpc.UpdateResponse{Properties: r.News}
	if r.Preview {
		return response, nil
	}
	return response, s.p.call(ctx, Update, nameIn(r.Urn), func() error { return s.p.Change(r.Id, decodeValues(r.News)) })
}

func (s *providerService) Delete(ctx context.Context, r *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.p.call(ctx, Delete, nameIn(r.Urn), func() error {
		s.p.Remove(r.Id)
		return nil
	})
}
