package search

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const (
	inputsOutput = "__inputs"
	// defaultAwait is how long a resource may stay on its way, if the program sets no timeout.
	defaultAwait = 30 * time.Minute
)

// A slow resource reads back early, with a word for its progress and outputs that are still empty.
var (
	progressKey = regexp.MustCompile(`^(status|state|provisioningState|\w+Status)$`)
	comingWords = regexp.MustCompile(`(?i)^(creating|pending|provisioning|starting|initializing|updating|modifying|backing-up|configuring.*|(create|update)_in_progress)$`)
	goingWords  = regexp.MustCompile(`(?i)^(deleting|terminating|shutting-down|delete_in_progress)$`)
	failedWords = regexp.MustCompile(`(?i)^(create_)?failed$`)
)

func (r *Reading) says(words *regexp.Regexp, inputs resource.PropertyMap) bool {
	for key := range r.Outputs {
		if progressKey.MatchString(string(key)) && !inputs.HasValue(key) && words.MatchString(text(r.Outputs, string(key))) {
			return true
		}
	}
	return false
}

// IsComing reports that the cloud is still making or changing the resource, which has these inputs.
func (r *Reading) IsComing(inputs resource.PropertyMap) bool { return r.says(comingWords, inputs) }

// IsGoing reports that the cloud is deleting it.
func (r *Reading) IsGoing(inputs resource.PropertyMap) bool {
	return r.says(goingWords, inputs) || text(r.Outputs, "metadata", "deletionTimestamp") != ""
}

