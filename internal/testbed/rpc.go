package testbed

import (
	"net"

	"google.golang.org/grpc"
)

// maxMessageSize is the engine's own limit.
const maxMessageSize = 400 << 20

// rpcServer is a gRPC server on loopback. Stop returns once every handler has.
type rpcServer struct {
	*grpc.Server
	port int
}

func serveRPC(register func(*grpc.Server)) (rpcServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return rpcServer{}, err
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxMessageSize), grpc.WaitForHandlers(true))
	register(server)
	go func() { _ = server.Serve(listener) }()
	return rpcServer{Server: server, port: listener.Addr().(*net.TCPAddr).Port}, nil
}
