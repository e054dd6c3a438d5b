package differential

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// These tests run upstream's engine, journal manager and replayer with none of our code between them.

const fixed = testbed.FixedUpstream

// plainJournal keeps what the engine sends.
type plainJournal struct {
	t    *testing.T
	key  keyed
	from *apitype.DeploymentV3
	// base is from as the engine holds it.
	base *deploy.Snapshot
	// observe sees each entry first, and may refuse it.
	observe func(engine.JournalEntry) error

	mu      sync.Mutex
	entries []apitype.JournalEntry
}

// after starts from what a program deploys, or with no program from a stack that was never updated.
func after(t *testing.T, p program) (*plainJournal, *cloud) {
	if p == nil {
		return &plainJournal{t: t, key: keyed{key: "first"}, from: &apitype.DeploymentV3{}}, &cloud{}
	}
	s, c, _ := deployed(t, p)
	session, err := s.Load(t.Context())
	require.NoError(t, err)
	state, err := session.Checkpoint.State()
	require.NoError(t, err)
	base, err := stack.DeserializeCheckpoint(t.Context(), keyring{}, state)
	require.NoError(t, err)
	return &plainJournal{t: t, key: s.key, from: state.Latest, base: base}, c
}

func (j *plainJournal) AddJournalEntry(entry engine.JournalEntry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.observe != nil {
		if err := j.observe(entry); err != nil {
			return err
		}
	}
	serialized, err := backend.SerializeJournalEntry(j.t.Context(), entry, j.key.Encrypter())
	j.entries = append(j.entries, serialized)
	return err
}

func (*plainJournal) Close() error { return nil }

func (j *plainJournal) run(r run) {
	manager, err := engine.NewJournalSnapshotManagerWithVersion(j, j.base, j.key, apitype.LatestJournalVersion)
	require.NoError(j.t, err)
	(&testStack{t: j.t}).drive(r, j.base, manager, &outcome{})
}

func (j *plainJournal) replay() (apitype.TypedDeployment, error) {
	replayer := backend.NewJournalReplayer(j.from)
	for _, entry := range j.entries {
		if err := replayer.Add(entry); err != nil {
			return apitype.TypedDeployment{}, err
		}
	}
	return replayer.GenerateDeployment()
}

func (j *plainJournal) state() *apitype.DeploymentV3 {
	typed, err := j.replay()
	require.NoError(j.t, err)
	return typed.Deployment
}

func TestUpstreamStillChangesTheKeyWithoutTheCiphertexts(t *testing.T) {
	j, c := after(t, program{{name: "a", inputs: props("v", secret("a"))}})
	j.key = keyed{key: "second"}
	j.run(c.up(program{{name: "a", inputs: props("v", secret("a"))}}))
	i := slices.IndexFunc(j.entries, func(e apitype.JournalEntry) bool { return e.Kind == apitype.JournalEntryKindSecretsManager })
	require.GreaterOrEqual(t, i, 0, fixed)
	j.entries = j.entries[:i+1] // as a crash would leave them
	_, err := decrypted(apitype.TypedDeployment{Deployment: j.state()})
	assert.Error(t, err, fixed)
}

// create is as much of a step as the journal manager reads.
type create struct {
	deploy.Step
	old, made *pkgresource.State
}

func (create) Op() display.StepOp        { return deploy.OpCreate }
func (c create) URN() resource.URN       { return c.made.URN }
func (c create) Old() *pkgresource.State { return c.old }
func (c create) New() *pkgresource.State { return c.made }

func TestUpstreamStillKeepsBothRecordsWithNoBase(t *testing.T) {
	replace := func(base *deploy.Snapshot) error {
		j, _ := after(t, nil)
		manager, err := engine.NewJournalSnapshotManager(j, base, j.key)
		require.NoError(t, err)
		first := &pkgresource.State{Type: componentType, URN: resource.NewURN(stackName, projectName, "", componentType, "a")}
		for _, step := range []create{{made: first}, {old: first, made: first.Copy()}} {
			mutation, err := manager.BeginMutation(step)
			require.NoError(t, err)
			require.NoError(t, mutation.End(step, true))
		}
		return snapshot.VerifyIntegrity(j.state())
	}
	require.NoError(t, replace(&deploy.Snapshot{}))
	assert.ErrorContains(t, replace(nil), "duplicate", fixed)
}

func TestUpstreamStillElidesAnEntryThatDiffers(t *testing.T) {
	d := declared{name: "a"}
	j, c := after(t, program{d})
	elided := false
	j.observe = func(e engine.JournalEntry) error {
		elided = elided || e.Kind == engine.JournalEntrySuccess && e.State.URN.Name() == "a" && e.ElideWrite
		return nil
	}
	d.options.AdditionalSecretOutputs = []resource.PropertyKey{"address"}
	j.run(c.up(program{d}))
	require.NotEqual(t, "10.0.0.1", named(t, j.state(), "a").Outputs["address"], "the output is now a secret")
	assert.True(t, elided, fixed)
}

func TestUpstreamStillRenumbersItsBaseUnlikeItsJournal(t *testing.T) {
	p := program{{name: "a", inputs: props("viewed", true)}, {name: "b"}}
	j, c := after(t, p)
	c.quirks = map[string]quirk{"a": viewFails}
	var engines, journals int
	j.observe = func(e engine.JournalEntry) error {
		if e.Kind == engine.JournalEntryRebuiltBaseState && engines == 0 {
			typed, err := j.replay()
			engines, journals = len(j.base.Resources), len(cmp.Or(typed.Deployment, j.from).Resources)
			return err
		}
		return nil
	}
	up := c.up(p)
	up.options.Refresh = true
	j.run(up)
	require.Positive(t, engines)
	assert.NotEqual(t, engines, journals, fixed)
}

func TestUpstreamStillRecordsAViewTwice(t *testing.T) {
	p := program{{name: "a", inputs: props("viewed", true)}}
	j, c := after(t, p)
	up := c.up(p)
	up.options.Refresh, up.options.RefreshProgram = true, true
	j.run(up)
	assert.Len(t, slices.DeleteFunc(j.state().Resources, func(state apitype.ResourceV3) bool { return state.ViewOf == "" }), 2, fixed)
}

func TestUpstreamStillRecordsAnAliasThatItRefuses(t *testing.T) {
	j, c := after(t, program{{name: "old"}})
	up := c.up(program{{name: "a", formerly: "old"}, {name: "b", formerly: "old"}})
	up.options.Refresh, up.options.RefreshProgram = true, true
	j.run(up)
	assert.True(t, slices.ContainsFunc(j.entries, func(e apitype.JournalEntry) bool {
		return e.State != nil && e.State.URN.Name() == "b"
	}), fixed)
}

// The panic is on a goroutine of the engine's, so it needs a process of its own.
func TestUpstreamStillPanicsOnAJournalErrorForAProvider(t *testing.T) {
	const inChild = "DIFFERENTIAL_EXPECT_PANIC"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		output, _ := child.CombinedOutput()
		assert.Regexp(t, `(?s)panic.*pulumi/pkg/v3\S*/resource/deploy`, string(output), fixed)
		return
	}
	j, c := after(t, nil)
	j.observe = func(e engine.JournalEntry) error {
		if e.Operation != nil && e.Operation.Resource.Type == providerType {
			return errStorage
		}
		return nil
	}
	up := c.up(program{{name: "a"}})
	up.options.ContinueOnError = true
	j.run(up)
}