// Await reads a resource until it is neither coming nor going. It returns nil if it has gone. The limit is in seconds,
// as a program gives it.
func (c *Cloud) Await(ctx context.Context, about *State, found *Reading, limit float64) (*Reading, error) {
	timeout := defaultAwait
	if limit > 0 {
		timeout = time.Duration(limit * float64(time.Second))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the cloud was still at work on %s after %s", found.ID, timeout))
	defer cancel()
	for pause := 100 * time.Millisecond; found != nil && (found.IsComing(about.Inputs) || found.IsGoing(about.Inputs)); pause = min(2*pause, 10*time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		var err error
		if found.way != 0 {
			found, err = c.readIn(ctx, found.way, about, found.ID)
		} else {
			found, err = c.read(ctx, about, found.ID, about.Inputs, found.Outputs)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Assessment is a found resource as the state would have it, and what it still needs.
type Assessment struct {
	// Inputs are the recorded ones, but for those that the resource does not have.
	Inputs, Outputs resource.PropertyMap
	// NeedsUpdate says that the provider must bring it to the wanted inputs, or wait for it.
	NeedsUpdate bool
	// NeedsReplacing says that no update can.
	NeedsReplacing bool
}

// Assess asks the provider how a found resource differs from the wanted inputs. It also compares for itself, since
// some providers leave that to the engine, and some never see a change.
func (c *Cloud) Assess(ctx context.Context, create *State, found *Reading, wanted resource.PropertyMap) (Assessment, error) {
	family, compared := familyOf(create.Type), compare(create.Inputs, found)
	a := Assessment{Inputs: maps.Clone(create.Inputs), Outputs: KeepSecret(found.Outputs, create.Inputs, create.AdditionalSecretOutputs)}
	if family.keepsInputs {
		a.Outputs[inputsOutput] = resource.MakeSecret(resource.NewProperty(create.Inputs))
	}
	if !family.applies && !family.keepsInputs {
		for key, value := range create.Inputs {
			shown := found.value(resource.PropertyPath{string(key)})
			isHidden := value.ContainsSecrets() && isEmpty(revealed(shown)) // It may never have been set.
			if isHidden || slices.Contains(compared.differing, string(key)) || slices.Contains(compared.missing, string(key)) {
				a.Inputs = replaced(a.Inputs, resource.PropertyPath{string(key)}, shown)
			}
		}
		a.Inputs = KeepSecret(a.Inputs, create.Inputs, nil)
	}

	diff, err := c.diff(ctx, create, found.ID, a, wanted)
	// An input that cannot be changed was set by the first call. If the provider does not show it, or spells it
	// otherwise, the resource has it all the same.
	if trusted := slices.DeleteFunc(fixedKeys(diff), func(key resource.PropertyKey) bool {
		return slices.Contains(compared.contradicted, string(key)) || !create.Inputs.HasValue(key) || family.applies
	}); err == nil && len(trusted) > 0 {
		for _, key := range trusted {
			a.Inputs[key], a.Outputs[key] = create.Inputs[key], create.Inputs[key]
		}
		diff, err = c.diff(ctx, create, found.ID, a, wanted)
	}
	// An input that is no output is never shown. It is missing only if the provider says so.
	if err == nil && diff.Changes == plugin.DiffNone && len(compared.missing) > 0 && family.reads == 0 {
		described, _ := c.schema(ctx, create) // Without it, the resource gets an update that it may not need.
		typed := described.typeOf(create)
		for _, key := range compared.missing {
			if _, isOutput := typed.Properties[key]; !isOutput && len(typed.Properties) > 0 {
				a.Inputs[resource.PropertyKey(key)] = create.Inputs[resource.PropertyKey(key)]
			}
		}
	}
	a.NeedsReplacing = diff.Replace()
	a.NeedsUpdate = family.applies || diff.Changes == plugin.DiffSome || len(found.InitErrors) > 0 ||
		!a.Inputs.DeepEquals(wanted) || family.stuck != nil && failedWords.MatchString(text(found.Outputs, "status", "status"))
	return a, err
}

func fixedKeys(diff plugin.DiffResult) []resource.PropertyKey {
	keys := slices.Clone(diff.ReplaceKeys)
	for text, change := range diff.DetailedDiff {
		if paths := parsePaths([]string{text}); change.Kind.IsReplace() && len(paths) > 0 {
			keys = append(keys, resource.PropertyKey(fmt.Sprint(paths[0][0])))
		}
	}
	return keys
}

func (c *Cloud) diff(ctx context.Context, about *State, id resource.ID, old Assessment, wanted resource.PropertyMap) (plugin.DiffResult, error) {
	return ask(ctx, c, about, func(ctx context.Context) (plugin.DiffResult, error) {
		return c.provider.Diff(ctx, plugin.DiffRequest{
			URN: about.URN, Name: about.URN.Name(), Type: about.Type, ID: id, AllowUnknowns: wanted.ContainsUnknowns(),
			OldInputs: resource.FromResourcePropertyMap(old.Inputs), OldOutputs: resource.FromResourcePropertyMap(old.Outputs),
			NewInputs: resource.FromResourcePropertyMap(wanted),
		})
	})
}

// CannotUpdate reports an error by which a provider says that a type has no update at all.
func CannotUpdate(err error) bool { return isUnimplemented(err) }

// WhyUnusable says why a finished resource must be made anew before a program may see it, or nothing: the cloud gave
// up on it, or it lacks an output that only a create gives.
func (c *Cloud) WhyUnusable(ctx context.Context, held Holdings, create *State, outputs resource.PropertyMap) (string, error) {
	family := familyOf(create.Type)
	if family.reads != 0 {
		return "", nil
	}
	if (&Reading{Outputs: outputs}).says(failedWords, create.Inputs) {
		return "the cloud failed to make it", nil
	}
	described, err := c.schema(ctx, create)
	typed, siblings := described.typeOf(create), held.siblings(create)
	for _, name := range slices.Sorted(maps.Keys(typed.Properties)) {
		_, isInput := typed.InputProperties[name]
		lacks := func(outputs resource.PropertyMap) bool { return revealed(outputs[resource.PropertyKey(name)]).IsNull() }
		isOptional := (family.sparse || described.isBridged()) && !typed.Properties[name].Secret ||
			slices.ContainsFunc(siblings, func(sibling *State) bool { return sibling.ImportID == "" && !sibling.Taint && lacks(sibling.Outputs) })
		if !isInput && name != "id" && lacks(outputs) && !isOptional {
			return fmt.Sprintf("its output %s is given only by a create, whose answer was lost", name), err
		}
	}
	return "", err
}
