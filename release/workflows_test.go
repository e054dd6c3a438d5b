package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
)

// GitHub cannot run here, so these tests hold the workflows' text to the order that makes a release safe.

type workflow struct{ Jobs map[string]workflowJob }

type workflowJob struct {
	Name, Needs, If, Environment string
	Permissions                  texts
	Steps                        []struct {
		Run, Uses, If string
		With          texts
	}
}

func readWorkflow(t *testing.T, name string) (w workflow) {
	require.NoError(t, yaml.Unmarshal([]byte(ours(".github/workflows/"+name)), &w))
	return w
}

func (j workflowJob) script() (text string) {
	for _, step := range j.Steps {
		text += step.Run + "\n"
	}
	return text
}

// leadingTo lists a job and those that it waits for, in order.
func (w workflow) leadingTo(name string) []string {
	if name == "" {
		return nil
	}
	return append(w.leadingTo(w.Jobs[name].Needs), name)
}

func TestARehearsalStopsBeforeAnyJobThatCanWrite(t *testing.T) {
	w := readWorkflow(t, "release.yml")
	assert.Equal(t, []string{"preflight", "bundle", "wheel", "smoke", "attest", "draft"}, w.leadingTo("draft"))
	assert.Len(t, w.Jobs, 6)
	assert.Contains(t, w.Jobs["preflight"].script(), "./release preflight")
	assert.Contains(t, w.Jobs["smoke"].script(), "./release smoke --wheel")
	assert.Equal(t, "${{ github.event_name == 'push' }}", w.Jobs["attest"].If)
	assert.Empty(t, w.Jobs["draft"].If, "it must be skipped with the job before it")
	for _, name := range w.leadingTo("smoke") {
		assert.Equal(t, texts{"contents": "read"}, w.Jobs[name].Permissions, name)
	}
}

func TestNothingIsPublishedBeforeTheApproval(t *testing.T) {
	w := readWorkflow(t, "promote.yml")
	assert.Equal(t, []string{"verify", "publish", "pypi"}, w.leadingTo("pypi"))
	for name, job := range w.Jobs {
		if job.Environment == "" {
			assert.Equal(t, 1, strings.Count(job.script(), "./release "), name)
			assert.Contains(t, job.script(), "./release promote --dry-run ", name)
			assert.NotContains(t, job.Permissions, "id-token", name)
		}
	}
	assert.Contains(t, w.Jobs["publish"].Name, "inputs.prebuilt && ' WITHOUT AN ATTESTATION'")
}

func TestTestsAndReleasesUseOneGo(t *testing.T) {
	for _, file := range []string{"validate.yml", "release.yml", "promote.yml"} {
		for name, job := range readWorkflow(t, file).Jobs {
			for _, step := range job.Steps {
				if strings.HasPrefix(step.Uses, "actions/setup-go@") {
					assert.Equal(t, project.GoVersionFile, step.With["go-version-file"], "%s: %s", file, name)
				}
			}
		}
	}
}
