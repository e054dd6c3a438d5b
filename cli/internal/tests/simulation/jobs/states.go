package jobs

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// Resource is one that a cloud holds. Its name is its id.
func Resource(stack, id string) apitype.ResourceV3 {
	const kind = "a:b:C"
	return apitype.ResourceV3{URN: resource.NewURN(tokens.QName(stack), Project, "", kind, id), Type: kind, Custom: true, ID: resource.ID(id)}
}

// Adding is the change that adds resources.
func Adding(stack string, ids ...string) func(*apitype.DeploymentV3) {
	return func(state *apitype.DeploymentV3) {
		for _, id := range ids {
			state.Resources = append(state.Resources, Resource(stack, id))
		}
	}
}

// Dropping is the change that forgets resources.
func Dropping(ids ...string) func(*apitype.DeploymentV3) {
	return func(state *apitype.DeploymentV3) {
		state.Resources = slices.DeleteFunc(state.Resources, func(r apitype.ResourceV3) bool { return slices.Contains(ids, string(r.ID)) })
	}
}

// State is a checkpoint as upstream's code makes it.
func State(stack string, latest *apitype.DeploymentV3) *checkpoint.Checkpoint {
	body, _ := checkpoint.Marshal(apitype.CheckpointV3{Stack: Layout(stack).FullName(), Latest: latest})
	return &checkpoint.Checkpoint{Version: apitype.DeploymentSchemaVersionCurrent, Body: body}
}

// Layout names a stack's objects.
func Layout(stack string) keys.Layout { return keys.Layout{Project: Project, Name: stack} }

// IDs lists, in order, the resources in a stored checkpoint and then its pending creates: each as its name, a question
// mark and any id. It is empty for anything else.
func IDs(stored []byte) (ids []string) {
	decoded, err := checkpoint.Decode(stored)
	if err != nil {
		return nil
	}
	state, err := decoded.Parsed()
	if err != nil || state.Latest == nil {
		return nil
	}
	for _, r := range state.Latest.Resources {
		ids = append(ids, string(r.ID))
	}
	slices.Sort(ids)
	for _, op := range state.Latest.PendingOperations {
		ids = append(ids, op.Resource.URN.Name()+"?"+string(op.Resource.ID))
	}
	return ids
}

// Object returns nil for a key that is absent.
func (w *World) Object(url, key string) []byte {
	object, _ := w.Stores[url].Read(ctx, key)
	return object.Data
}

// Keys lists a backend's keys under a prefix.
func (w *World) Keys(url, prefix string) []string {
	entries, _ := w.Stores[url].List(ctx, prefix, store.Deep)
	return store.Keys(entries)
}

// CheckpointKey is where a stack's state is.
func CheckpointKey(stack string) string { return Layout(stack).CheckpointKey(encoding.CompressionNone) }

// Holds is IDs for a stack's checkpoint.
func (w *World) Holds(url, stack string) []string { return IDs(w.Object(url, CheckpointKey(stack))) }

// History reads a stack's history straight from the store.
func (w *World) History(url, stack string) (*history.History, error) {
	return history.Folder{Layout: Layout(stack), Store: w.Stores[url]}.Load(ctx)
}

// Versions gives each version as its number and its resources, such as "2: a b".
func (w *World) Versions(url, stack string) (versions []string) {
	past, err := w.History(url, stack)
	if err != nil {
		return []string{err.Error()}
	}
	for _, v := range past.Versions {
		versions = append(versions, fmt.Sprint(v.Number, ": ", strings.Join(IDs(w.Object(url, v.Checkpoint.Key)), " ")))
	}
	return versions
}

// UpstreamEdit is an edit by upstream's CLI, in one step: it keeps a .bak, makes no version, and sees no mark. It
// creates a stack that is not there if change is nil. It reports whether it wrote.
func (w *World) UpstreamEdit(stack string, change func(*apitype.DeploymentV3)) bool {
	key := CheckpointKey(stack)
	old := w.Object(Main, key)
	if (old == nil) != (change == nil) || len(w.Keys(Main, keys.Locks+string(Layout(stack).FullName())+"/")) > 0 {
		return false
	}
	var latest *apitype.DeploymentV3
	if change != nil {
		stored, err := checkpoint.Decode(old)
		if err != nil || stored.Guard != nil {
			return false
		}
		latest, _, _ = stored.StateAs(Project, stack)
		change(latest)
		_ = w.Stores[Main].Put(ctx, key+keys.Bak, old)
	}
	data, _ := State(stack, latest).Encode(encoding.CompressionNone)
	return w.Stores[Main].Put(ctx, key, data) == nil
}

// UpstreamUp is UpstreamEdit with upstream's entry, which has no number, and its backup.
func (w *World) UpstreamUp(stack string, ids ...string) bool {
	if !w.UpstreamEdit(stack, Adding(stack, ids...)) {
		return false
	}
	layout, state := Layout(stack), w.Object(Main, CheckpointKey(stack))
	v := history.Folder{Layout: layout}.Unnumbered(time.Now(), ".json")
	for key, data := range map[string][]byte{
		v.Entry.Key: []byte(`{"kind":"update"}`), v.Checkpoint.Key: state, layout.BackupKey(v.Stamp+1, encoding.CompressionNone): state,
	} {
		_ = w.Stores[Main].Put(ctx, key, data)
	}
	return true
}

var pid = regexp.MustCompile(`"pid":\d+`)

// Bury makes the locks of a job that has been killed those of a process that has ended.
func (j *Job) Bury() {
	for url, s := range j.Stores {
		for _, key := range j.Keys(url, keys.Locks) {
			if path.Base(key) == j.ID+".json" {
				_ = s.Put(ctx, key, pid.ReplaceAll(j.Object(url, key), []byte(`"pid":99999999`)))
			}
		}
	}
}

// KillAt kills the job at the first request that matches, which is never sent. Call Bury once the command has returned.
func (j *Job) KillAt(matches func(url string, request intercept.Request) bool) *Job {
	var dead atomic.Bool
	j.hook.Store(new(func(url string, request intercept.Request) intercept.Reply {
		if dead.Load() || matches(url, request) {
			dead.Store(true)
			return intercept.Reply{Err: context.Canceled}
		}
		return request.Send()
	}))
	return j
}

// Writing matches a write whose key holds some text.
func Writing(text string) func(string, intercept.Request) bool {
	return func(_ string, request intercept.Request) bool {
		return request.Writes() && strings.Contains(request.Key, text)
	}
}
