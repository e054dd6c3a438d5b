package differential

import (
	"flag"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine/lifecycletest/fuzzing"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var (
	firstSeed = flag.Int("seed", 1, "the first seed of the generated tests")
	caseCount = flag.Int("cases", 0, "how many seeds each generated test runs, if not its usual number")
)

// forSeeds runs a case for each seed. It checks that together they reached each kind of call, and that no more than a
// share of the runs ceased to be compared because upstream had no valid state.
func forSeeds(t *testing.T, usual int, kinds []string, uncompared float64, runCase func(t *testing.T, seed int, count func(*outcome))) {
	cases := usual
	if *caseCount > 0 {
		cases = *caseCount
	} else if testing.Short() {
		cases = usual / 4
	}
	var mu sync.Mutex
	seen := map[string]int{}
	t.Cleanup(func() {
		t.Log(seen)
		if cases < usual {
			kinds = []string{"acknowledged", "compared"}
		} else {
			assert.LessOrEqual(t, float64(seen["not compared to the end"]), uncompared*float64(seen["run"]),
				"too many of the %d runs were not compared to their end", seen["run"])
		}
		for _, kind := range kinds {
			assert.Positive(t, seen[kind], "no generated run reached %q", kind)
		}
	})
	name := t.Name()
	for seed := *firstSeed; seed < *firstSeed+cases; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("to repeat: go test ./cli/internal/tests/differential -run %s -seed=%d -cases=1", name, seed)
				}
			})
			runCase(t, seed, func(out *outcome) {
				mu.Lock()
				defer mu.Unlock()
				for kind := range maps.Keys(out.seen) {
					seen[kind] += out.seen[kind]
				}
			})
		})
	}
}

type fixture struct {
	snapshot *fuzzing.SnapshotSpec
	program  *fuzzing.ProgramSpec
	provider *fuzzing.ProviderSpec
	plan     *fuzzing.PlanSpec
}

// upstreamFixtures leaves out the shapes for which upstream lists a fault in the engine itself.
var upstreamFixtures = rapid.Custom(func(t *rapid.T) (f fixture) {
	names := fuzzing.StackSpecOptions{Project: projectName, Stack: stackName}
	f.snapshot = fuzzing.GeneratedSnapshotSpec(names, fuzzing.SnapshotSpecOptions{}).Draw(t, "snapshot")
	f.program = fuzzing.GeneratedProgramSpec(f.snapshot, names, fuzzing.ProgramSpecOptions{}).Draw(t, "program")
	f.provider = fuzzing.GeneratedProviderSpec(f.program, fuzzing.ProviderSpecOptions{}).Draw(t, "provider")
	f.plan = fuzzing.GeneratedPlanSpec(f.snapshot, fuzzing.PlanSpecOptions{}).Draw(t, "plan")
	if fuzzing.DefaultExclusionRules().ShouldExclude(f.snapshot, f.program, f.provider, f.plan) {
		t.Skip("draw again") //nolint:forbidigo // The generator draws another case in its place.
	}
	return f
})

// Upstream's generator makes odd states, with duplicates, pending deletes and tangled providers, but no properties.
func TestGeneratedByUpstream(t *testing.T) {
	t.Parallel()
	kinds := []string{
		"acknowledged", "compared", "end same", "end create", "end delete", "end create-replacement",
		"end refresh", "end persisted refresh", "refreshed away", "rebuilt", "untargeted", "fail delete",
	}
	forSeeds(t, 200, kinds, 0.02, func(t *testing.T, seed int, count func(*outcome)) {
		f := upstreamFixtures.Example(seed)
		snapshot := f.snapshot.AsSnapshot()
		snapshot.SecretsManager = keyed{key: "first"}
		var from apitype.TypedDeployment
		var err error
		from.Deployment, from.Version, from.Features, err = stack.SerializeDeploymentWithMetadata(t.Context(), snapshot, false)
		require.NoError(t, err)
		host := deploytest.NewPluginHostF(nil, nil, f.program.AsLanguageRuntimeF(t), nil, nil, f.provider.AsProviderLoaders()...)
		options, op := f.plan.Executors(t, host)
		count(newStack(t, from).do(run{op: op, options: options.UpdateOptions, host: host}))
	})
}
