package resume

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// isWantedAgain reports that the program has a leftover's id by now, through any provider that may reach the same cloud.
func (p *provider) isWantedAgain(leftover *search.State) bool {
	return search.NewHoldings(p.pass.known(), func(reference string) bool {
		recorded, err := providers.ParseReference(reference)
		return p.serves(reference) || err == nil && p.isConfiguredAlike(recorded)
	}).Has(leftover, leftover.ID)
}

// reclaim plans to take the leftover with which a create has clashed, if there is one. The engine deletes those last,
// and so never after that failure.
func (p *provider) reclaim(ctx context.Context, req plugin.CreateRequest) *plan {
	for _, leftover := range p.pass.leftovers {
		isNamedAlike := search.Finding{}.IsNamedAlike(leftover, resource.ToResourcePropertyMap(req.Properties))
		if p.cloud == nil || leftover.URN != req.URN || !isNamedAlike || !p.serves(leftover.Provider) {
			continue
		}
		if finding, err := p.cloud.Given(ctx, p.holdings(), leftover, leftover.ID); err == nil && finding.IsOurs() {
			p.pass.mu.Lock()
			defer p.pass.mu.Unlock()
			p.pass.plans[req.URN] = &plan{action: take, record: &record{create: leftover, finding: finding}}
			return p.pass.plans[req.URN]
		}
	}
	return nil
}

// withoutReclaimed drops each leftover whose id the program has again, as after a run that failed before its deletes.
// Upstream's CLI would not spare it.
func withoutReclaimed(resources []apitype.ResourceV3) []apitype.ResourceV3 {
	return slices.DeleteFunc(slices.Clone(resources), func(marked apitype.ResourceV3) bool {
		return marked.Delete && slices.Contains(marked.InitErrors, search.Leftover) && slices.ContainsFunc(resources, func(live apitype.ResourceV3) bool {
			return !live.Delete && !live.External && live.URN == marked.URN && live.ID == marked.ID && live.Provider == marked.Provider
		})
	})
}
