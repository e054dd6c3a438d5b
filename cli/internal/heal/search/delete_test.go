package search

import (
	"cmp"
	"context"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

type onlyFinding struct {
	plugin.UnimplementedProvider
	id resource.ID
}

func (p *onlyFinding) Read(_ context.Context, r plugin.ReadRequest) (plugin.ReadResponse, error) {
	if r.ID != p.id {
		return plugin.ReadResponse{}, nil
	}
	return plugin.ReadResponse{ReadResult: plugin.ReadResult{ID: r.ID, Outputs: &property.Map{}}}, nil
}

func TestWhatMayBeInUseOrAnothersIsNotDeleted(t *testing.T) {
	thing := func(id resource.ID, provider string) *State {
		return &State{URN: resource.URN("urn:" + id), Type: "cloud:index:Thing", Custom: true, ID: id, Provider: provider}
	}
	witness, read, twin := thing("db", "main"), thing("site", "main"), thing("site", "other")
	read.External, twin.Outputs = true, resource.PropertyMap{"arn": resource.NewProperty("arn:other:site")}
	for name, c := range map[string]struct {
		state             []*State
		account           resource.ID
		protected, retain bool
		shown, own, arn   string
		refusal           string
	}{
		"a leftover":               {state: []*State{witness}, account: "db"},
		"after a destroy":          {},
		"with a twin elsewhere":    {state: []*State{witness, twin}, account: "db", arn: "arn:main:site"},
		"not shown to be a twin":   {state: []*State{witness, twin}, account: "db", refusal: "the state has it"},
		"in another account":       {state: []*State{witness}, refusal: "credentials"},
		"read by the program":      {state: []*State{witness, read}, account: "db", refusal: "the state has it"},
		"through another provider": {state: []*State{witness, thing("site", "other")}, account: "db", refusal: "the state has it"},
		"made from other inputs":   {shown: "theirs", refusal: "differs in content"},
		"its own, changed since":   {shown: "changed", own: "site"},
		"beside its own":           {own: "site-1", refusal: "made site-1"},
		"protected":                {protected: true, refusal: "protected"},
		"retained":                 {retain: true, refusal: "retained"},
	} {
		create := thing("", "main")
		create.Protect, create.RetainOnDelete = c.protected, c.retain
		create.Outputs = intent.Note{Witnesses: []uint32{witnessName(witness)}}.Into(nil)
		cloud := New(&onlyFinding{id: c.account}, nil, NewHoldings(c.state, func(provider string) bool { return provider == "main" }))
		create.Inputs = resource.PropertyMap{"content": resource.NewProperty("ours")}
		found, searched := &Reading{ID: "site", Outputs: resource.PropertyMap{"content": resource.NewProperty(cmp.Or(c.shown, "ours"))}}, Finding{}
		found.Outputs["arn"] = resource.NewProperty(c.arn)
		if c.own != "" {
			searched = Finding{Verdict: Own, Found: &Reading{ID: resource.ID(c.own)}}
		}
		if err := cloud.WhyNotDelete(t.Context(), create, found, searched, c.state); c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
		}
	}
}
