package statediff

import "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

// Story follows one resource through many states.
type Story struct {
	// Resource is a URN, or just a name. A URN's stack and project are ignored, since a rename changes them.
	Resource resource.URN
	Keys     Keys
}

// IsAbout reports whether a URN is that of the resource.
func (s Story) IsAbout(urn resource.URN) bool {
	if !urn.IsValid() {
		return urn == s.Resource
	}
	if !s.Resource.IsValid() {
		return urn.Name() == string(s.Resource)
	}
	return urn.Name() == s.Resource.Name() && urn.QualifiedType() == s.Resource.QualifiedType()
}
