package statediff

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Story follows one resource through many states.
type Story struct {
	// Resource is a URN, or just a name. A URN's stack and project are ignored, since a rename changes them.
	Resource resource.URN
	Keys     Keys
}

// Narrow drops every other resource from a state.
func (s Story) Narrow(state *apitype.DeploymentV3) {
	state.Resources = slices.DeleteFunc(state.Resources, func(r apitype.ResourceV3) bool { return !s.isAbout(r.URN) })
}

func (s Story) isAbout(urn resource.URN) bool {
	if !urn.IsValid() {
		return urn == s.Resource
	}
	if !s.Resource.IsValid() {
		return urn.Name() == string(s.Resource)
	}
	return urn.Name() == s.Resource.Name() && urn.QualifiedType() == s.Resource.QualifiedType()
}
