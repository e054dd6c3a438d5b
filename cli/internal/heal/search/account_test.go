package search

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWSKeysOfOneAccountAreOneAccount(t *testing.T) {
	for _, name := range []string{"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_DEFAULT_REGION", "AWS_ROLE_ARN"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_REGION", "eu-west-1")
	for id, want := range map[string]string{
		"ASIA" + "Y34FZKBOKMUTVV7A": "account 609629065308, region eu-west-1",
		"AKIA" + "Y34FZKBOAAAAAAAA": "account 609629065308, region eu-west-1",
		"AKIA" + "QAAAAAAAQAAAAAAA": "account 000000000001, region eu-west-1",
		"AKIA" + "IOSFODNN7EXAMPLE": "region eu-west-1",
		"test":                      "region eu-west-1",
	} {
		t.Setenv("AWS_ACCESS_KEY_ID", id)
		assert.Equal(t, want, Account("aws", nil))
	}
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/deploy")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	assert.Equal(t, "account 123456789012", Account("aws", resource.PropertyMap{"region": resource.NewProperty("us-east-1")}))
	assert.Empty(t, Account("aws", resource.NewPropertyMapFromMap(map[string]any{"region": "us-east-1", "profile": "prod"})))
	assert.Empty(t, Account("cloudflare", nil))
}

func TestTheClusterIsThatOfTheCurrentContext(t *testing.T) {
	var paths []string
	for _, text := range []string{
		"current-context: prod\n",
		"current-context: dev\ncontexts:\n- {name: dev, context: {cluster: a}}\n- {name: prod, context: {cluster: b}}\n",
		"clusters:\n- {name: a, cluster: {server: 'https://dev.test'}}\n- {name: b, cluster: {server: 'https://me:hunter2@prod.test:6443/'}}\n",
	} {
		paths = append(paths, filepath.Join(t.TempDir(), "config"))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], []byte(text), 0o600))
	}
	for first, want := range []string{"cluster prod.test:6443", "cluster dev.test", "the default credentials"} {
		t.Setenv("KUBECONFIG", strings.Join(paths[first:], string(filepath.ListSeparator)))
		assert.Equal(t, want, Account("kubernetes", nil))
	}
	assert.Empty(t, Account("kubernetes", resource.PropertyMap{"kubeconfig": resource.NewProperty("its own")}))
}

func TestADefaultProvidersNewVersionHasTheWitnessesOfTheOld(t *testing.T) {
	of := func(provider string) *State {
		return &State{Type: "cloud:index:Thing", Custom: true, ID: "thing", Provider: "urn:pulumi:dev::p::pulumi:providers:cloud::" + provider}
	}
	roster := NewRoster([]*State{of("default_1_0_0::first")})
	assert.Len(t, roster.For(of("default_2_0_0::second")), 1)
	assert.Empty(t, roster.For(of("default_1_0_0::replaced")))
	assert.Empty(t, roster.For(of("explicit::third")))
}
