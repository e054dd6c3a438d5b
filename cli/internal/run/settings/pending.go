package settings

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Policy is what `up` and `destroy` do about pending creates.
type Policy string

const (
	// Continue warns and goes on, as upstream does.
	Continue Policy = "continue"
	// Resolve resumes each create that the program asks for again. It stops if one could be made twice.
	Resolve Policy = "resolve"
	// Adopt is Resolve, and adopts the matches that need asking too.
	Adopt Policy = "adopt"
	// Stop stops.
	Stop Policy = "stop"
)

// OnPendingCreates returns the policy in force.
func (s Settings) OnPendingCreates() Policy { return cmp.Or(s.PendingCreates, Resolve) }

func parsePolicy(text string) (Policy, error) {
	if policy := Policy(strings.ToLower(text)); slices.Contains([]Policy{Continue, Resolve, Adopt, Stop}, policy) {
		return policy, nil
	}
	return "", errors.New("use continue, resolve, adopt or stop")
}
