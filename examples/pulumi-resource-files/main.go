// Command pulumi-resource-files is an example provider whose resources are files under the project folder.
// Like a cloud, it refuses to create what already exists, so a lost record of a file is a real problem.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
)

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// serve follows the plugin protocol: the last argument is the engine's address, and the first line printed is our port.
func serve() error {
	if len(os.Args) < 2 {
		return errors.New("this is a plugin: install it with `pulumi plugin install resource files 1.0.0 --file PATH`")
	}
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()

	// Stop when the engine says so, or is gone.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := rpcutil.Healthcheck(ctx, os.Args[len(os.Args)-1], time.Minute, stop); err != nil {
		return err
	}
	stopped := make(chan bool)
	context.AfterFunc(ctx, func() { close(stopped) })

	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{
		Cancel: stopped,
		Init: func(s *grpc.Server) error {
			pulumirpc.RegisterResourceProviderServer(s, &filesProvider{root: root})
			return nil
		},
	})
	if err != nil {
		return err
	}
	fmt.Println(server.Port)
	return <-server.Done
}
