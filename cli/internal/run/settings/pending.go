package settings

import (
	"errors"
	"slices"
	"strings"
)

// Policy is what `up` and `destroy` first do about pending creates.
type Policy string

const (
	// Continue warns and goes on, as upstream does.
	Continue Policy = "continue"
	// Resolve adopts what is the run's own and clears what is absent. It stops if anything else could be made twice.
	Resolve Policy = "resolve"
	// Adopt is Resolve, and adopts the matches that need asking too.
	Adopt Policy = "adopt"
	// Stop stops.
	Stop Policy = "stop"
)

// OnPendingCreates returns the policy in force. A lock timeout says that nobody is there to read a warning.
func (s Settings) OnPendingCreates() Policy {
	switch {
	case s.PendingCreates != "":
		return s.PendingCreates
	case s.LockTimeout > 0:
		return Resolve
	default:
		return Continue
	}
}

func parsePolicy(text string) (Policy, error) {
	if policy := Policy(strings.ToLower(text)); slices.Contains([]Policy{Continue, Resolve, Adopt, Stop}, policy) {
		return policy, nil
	}
	return "", errors.New("use continue, resolve, adopt or stop")
}
