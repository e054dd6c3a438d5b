package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	upstream "github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/prune"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/restore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/transfer"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

// Init is `stack init`.
func (j *Job) Init(stack string) error {
	return j.Run("stack new", stack, func(s *bridge.Stack) error {
		locked, err := s.Lock(ctx)
		if err != nil {
			return err
		}
		defer locked.Unlock()
		if _, exists, err := locked.Find(ctx); exists || err != nil {
			return cmp.Or(err, errors.New("the stack already exists"))
		}
		_, err = locked.Write(State(stack, nil))
		return err
	})
}

// Edit is a command such as `state edit`.
func (j *Job) Edit(stack string, change func(*apitype.DeploymentV3)) error {
	return j.locked("state edit", stack, func(_ *bridge.Stack, locked *bridge.Locked) error {
		state, err := locked.Read(ctx)
		if err != nil {
			return err
		}
		latest := cmp.Or(state.Latest, &apitype.DeploymentV3{})
		change(latest)
		_, err = locked.Write(State(stack, latest))
		return err
	})
}

// Add is an edit that adds resources.
func (j *Job) Add(stack string, ids ...string) error { return j.Edit(stack, Adding(stack, ids...)) }

type registration struct{ deploy.RegisterResourceEvent }

// Up is an update that creates one resource. created is called when the provider has made it, and may be nil.
func (j *Job) Up(stack, id string, created func()) error {
	return j.locked("up", stack, func(_ *bridge.Stack, locked *bridge.Locked) error {
		// As a refresh, it leaves pending creates alone.
		run, err := locked.Begin(ctx, bridge.RunSpec{Kind: apitype.RefreshUpdate, Load: func(state *bridge.State) (*deploy.Snapshot, error) {
			return upstream.DeserializeCheckpoint(ctx, nil, state.CheckpointV3)
		}})
		if err != nil {
			return err
		}
		manager, made := run.SnapshotManager(nil), Resource(stack, id)
		step := deploy.NewCreateStep(nil, registration{}, &pkgresource.State{URN: made.URN, Type: made.Type})
		step.New().Custom = true
		mutation, err := manager.BeginMutation(step)
		if err == nil {
			if step.New().ID = made.ID; created != nil {
				created()
			}
			err = mutation.End(step, true)
		}
		if err := manager.Close(); err != nil {
			return err
		}
		_, err = run.Finish(backend.UpdateInfo{Kind: apitype.UpdateUpdate}, err)
		return err
	})
}

// Remove is `stack rm --force`, with upstream's part: it deletes the tags, and then the history key by key.
func (j *Job) Remove(stack string) error {
	return j.locked("stack remove", stack, func(s *bridge.Stack, locked *bridge.Locked) error {
		if err := locked.Remove(false); err != nil {
			return err
		}
		entries, err := s.Backend().Store.List(ctx, s.HistoryFolder(), store.Deep)
		for _, key := range append([]string{s.TagsKey()}, store.Keys(entries)...) {
			if err == nil {
				err = s.Backend().Store.Delete(ctx, key)
			}
		}
		return err
	})
}

// Rename is `stack rename`.
func (j *Job) Rename(from, to string) error {
	return j.selected("stack rename", from, func(s *bridge.Stack) error { return s.Rename(ctx, s.Backend().Stack(Project, to)) })
}

// Restore is `state restore --yes`, of a version or with zero of the newest copy.
func (j *Job) Restore(stack string, version int, allowShared bool) (plan *restore.Plan, err error) {
	err = j.Run("state restore", stack, func(s *bridge.Stack) (err error) {
		if _, err = s.Select(ctx); err == nil {
			plan, err = restore.Prepare(ctx, s, version, &keyring.Keyring{})
		}
		if err == nil {
			_, err = plan.Apply(ctx, allowShared)
		}
		return err
	})
	return plan, err
}

// Copy is `state copy --yes --take-over`, to the mirror.
func (j *Job) Copy(stack string) (summary transfer.Summary, err error) {
	err = j.Run("state copy", stack, func(s *bridge.Stack) (err error) {
		target := j.backend(Mirror, s.Backend().Invocation).Stack(Project, stack)
		summary, err = transfer.Copy(ctx, s, target, transfer.Options{TakeOver: true, Others: target.Survey()})
		return err
	})
	return summary, err
}

// Prune is `state prune --keep --yes`.
func (j *Job) Prune(stack string, keep int) error {
	return j.selected("state prune", stack, func(s *bridge.Stack) error {
		stored := prune.Stack{Stack: s.Versions(), Inspect: s.Inspect}
		plan, err := prune.List(ctx, s.Backend().Store, stored).Choose(ctx, stored, prune.Policy{Keep: keep, Since: time.Now()})
		if err != nil {
			return err
		}
		return plan.Apply(ctx, s.Warn)
	})
}

// Recover is `state journal recover`.
func (j *Job) Recover(stack string, options bridge.RecoverOptions) error {
	return j.selected("state journal recover", stack, func(s *bridge.Stack) error {
		_, err := s.Recover(ctx, options)
		return err
	})
}

// Status is `state journal status`. A stack that is not there has no advice.
func (j *Job) Status(stack string) (facts advice.Facts, advised advice.Advice, err error) {
	err = j.Run("state journal status", stack, func(s *bridge.Stack) (err error) {
		if facts, err = s.Diagnose(ctx); err == nil && (facts.Head.Exists() || facts.Problem != nil) {
			advised = advice.For(facts)
		}
		return err
	})
	return facts, advised, err
}

// Advised returns the commands that a message tells its reader to run.
func Advised(message error) (commands []string) {
	if message == nil {
		return nil
	}
	for line := range strings.Lines(message.Error()) {
		if strings.HasPrefix(line, "  pulumi ") || strings.HasPrefix(line, "  PULUMI_BACKEND_URL=") {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// Paste runs a command line that advice has printed.
func (j *Job) Paste(line string) error {
	words := strings.Fields(strings.ReplaceAll(line, "'", ""))
	after := func(word string) string {
		if at := slices.Index(words, word); at >= 0 {
			return words[at+1]
		}
		return ""
	}
	stack := path.Base(after("--stack"))
	switch {
	case strings.HasPrefix(line, "pulumi state journal recover "):
		return j.Recover(stack, bridge.RecoverOptions{
			TakeOver: slices.Contains(words, "--take-over"), FromBackup: slices.Contains(words, "--from-backup"),
			RescueFile: after("--rescue-file"), AsPending: slices.Contains(words, "--as-pending"),
		})
	case strings.HasPrefix(line, "pulumi stack rename "):
		return j.Rename(stack, path.Base(after("rename")))
	case strings.HasPrefix(line, "pulumi state restore "):
		_, err := j.Restore(stack, 0, false)
		return err
	case words[0] == "PULUMI_BACKEND_URL="+Main && after("state") == "copy" && after("--to") == Mirror:
		_, err := j.At(Main).Copy(stack)
		return err
	}
	return fmt.Errorf("%w: %s", ErrUnknownCommand, line)
}

// ErrUnknownCommand is Paste's answer to a line that it cannot run.
var ErrUnknownCommand = errors.New("the jobs have no such command")
