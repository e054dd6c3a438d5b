package resume

import (
	"crypto/rand"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// noteCheck remembers what a provider added to a resource that may be about to be created. It makes no call.
func (p *Pass) noteCheck(req plugin.CheckRequest, checked property.Map, account string) {
	if p.DryRun {
		return
	}
	note := intent.Note{Account: account}
	var hasSecret bool
	if note.Left, hasSecret = added(nil, req.NewInputs, checked); len(note.Left) > 0 {
		slices.Sort(note.Left)
		if note.Predictable = p.isPredictable(req); !hasSecret { // The seed would give a secret away.
			note.Seed = req.RandomSeed
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes[req.URN] = note
}

// added lists the paths at which only the checked inputs have a value.
func added(parent resource.PropertyPath, given, checked property.Map) (paths []string, hasSecret bool) {
	for key, value := range checked.AsMap() {
		before, isGiven := given.GetOk(key)
		if !isGiven || before.IsNull() && !value.IsNull() {
			paths, hasSecret = append(paths, append(slices.Clone(parent), key).String()), hasSecret || value.HasSecrets()
		} else if before.IsMap() && value.IsMap() {
			within, isSecret := added(append(slices.Clone(parent), key), before.AsMap(), value.AsMap())
			paths, hasSecret = append(paths, within...), hasSecret || isSecret || len(within) > 0 && resource.ToResourcePropertyValue(value).IsSecret()
		}
	}
	return paths, hasSecret
}

// isPredictable reports that `pulumi:autonaming` gives a name that another stack could well have too.
func (p *Pass) isPredictable(req plugin.CheckRequest) bool {
	const draws = 16
	if req.Autonaming == nil || p.autonamer == nil {
		return false
	}
	names := map[string]bool{}
	for range draws {
		if options, _ := p.autonamer.AutonamingForResource(req.URN, []byte(rand.Text())); options != nil {
			names[options.ProposedName] = true
		}
	}
	return len(names) < draws
}
