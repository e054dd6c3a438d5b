package resume

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// namer is the run's autonamer, which the engine also tells of aliases. No call to a provider has those.
type namer struct{ pass *Pass }

func (n namer) AutonamingForResource(urn resource.URN, seed []byte) (_ *plugin.AutonamingOptions, deletesFirst bool) {
	if n.pass.autonamer == nil {
		return nil, false
	}
	return n.pass.autonamer.AutonamingForResource(urn, seed)
}

// Aliased moves the pending creates of a resource's former URNs to its present one.
func (n namer) Aliased(urn resource.URN, aliases []resource.URN) {
	n.pass.mu.Lock()
	defer n.pass.mu.Unlock()
	for _, r := range n.pass.records {
		if slices.Contains(aliases, r.create.URN) && !n.pass.isPlanned(r) {
			r.urn = urn
		}
	}
}

// recordsFor lists the pending creates that this provider's create of a URN may resume.
func (p *provider) recordsFor(urn resource.URN) []*record {
	p.pass.mu.Lock()
	records := slices.DeleteFunc(slices.Clone(p.pass.records), func(r *record) bool { return r.urn != urn || r.isSuperseded })
	p.pass.mu.Unlock()
	return slices.DeleteFunc(records, func(r *record) bool { return !p.serves(r.create.Provider) && !p.inherits(r.create) })
}

// serves reports whether this provider reaches what a recorded one made.
func (p *provider) serves(reference string) bool {
	answer, _ := p.served.LoadOrStore(reference, sync.OnceValue(func() bool { return p.standsFor(reference) }))
	return answer.(func() bool)()
}

// standsFor knows a provider by its id, or else by its URN. A default one has a new URN with each version.
func (p *provider) standsFor(reference string) bool {
	recorded, err := providers.ParseReference(reference)
	if err != nil || recorded.ID() == p.id {
		return err == nil
	}
	areDefaults := providers.IsDefaultProvider(recorded.URN()) && providers.IsDefaultProvider(p.urn)
	isReplaced := search.RecordedProvider(reference, p.pass.known()) != nil
	return (areDefaults || recorded.URN() == p.urn && !isReplaced) && p.isConfiguredAlike(recorded)
}

// inherits reports that the program has moved a create to this provider from another of the same cloud, and from then
// on serves that one. No configuration tells the account, so it must also find something of the other's.
func (p *provider) inherits(create *search.State) bool {
	recorded, err := providers.ParseReference(create.Provider)
	if err != nil || !p.isConfiguredAlike(recorded) {
		return false
	}
	theirs := search.NewHoldings(p.pass.had, func(reference string) bool { return reference == create.Provider })
	cloud := search.New(p.Provider, p.config, theirs)
	if cloud.Sees(p.pass.ctx, create) != nil || !cloud.HasWitness(create) && cloud.Search(p.pass.ctx, theirs, []*search.State{create}, p.pass.patience())[0].LeftNothing() {
		return false
	}
	p.served.Store(create.Provider, func() bool { return true })
	return true
}

// isConfiguredAlike follows the engine, which moves a resource to any provider that asks for no replacement.
func (p *provider) isConfiguredAlike(recorded providers.Reference) bool {
	var config resource.PropertyMap
	if state := search.RecordedProvider(recorded.String(), p.pass.known()); state != nil {
		config = state.Inputs
	}
	for _, r := range p.pass.records { // The recorded one may have left the state.
		if kept := r.create.Outputs[intent.ProviderKey]; config == nil && r.create.Provider == recorded.String() && kept.IsObject() {
			config = kept.ObjectValue()
		}
	}
	if isSamePackage := recorded.URN().Type() == p.urn.Type(); !isSamePackage || config == nil {
		return isSamePackage
	}
	old := resource.FromResourcePropertyMap(config).Delete("__internal") // That is the engine's, and no plugin is given it.
	diff, err := p.DiffConfig(p.pass.ctx, plugin.DiffConfigRequest{
		URN: p.urn, AllowUnknowns: true, OldInputs: old, OldOutputs: old, NewInputs: resource.FromResourcePropertyMap(p.config),
	})
	return err != nil || !diff.Replace()
}
