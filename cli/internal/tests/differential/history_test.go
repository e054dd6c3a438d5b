package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

const runsInHistory = 5

// A history is a stack's life: a program that is edited between runs of all kinds, some of which crash.
func TestGeneratedHistories(t *testing.T) {
	t.Parallel()
	kinds := []string{
		"acknowledged", "compared", "end same", "end create", "end update", "end delete", "end create-replacement",
		"end delete-replaced", "delete before replace", "alias", "untargeted", "end refresh", "end persisted refresh",
		"refreshed away", "rebuilt", "end import", "end read", "fail create", "fail update", "fail delete", "fail refresh",
		"migration", "outputs create", "end view create", "end view update", "end view delete", "end view refresh",
		"end extend-parameterize", "new key", "crash",
	}
	forSeeds(t, 80, kinds, 0.06, func(t *testing.T, seed int, count func(*outcome)) {
		h := &history{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), cloud: &cloud{}}
		s := newStack(t, apitype.TypedDeployment{})
		for range 3 + h.IntN(4) {
			h.add()
		}
		for i := range runsInHistory {
			next := h.cloud.up(h.program)
			newKey := i > 0 && h.oneIn(6)
			if i > 0 {
				next = h.nextRun()
			}
			if newKey {
				s.key = keyed{key: h.fresh("key")}
			}
			out := s.do(next)
			if newKey {
				out.seen["new key"]++
			}
			h.state = out.Deployment
			if len(out.crashes) > 0 && h.oneIn(5) {
				crashed, key := pick(h, out.crashes), s.key
				s, h.state = newStack(t, crashed), crashed.Deployment
				s.key = key
				out.seen["crash"]++
			}
			count(out)
			if out.seen["invalid upstream"] > 0 {
				return
			}
		}
	})
}

type history struct {
	*rand.Rand
	cloud   *cloud
	program program
	state   *apitype.DeploymentV3
	names   int
}

func pick[T any](h *history, items []T) T { return items[h.IntN(len(items))] }

func (h *history) oneIn(n int) bool { return h.IntN(n) == 0 }

func (h *history) fresh(prefix string) string {
	h.names++
	return fmt.Sprint(prefix, h.names)
}

// earlier sometimes names one of the first n resources that is of one of the kinds.
func (h *history) earlier(n, oneIn int, kinds ...string) string {
	if n > 0 && h.oneIn(oneIn) {
		if d := pick(h, h.program[:n]); slices.Contains(kinds, string(d.kind)) {
			return d.name
		}
	}
	return ""
}

func (h *history) link(i int) {
	d := &h.program[i]
	d.dependsOn = []string{h.earlier(i, 1, "", componentType), h.earlier(i, 3, "")}
	if d.dependsOn[0] == d.dependsOn[1] {
		d.dependsOn = d.dependsOn[:1]
	}
	if d.kind == "" {
		d.deletedWith, d.replaceWith = h.earlier(i, 6, ""), h.earlier(i, 4, "")
	}
	// The race detector runs with -short. Upstream's own manager races with the engine over this list.
	if testing.Short() {
		d.replaceWith = ""
	}
}

func (h *history) value() property.Value {
	return pick(h, []property.Value{
		property.New(h.fresh("text <&> ")), property.New(h.Float64()), property.New(property.Null), secret(h.fresh("-")),
		property.New([]property.Value{secret("-in-a-list"), property.New(true)}), property.New(props("nested", secret(""))),
	})
}

func (h *history) add() {
	n := len(h.program)
	d := declared{name: h.fresh("r"), inputs: props("zone", "a", "value", h.value())}
	d.parent = h.earlier(n, 1, componentType)
	switch h.IntN(12) {
	case 0, 1, 2:
		d.kind, d.outputs = componentType, props("result", h.fresh("output"))
	case 3:
		d.kind, d.inputs = providerType, props("zone", "a")
	case 4:
		d.kind = extensionType
	case 5:
		d.readID = resource.ID(h.fresh("external-"))
	case 6:
		d.options.ImportID = resource.ID(h.fresh("imported-"))
	case 7, 8:
		d.inputs = d.inputs.Set("viewed", property.New(true))
	}
	if d.kind == "" {
		d.provider = h.earlier(n, 1, providerType)
		d.options.DeleteBeforeReplace = new(h.oneIn(3))
	}
	h.program = append(h.program, d)
	h.link(n)
}

func (h *history) rename(i int) (old string) {
	old, name := h.program[i].name, h.fresh("r")
	for j := range h.program {
		d := &h.program[j]
		d.dependsOn = slices.Clone(d.dependsOn)
		references := []*string{&d.name, &d.parent, &d.provider, &d.deletedWith, &d.replaceWith}
		for k := range d.dependsOn {
			references = append(references, &d.dependsOn[k])
		}
		for _, reference := range references {
			if *reference == old {
				*reference = name
			}
		}
	}
	return old
}

