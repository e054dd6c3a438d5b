package checkpoint

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var rootResource = apitype.ResourceV3{URN: "root", Type: resource.RootStackType, Outputs: map[string]any{"a": "<b>", "n": 1.5}}

func deploymentOf(t *testing.T, resources ...apitype.ResourceV3) (*apitype.DeploymentV3, *Checkpoint) {
	deployment := &apitype.DeploymentV3{
		Manifest:          apitype.ManifestV1{Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)},
		SecretsProviders:  &apitype.SecretsProvidersV1{Type: "passphrase", State: json.RawMessage(`{"salt":"s"}`)},
		Resources:         resources,
		PendingOperations: []apitype.OperationV2{{Type: apitype.OperationTypeCreating}},
	}
	c, err := New("dev", apitype.TypedDeployment{Deployment: deployment, Version: 3})
	require.NoError(t, err)
	return deployment, c
}

func TestAFrontGivesTheRightOutputsOrNone(t *testing.T) {
	nested := apitype.ResourceV3{URN: "nested", Type: resource.RootStackType, Parent: "p", Outputs: map[string]any{"a": "wrong"}}
	for _, want := range [][]apitype.ResourceV3{{rootResource}, nil} {
		deployment, c := deploymentOf(t, append(append([]apitype.ResourceV3{nested}, want...), apitype.ResourceV3{URN: "last"})...)
		for _, compression := range []encoding.Compression{encoding.CompressionNone, encoding.CompressionGzip, encoding.CompressionZstd} {
			stored, err := c.Encode(compression)
			require.NoError(t, err)
			for size := range len(stored) + 1 {
				state, err := Outputs(stored[:size])
				if err == nil || size == len(stored) {
					require.NoError(t, err)
					require.Equal(t, want, state.Latest.Resources, "%v, %d bytes", compression, size)
					require.Equal(t, deployment.SecretsProviders, state.Latest.SecretsProviders)
				}
			}
		}
	}
}

func TestTheDeploymentIsCutOutAsItIsStored(t *testing.T) {
	deployment, c := deploymentOf(t, rootResource)
	stored, err := c.Encode(encoding.CompressionGzip)
	require.NoError(t, err)
	cut, err := Deployment(stored)
	require.NoError(t, err)
	want, err := Marshal(deployment)
	require.NoError(t, err)
	assert.Equal(t, &apitype.UntypedDeployment{Version: 3, Deployment: want}, cut)
}

func TestAShortcutRefusesAFeatureThatUpstreamWould(t *testing.T) {
	_, c := deploymentOf(t, rootResource)
	c.Version, c.Features = 4, []string{"from-the-future"}
	_, err := Outputs(c.plain())
	require.ErrorContains(t, err, "from-the-future")
	_, err = c.Summarize()
	require.ErrorContains(t, err, "from-the-future")
}

func TestOnlyABodyInOurOwnFormIsCanonical(t *testing.T) {
	deployment, c := deploymentOf(t, rootResource, apitype.ResourceV3{URN: "other"})
	want := &Summary{Deployed: true, Time: deployment.Manifest.Time, Resources: 2, Pending: 1, References: []string{}}
	assert.Equal(t, want, c.Canonical())
	assert.Equal(t, want, c.Unguarded().Canonical())
	counted, err := c.Summarize()
	require.NoError(t, err)
	assert.Equal(t, want, counted)

	for _, ending := range []string{`,"resources":[]}}`, `},"config":{}}`, "}}\n"} {
		edited := &Checkpoint{Version: 3, Body: []byte(strings.TrimSuffix(string(c.Body), "}}") + ending)}
		assert.Nil(t, edited.Canonical(), ending)
	}
}
