package faultproxy

import (
	"fmt"
	"strconv"
)

// Fault is one way for a store, or the path to it, to misbehave. The zero value is a healthy path.
type Fault struct {
	kind kind
	// amount is an HTTP status, or bits a second.
	amount int
}

type kind int

const (
	healthy kind = iota
	reset
	blackHole
	deadConnections
	throttle
	refuse
	failover
)

var (
	// Reset resets every connection, open or new.
	Reset = Fault{kind: reset}
	// BlackHole lets nothing through. When it ends, all that was sent arrives, as TCP would send it again. So a
	// request can land long after its client gave up.
	BlackHole = Fault{kind: blackHole}
	// DeadConnections silences the open connections while new ones work, as a change of VPN does. When it ends they
	// are reset, as when the kernel gives up on them.
	DeadConnections = Fault{kind: deadConnections}
	// Failover leads to a PostgreSQL server that has become read-only. A connection that has reached that server
	// stays with it for good, so only a new one gets to its successor.
	Failover = Fault{kind: failover}
)

// Throttle makes all connections share one link, with that speed in each direction.
func Throttle(bitsPerSecond int) Fault { return Fault{throttle, bitsPerSecond} }

// Refuse answers each request with an HTTP status, or with its counterpart in gRPC.
func Refuse(status int) Fault { return Fault{refuse, status} }

func (f Fault) String() string {
	switch f.kind {
	case throttle:
		return fmt.Sprintf("%g Mbit", float64(f.amount)/1e6)
	case refuse:
		return strconv.Itoa(f.amount)
	default:
		return map[kind]string{
			healthy: "healthy", reset: "resets", blackHole: "black hole", deadConnections: "dead connections", failover: "failover",
		}[f.kind]
	}
}

// isAnswered reports a fault that needs the store's protocol, and so is left to its server.
func (f Fault) isAnswered() bool { return f.kind == refuse || f.kind == failover }
