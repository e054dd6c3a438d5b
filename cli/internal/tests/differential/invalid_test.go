package differential

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
)

// Each case deploys a program, edits it, and adds a mistake. Whatever upstream then makes of it, the journal must keep
// all that the provider made, in a state that a repair makes valid.
func TestGeneratedInvalidPrograms(t *testing.T) {
	t.Parallel()
	kinds := []string{
		"acknowledged", "compared", "shared alias", "alias of a live name", "malformed provider", "unknown provider",
		"duplicate name", "refused", "mended",
	}
	forSeeds(t, 80, kinds, 0.35, func(t *testing.T, seed int, count func(*outcome)) {
		h := &history{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), cloud: &cloud{}}
		h.program = program{{name: "victim", inputs: props("zone", "a")}}
		for range 2 + h.IntN(4) {
			h.add()
		}
		s := newStack(t, apitype.TypedDeployment{})
		s.must(h.cloud.up(h.program))

		for range 1 + h.IntN(3) {
			h.add()
		}
		mistake := h.spoil()
		r := run{op: engine.Update}
		if h.oneIn(2) {
			r.options.Parallel, r.options.ParallelDiff = 8, h.oneIn(2)
		}
		r.options.Refresh = !h.oneIn(3)
		r.options.RefreshProgram = r.options.Refresh && !h.oneIn(3)
		r.host = h.cloud.host(h.program, r.options.Parallel > 1)
		out := s.do(r)

		out.seen[mistake]++
		if out.engineErr != nil {
			out.seen["refused"]++
		}
		if out.Integrity != nil {
			out.seen["mended"]++
		}
		count(out)
		requireKeptAndRepairable(t, h.cloud, out.Deployment)
	})
}

// spoil makes one mistake in the program, whose first resource is deployed, and names it.
func (h *history) spoil() string {
	victim := h.program[0]
	insert := func(d declared) { h.program = slices.Insert(h.program, 1+h.IntN(len(h.program)), d) }
	other := declared{name: h.fresh("r"), inputs: victim.inputs}
	switch h.IntN(6) {
	case 0, 1:
		other.formerly = h.rename(0)
		h.program[0].formerly = other.formerly
		h.program[0].inputs = victim.inputs.Set(pick(h, []string{"zone", "value"}), h.value())
		insert(other)
		return "shared alias"
	case 2:
		other.formerly = victim.name
		insert(other)
		return "alias of a live name"
	case 3:
		pick(h, []*declared{&other, &h.program[0]}).options.Provider = "not a reference"
		insert(other)
		return "malformed provider"
	case 4:
		missing := resource.NewURN(stackName, projectName, "", providerType, "missing")
		pick(h, []*declared{&other, &h.program[0]}).options.Provider = string(missing) + "::id"
		insert(other)
		return "unknown provider"
	default:
		h.program[h.IntN(len(h.program))].twice = true
		return "duplicate name"
	}
}

func requireKeptAndRepairable(t *testing.T, c *cloud, deployment *apitype.DeploymentV3) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.live {
		require.True(t, slices.ContainsFunc(deployment.Resources, func(state apitype.ResourceV3) bool { return state.ID == id }),
			"%s exists, and is not in the state", id)
	}
	readable, err := decrypted(apitype.TypedDeployment{Deployment: deployment})
	require.NoError(t, err)
	snapshot, err := stack.DeserializeDeploymentV3(t.Context(), *readable.Deployment, keyring{})
	require.NoError(t, err)
	_, err = snapshot.Repair()
	require.NoError(t, err)
	require.NoError(t, snapshot.VerifyIntegrity())
	_, err = snapshot.NormalizeURNReferences()
	require.NoError(t, err)
}
