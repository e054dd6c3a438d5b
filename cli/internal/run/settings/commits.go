package settings

import (
	"errors"
	"slices"
	"strings"
)

// OlderCommits is what `up` does with a commit that is older than the deployed one.
type OlderCommits string

// The choices.
const (
	RefuseIfQueued OlderCommits = "refuse-if-queued"
	Refuse         OlderCommits = "refuse"
	Allow          OlderCommits = "allow"
)

func parseOlderCommits(text string) (OlderCommits, error) {
	if choice := OlderCommits(strings.ToLower(text)); slices.Contains([]OlderCommits{RefuseIfQueued, Refuse, Allow}, choice) {
		return choice, nil
	}
	return "", errors.New("use refuse-if-queued, refuse or allow")
}
