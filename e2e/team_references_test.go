package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const (
	producerName = "organization/network/dev"
	allowEmpty   = "PULUMI_DIY_BACKEND_ALLOW_EMPTY_REFERENCES=network/dev"
)

// newPair deploys a producer with a plain and a secret output, and a consumer of them.
func newPair(t *testing.T, producing testbed.CLI) (producer, consumer *stack) {
	t.Helper()
	backend := newBackend(t, servers.Files, servers.Options{})
	producer = newProject(t, backend, testbed.StackOptions{Project: "network", UsePassphrase: true})
	require.NoError(t, producer.Init(t.Context(), producing))
	producer.Program.Outputs = testbed.Values{"subnet": "10.0.1.0/24", "token": testbed.Secret("hunter2")}
	producer.succeed(producing, "up")
	consumer = newStackOn(t, backend, testbed.StackOptions{})
	consumer.Program = testbed.Program{References: []string{producerName}, Resources: testbed.Resources(1, nil)}
	consumer.succeed(ours, "up")
	consumer.Program.Resources = testbed.Resources(2, nil)
	return producer, consumer
}

// assertStopsAtTheReference tries each way in which a run could take an empty value, or forget that it had another.
func (s *stack) assertStopsAtTheReference(cause string) {
	s.t.Helper()
	for _, args := range [][]string{{"up"}, {"up", "--skip-preview=false"}, {"preview"}, {"refresh"}, {"up"}} {
		assert.Contains(s.t, s.fail(ours, args...).Output(), cause, args)
	}
	assert.Contains(s.t, s.fail(ours.WithoutJournal(), "up").Output(), cause)
	s.assertAtRest("r0")
}

func TestAnUpdateStopsAtAProducersNewPassphrase(t *testing.T) {
	t.Parallel()
	producer, consumer := newPair(t, ours)
	rekeying := ours
	rekeying.Stdin = strings.NewReader("another\n")
	assert.Contains(t, producer.succeed(rekeying, "stack", "change-secrets-provider", "passphrase").Stderr, "are read by project/dev")
	consumer.assertStopsAtTheReference("has read token from " + producerName)

	const variable = "PULUMI_REFERENCE_PASSPHRASE_NETWORK_DEV"
	assert.Contains(t, consumer.fail(ours.With(variable+"=mistyped"), "up").Output(), variable+" does not open the secrets of "+producerName)
	consumer.assertAtRest("r0")
	for _, setting := range []string{variable + "=another", variable + "_FILE=" + consumer.file("phrase", []byte("\ufeffanother\r\n"))} {
		assert.Equal(t, testbed.Secret("hunter2"), consumer.succeed(ours.With(setting), "up").Referred[0]["token"])
	}
	consumer.succeed(ours, "destroy", "--refresh")
}

func TestAnUpdateStopsAtADestroyedProducer(t *testing.T) {
	t.Parallel()
	producer, consumer := newPair(t, ours)
	assert.Contains(t, producer.succeed(ours, "destroy").Stderr, "are read by project/dev")
	consumer.assertStopsAtTheReference("has read subnet, token from " + producerName)
	producer.Program.Resources = testbed.Resources(1, nil)
	producer.Provider.Fail(testbed.Before(testbed.Create), errors.New("out of quota"))
	producer.fail(ours, "up")
	assert.Contains(t, consumer.fail(ours, "up").Output(), "no update has finished since")
	consumer.succeed(ours.With(allowEmpty), "up")
	consumer.succeed(ours, "up")
	assert.Contains(t, producer.succeed(ours, "stack", "rename", "other").Stderr, "are read by project/dev")
}

func TestWhatWasNeverReadableOrIsDroppedOnPurposeStopsNothing(t *testing.T) {
	t.Parallel()
	producing := ours.With("PULUMI_CONFIG_PASSPHRASE=the producer's own")
	producer, consumer := newPair(t, producing)
	assert.Equal(t, "10.0.1.0/24", consumer.succeed(ours, "up").Referred[0]["subnet"])
	producer.Program.Outputs = nil
	producer.succeed(producing, "up")
	consumer.succeed(ours, "up")
}

func TestRefsShowsWhoReadsWhomAndWhoIsBehind(t *testing.T) {
	t.Parallel()
	producer, consumer := newPair(t, ours)
	last := newStackOn(t, producer.backend, testbed.StackOptions{Project: "web"})
	last.Program = testbed.Program{References: []string{consumer.FullName(), producerName}, Resources: testbed.Resources(20, testbed.Values{"large": testbed.Payload(1000, 1)})}
	last.succeed(ours, "up")
	before := producer.contents("")

	assert.Equal(t, "network/dev\n├─ project/dev\n│  └─ web/dev\n└─ web/dev\n\nDeploy in this order:\n  1. network/dev\n  2. project/dev\n  3. web/dev\n",
		producer.succeed(ours.Bare(), "state", "refs").Stdout)
	assert.Contains(t, producer.succeed(ours.Bare(), "state", "refs", "--mermaid").Stdout, "s0[\"network/dev\"]\n")
	assert.Equal(t, [][]string{{producerName}, {consumer.FullName()}, {last.FullName()}},
		parseJSON[struct{ Order [][]string }](t, producer.succeed(ours.Bare(), "state", "refs", "--json").Stdout).Order)
	assert.Contains(t, producer.succeed(ours.Bare(), "state", "refs", "--stale").Stderr, "were not compared")
	assert.Equal(t, before, producer.contents(""))

	producer.Program.Outputs["token"] = testbed.Secret("rotated")
	producer.succeed(ours, "up")
	last.succeed(ours, "up")
	stale := consumer.fail(ours, "state", "refs", "--stale")
	assert.Equal(t, 26, stale.ExitCode)
	assert.Equal(t, consumer.FullName()+" is behind "+producerName+": token\n", stale.Stdout)
}
