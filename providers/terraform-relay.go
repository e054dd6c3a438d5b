//go:build ignore

// This stands where the bridge looks for Terraform's AWS provider, which takes five CPU-seconds to start and describe
// its 2,000 types. With TERRAFORM_SOCKET it relays to one that is running already, and describes only TERRAFORM_TYPES.
// Without, it becomes the real one. It is built in the bridge's module, which has its dependencies.
package main

import (
	"context"
	"log"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
)

func main() {
	socket := os.Getenv("TERRAFORM_SOCKET")
	if socket == "" {
		program := os.Getenv("TERRAFORM_PROGRAM")
		log.Fatal(syscall.Exec(program, []string{program}, os.Environ()))
	}
	provider, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		log.Fatal(err)
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			MagicCookieKey: "TF_PLUGIN_MAGIC_COOKIE", MagicCookieValue: os.Getenv("TF_PLUGIN_MAGIC_COOKIE"),
		},
		VersionedPlugins: map[int]plugin.PluginSet{5: {"provider": grpcOnly{}}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.UnknownServiceHandler(relayTo(provider, socket+".schema")))...)
		},
	})
}

// grpcOnly has go-plugin choose gRPC, and registers nothing.
type grpcOnly struct {
	plugin.NetRPCUnsupportedPlugin
	plugin.GRPCPlugin
}

func (grpcOnly) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return nil }

func relayTo(provider *grpc.ClientConn, schemaFile string) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		// An empty message keeps the fields that it does not know, and so carries any other.
		var request, reply emptypb.Empty
		err := stream.RecvMsg(&request)
		if err != nil {
			return err
		}
		if method, _ := grpc.MethodFromServerStream(stream); strings.HasSuffix(method, "/GetSchema") {
			err = shortSchema(stream.Context(), provider, schemaFile, &reply)
		} else {
			err = provider.Invoke(stream.Context(), method, &request, &reply)
		}
		if err != nil {
			return err
		}
		return stream.SendMsg(&reply)
	}
}

func shortSchema(ctx context.Context, provider *grpc.ClientConn, file string, reply proto.Message) error {
	if saved, err := os.ReadFile(file); err == nil {
		return proto.Unmarshal(saved, reply)
	}
	schema, err := tfplugin5.NewProviderClient(provider).GetSchema(ctx, &tfplugin5.GetProviderSchema_Request{})
	if err != nil {
		return err
	}
	types := strings.Fields(os.Getenv("TERRAFORM_TYPES"))
	isUnused := func(name string, _ *tfplugin5.Schema) bool { return !slices.Contains(types, name) }
	maps.DeleteFunc(schema.ResourceSchemas, isUnused)
	maps.DeleteFunc(schema.DataSourceSchemas, isUnused)
	encoded, err := proto.Marshal(schema)
	if err != nil {
		return err
	}
	if err := os.WriteFile(file, encoded, 0o600); err != nil {
		return err
	}
	return proto.Unmarshal(encoded, reply)
}
