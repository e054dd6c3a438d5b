package journal

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Recovery is an unfinished update, replayed.
type Recovery struct {
	Guard   checkpoint.Guard
	Entries int
	replay.Result
	// Rescued is set if the state comes from a rescue file, which went further than the log.
	Rescued *Rescued
	// WasPutBack is set if the update has finished, and a person has since put its guard back. Nothing is replayed then.
	WasPutBack bool

	update backend.UpdateInfo
	ended  time.Time
}

// recover commits one log onto the session's checkpoint. It moves ciphertext, and so needs no key.
// It returns [head.ErrChanged] if another process got there first.
func (s *Session) recover(ctx context.Context, epoch wal.ID) error {
	stack, log := s.stack, s.stack.log(epoch)

	// The log is replayed before it is fenced, so that one that cannot be is left untouched. The fence nearly
	// always finds no more records, and then that replay stands, so it is serialized meanwhile.
	var recovery *Recovery
	var serialized func() (*checkpoint.Checkpoint, error)
	replayOnce := func(contents wal.Contents) (err error) {
		if recovery != nil && recovery.Entries == len(contents.Records) {
			return nil
		}
		if recovery, err = stack.replay(s.Head(), log, contents); err == nil {
			state := recovery.TypedDeployment
			serialized = parallel.Start(func() (*checkpoint.Checkpoint, error) { return checkpoint.New(stack.FullName(), state) })
		}
		return err
	}
	contents, err := log.Seal(ctx, replayOnce)
	if err == nil {
		err = replayOnce(contents)
	}
	if err != nil {
		return s.recoverWithoutLog(ctx, err)
	}

	if err := stack.archive(ctx, epoch, contents.Beyond); err != nil {
		return err
	}
	clean, err := serialized()
	if stack.completeWithRescued(epoch, recovery); recovery.Rescued != nil {
		clean, err = checkpoint.New(stack.FullName(), recovery.TypedDeployment)
	}
	if err != nil {
		return err
	}
	clean.Consumed, clean.ConsumedEntries, clean.Lineage = epoch, recovery.Entries, recovery.Guard.Lineage
	if recovery.Rescued != nil {
		clean.ConsumedEntries = recovery.Rescued.Entries
	}
	if err := s.Replace(ctx, s.Head(), clean); err != nil {
		return err
	}
	s.Recovered = append(s.Recovered, recovery)
	s.cleanup.delete(ctx, log, contents.Keys)
	if err := s.Record(ctx, recovery.historyEntry()); err != nil {
		stack.Warnf("the update was recovered, but is missing from the stack's history: %v", err)
	}
	return nil
}

// confirm returns [head.ErrChanged] in place of damage if the checkpoint has changed. Another process has then committed the
// log, which only looks damaged because it is being deleted.
func (s *Stack) confirm(ctx context.Context, present *head.Head, cause error) error {
	if _, isDamage := errors.AsType[*head.DamagedError](cause); !isDamage {
		return cause
	}
	if err := s.Unchanged(ctx, present); err != nil {
		return err
	}
	return cause
}

func (s *Stack) replay(present *head.Head, log wal.Log, contents wal.Contents) (*Recovery, error) {
	var m manifest
	if err := json.Unmarshal(contents.Manifest, &m); err != nil {
		return nil, s.Damaged(log.ManifestKey(), err)
	}
	if m.Guard.Format != checkpoint.Format {
		return nil, s.Damaged(log.ManifestKey(), checkpoint.ErrNewerFormat)
	}
	if guard := present.Guard(); guard != nil && !reflect.DeepEqual(*guard, m.Guard) {
		return nil, s.Damaged(present.Key, "it does not agree with the journal's manifest, "+log.ManifestKey())
	}
	recovery := &Recovery{Guard: m.Guard, Entries: len(contents.Records), update: m.Update, ended: contents.Written}
	// A base that upstream cannot read is no damage to the journal, and discarding that would not help.
	replayer, err := replay.New(present.Checkpoint)
	if err != nil {
		return nil, err
	}
	if err = replayer.AddStored(contents.Records); err == nil {
		recovery.Result, err = replayer.Finish()
	}
	if err != nil {
		return nil, s.Damaged(log.Folder(), err)
	}
	return recovery, nil
}

// commands are those that make each kind of run.
var commands = map[apitype.UpdateKind]string{
	apitype.UpdateUpdate: "pulumi up", apitype.DestroyUpdate: "pulumi destroy",
	apitype.RefreshUpdate: "pulumi refresh", apitype.ResourceImportUpdate: "pulumi import",
}

func (r *Recovery) historyEntry() history.Entry {
	update := r.update
	update.Result, update.EndTime = backend.FailedResult, max(r.ended.Unix(), update.StartTime)
	update.Message = "Recovered from the journal of an interrupted " + string(update.Kind)
	if r.update.Message != "" {
		update.Message += ": " + r.update.Message
	}
	update.ResourceChanges = CountChanges(r.Steps)
	// The version is the interrupted run's work, whoever recovers it.
	entry := history.Entry{UpdateInfo: update}
	entry.Details.Origin = history.Origin{User: r.Guard.User, Host: r.Guard.Host, PID: r.Guard.PID, Command: commands[update.Kind]}
	entry.Details.SetSteps(r.Steps, history.Timing{})
	return entry
}

// CountChanges gives the counts of a run whose engine did not.
func CountChanges(steps []replay.Step) display.ResourceChanges {
	counts := display.ResourceChanges{}
	for _, step := range steps {
		if step.IsChange() {
			counts[display.StepOp(step.Operation)]++
		}
	}
	return counts
}
