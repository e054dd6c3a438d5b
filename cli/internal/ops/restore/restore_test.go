package restore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
)

func TestANewerCLIsStateIsNotTakenForDamage(t *testing.T) {
	ctx, raw := t.Context(), memstore.New()
	stack := bridge.New(bridge.Config{
		Store: reliable.Wrap(raw, reliable.Options{}), Invocation: bridge.NewInvocation(command.Traits{}, nil),
	}).Stack("app", "dev")
	require.NoError(t, stack.Create(ctx, fixture.State("first")))
	prepareOver := func(stored string, version int) error {
		require.NoError(t, raw.Put(ctx, stack.Versions().DefaultKey(), []byte(stored)))
		_, err := Prepare(ctx, stack, version, &keyring.Keyring{})
		return err
	}

	for _, version := range []int{0, 1} {
		require.NoError(t, prepareOver(`{"version":3,"checkpoint":{"latest":{"resources":"damaged"}}}`, version))
		require.ErrorContains(t, prepareOver(`{"version":4,"features":["of-the-future"],"checkpoint":{}}`, version),
			"upgrade pulumi-journaling")
	}
}