func (h *history) edit() {
	if len(h.program) == 0 {
		h.add()
	}
	i := h.IntN(len(h.program))
	d := &h.program[i]
	switch h.IntN(14) {
	case 0:
		h.add()
	case 1:
		h.program = slices.Delete(h.program, i, i+1)
	case 2, 3:
		d.inputs, d.outputs = d.inputs.Set("value", h.value()), props("result", h.fresh("output"))
	case 4, 5:
		d.inputs = d.inputs.Set("zone", property.New(h.fresh("zone")))
	case 6, 7:
		// Upstream's engine panics if a resource publishes its views in the run that renames it.
		if d.inputs.Get("viewed").IsNull() {
			d.formerly = h.rename(i)
		}
	case 8:
		h.link(i)
	case 9:
		d.options.AdditionalSecretOutputs = []resource.PropertyKey{"address"}
		d.options.SourcePosition = fmt.Sprintf("file:///main.go#%d", 1+h.IntN(99))
	case 10:
		if d.kind == "" {
			d.readID, d.options.ImportID = "", ""
			*pick(h, []*resource.ID{&d.readID, &d.options.ImportID, new(resource.ID)}) = resource.ID(h.fresh("other-"))
		}
	case 11:
		d.options.ReplacementTrigger, d.options.RetainOnDelete = h.value(), new(h.oneIn(3))
	default:
		for j, child := range h.program {
			parent := slices.IndexFunc(h.program, func(p declared) bool { return p.name == child.parent })
			if parent >= 0 && child.kind == "" {
				h.program[parent].migrates = [2]string{h.rename(j), ""}
				h.program[parent].migrates[1] = h.program[j].name
				return
			}
		}
	}
}

func (h *history) someURNs() deploy.UrnTargets {
	var urns []resource.URN
	for _, state := range h.state.Resources {
		if h.oneIn(2) {
			urns = append(urns, state.URN)
		}
	}
	return deploy.NewUrnTargetsFromUrns(urns)
}

func (h *history) nextRun() run {
	for range 1 + h.IntN(4) {
		h.edit()
	}
	h.cloud.quirks = map[string]quirk{}
	for _, d := range h.program {
		if h.oneIn(4) {
			h.cloud.quirks[d.name] = pick(h, []quirk{fails, fails, failsPartly, failsDelete, drifted, vanished, viewGone})
		}
	}
	r := run{op: engine.Update}
	switch h.IntN(14) {
	case 0, 1:
		r.options.Refresh = true
	case 2, 3:
		r.options.Refresh, r.options.RefreshProgram = true, true
	case 4:
		r.op = engine.Refresh
	case 5:
		r.op, r.options.RefreshProgram = engine.RefreshV2, true
	case 6:
		r.op = engine.Destroy
	case 7:
		r.options.ReplaceTargets = h.someURNs()
	case 8:
		r.options.Parallel, r.options.ParallelDiff = 8, h.oneIn(2)
	}
	if r.options.RefreshProgram && h.renamesUnreadable() {
		r.op, r.options.RefreshProgram = engine.Update, false
	}
	// With both, upstream's engine waits for ever on a refresh that the provider failed.
	r.options.ContinueOnError = h.oneIn(2) && !r.options.RefreshProgram && !h.maySkipProvider()
	if h.oneIn(6) {
		r.options.Targets, r.options.TargetDependents = h.someURNs(), h.oneIn(2)
	}
	r.host = h.cloud.host(h.program, r.options.Parallel > 1)
	return r
}

// maySkipProvider finds a provider that is skipped when what it depends on fails. Upstream's engine then asks the
// provider registry for an update that it never checked, and panics.
func (h *history) maySkipProvider() bool {
	return slices.ContainsFunc(h.program, func(d declared) bool {
		return d.kind == providerType && (d.parent != "" || slices.ContainsFunc(d.dependsOn, func(name string) bool { return name != "" }))
	})
}

// renamesUnreadable finds an alias of a resource that a refresh does not read. With --run-program, upstream's
// engine panics on that, whatever manages its snapshots.
func (h *history) renamesUnreadable() bool {
	return slices.ContainsFunc(h.state.Resources, func(state apitype.ResourceV3) bool {
		return (!state.Custom || state.Type == providerType || state.PendingReplacement) &&
			slices.ContainsFunc(h.program, func(d declared) bool { return d.formerly == state.URN.Name() })
	})
}
