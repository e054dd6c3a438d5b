package replay

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
)

const prefix = "urn:pulumi:dev::p::a:b:C::"

func state(name, more string) string {
	return fmt.Sprintf(`{"urn":"%s%s","type":"a:b:C"%s}`, prefix, name, more)
}

func success(id int, state string) string {
	return fmt.Sprintf(`{"version":1,"kind":1,"sequenceID":%d,"operationID":%[1]d,"state":%s}`, id, state)
}

func start(t *testing.T) *Replayer {
	r, err := New(&checkpoint.Checkpoint{Version: 3, Body: []byte(`{"latest":{"resources":[` + state("base", "") + `]}}`)})
	require.NoError(t, err)
	return r
}

func replayed(t *testing.T, records ...string) Result {
	r := start(t)
	for _, record := range records {
		require.NoError(t, r.AddStored([][]byte{[]byte(record)}))
	}
	result, err := r.Finish()
	require.NoError(t, err)
	return result
}

func TestReplayIsInSubmissionOrder(t *testing.T) {
	result := replayed(t, success(9, state("first", "")), success(2, state("second", `,"parent":"`+prefix+`first"`)))
	require.NoError(t, result.Integrity)
	assert.Equal(t, "first", result.Deployment.Resources[0].URN.Name())
}

func TestIntegrityFailureIsRecordedAndThenCleared(t *testing.T) {
	broken := replayed(t, success(1, state("orphan", `,"parent":"`+prefix+`missing"`)))
	require.Error(t, broken.Integrity)
	assert.Equal(t, broken.Integrity.Error(), broken.Deployment.Metadata.IntegrityErrorMetadata.Error)
	mended := replayed(t, `{"version":1,"kind":5,"newSnapshot":{"metadata":{"integrity_error":{"error":"old"}}}}`)
	assert.Nil(t, mended.Deployment.Metadata.IntegrityErrorMetadata)
}

func TestRefreshPrunesAParentThatMovedBehindItsChild(t *testing.T) {
	result := replayed(t, `{"version":1,"kind":1,"isRefresh":true,"state":`+state("view", `,"parent":"`+prefix+`base"`)+`}`)
	assert.NoError(t, result.Integrity)
}

func TestANewBaseKeepsTheRunsSnippets(t *testing.T) {
	result := replayed(t, `{"version":1,"kind":9}`, `{"version":1,"kind":5,"newSnapshot":{"snippets":[{}]}}`)
	assert.Empty(t, result.Deployment.Snippets)
}

func TestReplayLeavesTheEnginesListsAlone(t *testing.T) {
	r, shared := start(t), []resource.URN{prefix + "old"}
	for i, state := range []apitype.ResourceV3{
		{URN: prefix + "new", Aliases: shared},
		{URN: prefix + "user", Dependencies: shared, ReplaceWith: shared, PropertyDependencies: map[resource.PropertyKey][]resource.URN{"p": shared}},
	} {
		require.NoError(t, r.Add(Record{JournalEntry: apitype.JournalEntry{
			Version: 1, Kind: apitype.JournalEntryKindSuccess, OperationID: int64(i), State: &state,
		}}))
	}
	result, err := r.Finish()
	require.NoError(t, err)
	assert.Equal(t, []resource.URN{prefix + "new"}, result.Deployment.Resources[1].ReplaceWith)
	assert.Equal(t, []resource.URN{prefix + "old"}, shared)
}

var unreplayable = []string{
	`{`, `null`, `{"version":9}`, `{"version":1,"kind":99}`, `{"version":1,"kind":5}`, `{"version":1,"kind":8}`,
	`{"version":1,"kind":1,"removeNew":4}`, `{"version":1,"kind":1,"removeOld":1}`, `{"version":1,"kind":1,"shares":"all"}`,
	`{"version":1,"kind":1,"removeOld":0,"shares":"some"}`, `{"version":2,"kind":10}`,
}

func TestUnreplayableRecordsAreRefused(t *testing.T) {
	for _, record := range unreplayable {
		assert.Error(t, start(t).AddStored([][]byte{[]byte(record)}), record)
	}
}

// The input is a record on each line.
func FuzzAddStored(f *testing.F) {
	for _, record := range append(unreplayable, `{"version":1,"kind":7}`, `{"version":1,"kind":3,"removeOld":0,"isRefresh":true}`,
		`{"version":2,"kind":10,"layout":[{"stateIndex":0}],"states":[`+state("m", "")+`]}`) {
		f.Add([]byte(success(1, state("a", `,"provider":"x","replaceWith":["y"]`)) + "\n" + record))
		f.Add([]byte(success(1, state("a", "")) + "\n" + record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, stored := start(t), bytes.Split(data, []byte("\n"))
		Salvage(stored)
		if r.AddStored(stored) != nil {
			return
		}
		result, err := r.Finish()
		require.NoError(t, err, "records that were accepted must give a state")
		_, err = checkpoint.New("dev", result.TypedDeployment)
		require.NoError(t, err)
	})
}
