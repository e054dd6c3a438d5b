package replay

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Upstream's replayer normalizes whenever it builds a state: it follows aliases, in place, and gives no state at all
// if two resources share an alias or a provider reference is malformed. So it is shown neither. Building a state then
// changes nothing and cannot fail, and normalize is run on a copy.

// tagPrefix starts the SourcePosition of a state with hidden fields, which upstream carries through unread.
// No real position starts so, because the engine and JSON both take it to be UTF-8.
const tagPrefix = "\xffhidden:"

// hidden is what was taken out of one state.
type hidden struct {
	aliases                  []resource.URN
	provider, sourcePosition string
	// shown is the list that upstream holds in place of aliases. Every copy that it makes of the state shares it.
	shown []resource.URN
}

// stash keeps the hidden fields. A run with no alias puts nothing in it.
type stash struct {
	states []hidden
	// wellFormed remembers provider references, of which a state has few.
	wellFormed map[string]bool
}

func (s *stash) isWellFormed(provider string) bool {
	ok, known := s.wellFormed[provider]
	if !known {
		ok = provider == "" || attempt(func() error { _, err := providers.ParseReference(provider); return err }) == nil
		if s.wellFormed == nil {
			s.wellFormed = map[string]bool{}
		}
		s.wellFormed[provider] = ok
	}
	return ok
}

// hide gives a state lists of its own, and readies it for upstream's replayer.
func (s *stash) hide(state *apitype.ResourceV3) {
	detachState(state)
	wellFormed := s.isWellFormed(state.Provider)
	if len(state.Aliases) == 0 && wellFormed {
		return
	}
	shown := make([]resource.URN, len(state.Aliases))
	s.states = append(s.states, hidden{slices.Clone(state.Aliases), state.Provider, state.SourcePosition, shown})
	state.Aliases, state.SourcePosition = shown, s.conceal(len(s.states)-1)
	if !wellFormed {
		state.Provider = ""
	}
}

// conceal replaces the aliases that upstream sees with a tag that matches no URN and no other state's alias.
func (s *stash) conceal(index int) (tag string) {
	tag = tagPrefix + strconv.Itoa(index)
	for i := range s.states[index].shown {
		s.states[index].shown[i] = resource.URN(tag)
	}
	return tag
}

// unhide puts the hidden fields back.
func (s *stash) unhide(state apitype.ResourceV3) apitype.ResourceV3 {
	if number, ok := strings.CutPrefix(state.SourcePosition, tagPrefix); ok {
		index, _ := strconv.Atoi(number)
		was := s.states[index]
		state.Aliases, state.Provider, state.SourcePosition = was.aliases, was.provider, was.sourcePosition
	}
	return state
}

// withAliases shows upstream the real aliases for one call. It verifies a state migration by following them.
func (s *stash) withAliases(call func() error) error {
	for index, state := range s.states {
		copy(state.shown, state.aliases)
		defer s.conceal(index)
	}
	return call()
}

// normalize returns a copy of a deployment in which references follow aliases, and no alias is left.
func (s *stash) normalize(deployment *apitype.DeploymentV3) (*apitype.DeploymentV3, error) {
	normal := detachDeployment(deployment, detachState)
	malformed := map[int]string{}
	for i, state := range normal.Resources {
		if !s.isWellFormed(state.Provider) {
			malformed[i], normal.Resources[i].Provider = state.Provider, "" // The check of integrity reports it.
		}
	}
	err := attempt(func() (err error) {
		normal, err = normal.NormalizeURNReferences()
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, provider := range malformed {
		normal.Resources[i].Provider = provider
	}
	return normal, nil
}
