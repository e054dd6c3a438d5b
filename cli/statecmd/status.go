package statecmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// exitCodes rise with the need for a person, and keep clear of upstream's own.
var exitCodes = map[advice.Condition]int{advice.Clean: 0, advice.Held: 19, advice.Running: 20, advice.Interrupted: 21, advice.Damaged: 22}

// exitStatus ends the process with a code, and no further message.
type exitStatus int

func (e exitStatus) Error() string       { return fmt.Sprintf("exit status %d", int(e)) }
func (e exitStatus) Unwrap() error       { return result.BailErrorf("the stack is not clean") }
func (e exitStatus) CustomExitCode() int { return int(e) }

type runJSON struct {
	Epoch     wal.ID    `json:"epoch"`
	Kind      string    `json:"kind"`
	User      string    `json:"user"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	StartedAt time.Time `json:"startedAt"`
	// Counts is absent if the journal is damaged.
	*Counts
}

// Counts is the size of a journal that could be replayed, in the commands' JSON.
type Counts struct {
	Entries   int `json:"entries"`
	Resources int `json:"resources"`
	Pending   int `json:"pendingOperations"`
}

func describeRun(guard *checkpoint.Guard, recovery *journal.Recovery) *runJSON {
	if guard == nil {
		return nil
	}
	run := &runJSON{
		Epoch: guard.Epoch, Kind: string(guard.Kind), User: guard.User, Host: guard.Host, PID: guard.PID,
		StartedAt: guard.StartedAt,
	}
	if recovery != nil {
		run.Counts = &Counts{recovery.Entries, len(recovery.Deployment.Resources), len(recovery.Deployment.PendingOperations)}
	}
	return run
}

type lockJSON struct {
	Key       string         `json:"key"`
	Holder    lease.Liveness `json:"holder"`
	User      string         `json:"user,omitempty"`
	Host      string         `json:"host,omitempty"`
	PID       int            `json:"pid,omitempty"`
	CreatedAt time.Time      `json:"createdAt,omitzero"`
	CIJob     string         `json:"ciJob,omitempty"`
	// Reason is that of a hold.
	Reason string `json:"reason,omitempty"`
}

type status struct {
	Stack   tokens.QName     `json:"stack"`
	Status  advice.Condition `json:"status"`
	Journal *runJSON         `json:"journal,omitempty"`
	Locks   []lockJSON       `json:"locks"`
	Problem string           `json:"problem,omitempty"`
	// InFlight are the steps that a live run is waiting for, oldest first.
	InFlight []replay.Step `json:"inFlight,omitempty"`
	// Pending counts the pending operations of a stack with no unfinished update, and Creates the creates among them.
	Pending int `json:"pendingOperations,omitempty"`
	Creates int `json:"pendingCreates,omitempty"`
	// Next holds the commands to run, in order.
	Next []string `json:"next"`

	details []string
}

func newStatus() *cobra.Command {
	in := newInvocation(&cobra.Command{
		Use:   "status",
		Short: "Tell whether a stack is clean, held, running, interrupted or damaged",
		Long: "Tell whether a stack is clean, held, running, interrupted or damaged, and what to run next.\n\n" +
			"It writes nothing. The exit code is 0 for clean, 19 for held, 20 for running, 21 for interrupted\n" +
			"and 22 for damaged; with --all it is the highest of them.",
	}, runStatus)
	in.offerAll()
	return in.Command
}

func runStatus(in *invocation) error {
	stacks, err := in.stacks()
	if err != nil {
		return err
	}
	statuses := make([]*status, 1)
	if in.all {
		statuses, err = statusOfAll(in.Context(), stacks)
	} else {
		statuses[0], err = statusOf(in.Context(), stacks[0])
	}
	if err != nil {
		return err
	}

	statuses = slices.DeleteFunc(statuses, func(s *status) bool { return s == nil })
	if len(statuses) == 0 && !in.all {
		return backenderr.StackNotFoundError{StackName: stacks[0].Name}
	}

	var text strings.Builder
	if len(statuses) == 0 {
		text.WriteString("The backend has no stacks.\n")
	}
	worst := 0
	for _, s := range statuses {
		text.WriteString(s.String())
		worst = max(worst, exitCodes[s.Status])
	}
	var value any = statuses
	if !in.all {
		value = statuses[0]
	}
	if err := in.emit(value, text.String()); err != nil || worst == 0 {
		return err
	}
	return exitStatus(worst)
}

func statusOfAll(ctx context.Context, stacks []*bridge.Stack) ([]*status, error) {
	statuses := make([]*status, len(stacks))
	return statuses, eachBackend(stacks, func(b *bridge.Backend, places []int) error {
		listed, err := b.Catalog(ctx)
		if err != nil {
			return err
		}
		activity, err := b.Activity(ctx)
		if err != nil {
			return err
		}
		return parallel.Each(ctx, b.StacksAtOnce(), places, func(ctx context.Context, _, i int) (err error) {
			if listed.IsPlainlyClean(ctx, stacks[i], activity) {
				statuses[i] = newStatusOf(stacks[i], advice.Clean)
				return nil
			}
			defer listed.Download(stacks[i])()
			if statuses[i], err = statusOf(ctx, stacks[i]); err != nil && bridge.IsOneStacksFault(err) {
				statuses[i], err = unreadableStatus(stacks[i], err), nil
			}
			return err
		})
	})
}

func newStatusOf(stack *bridge.Stack, condition advice.Condition) *status {
	return &status{Stack: stack.FullName(), Status: condition, Locks: []lockJSON{}, Next: []string{}}
}

func unreadableStatus(stack *bridge.Stack, err error) *status {
	s := newStatusOf(stack, advice.Damaged)
	s.describe(&journal.Inspection{Problem: err}, nil)
	return s
}

// statusOf returns nil for a stack that is not there.
func statusOf(ctx context.Context, stack *bridge.Stack) (*status, error) {
	facts, err := stack.Diagnose(ctx)
	if err != nil || !facts.Head.Exists() && facts.Problem == nil {
		return nil, err
	}
	advised := advice.For(facts)
	s := newStatusOf(stack, advised.Condition)
	s.describe(facts.Inspection, facts.Holders)
	s.countPending(facts.Pending)
	if facts.Recovery != nil && advised.Condition == advice.Running {
		s.details = append(s.details, "Doing:   "+report.Doing(&journal.Progress{Guard: *facts.Guard, Steps: facts.Recovery.Steps}))
		s.InFlight = slices.DeleteFunc(facts.Recovery.Steps, func(s replay.Step) bool { return s.Outcome != replay.Pending })
	}
	s.details, s.Next = append(s.details, advised.Notes...), append(s.Next, advised.Next...)
	return s, nil
}

func (s *status) countPending(operations []apitype.OperationV2) {
	for _, op := range operations {
		if s.Pending++; op.Type == apitype.OperationTypeCreating {
			s.Creates++
		}
	}
	if s.Pending > 0 {
		s.details = append(s.details, fmt.Sprintf("Pending: %s, %s among them",
			report.Count(s.Pending, "operation", "operations"), report.Count(s.Creates, "create", "creates")))
	}
}

func (s *status) describe(found *journal.Inspection, holders []lease.Holder) {
	if s.Journal = describeRun(found.Guard, found.Recovery); s.Journal != nil {
		s.details = append(s.details, "Journal: "+report.Run(*found.Guard))
	}
	if found.Recovery != nil {
		s.details = append(s.details, "So far:  "+report.Summary(found.Recovery))
	}
	for _, holder := range holders {
		lock := lockJSON{Key: holder.Key, Holder: holder.Liveness()}
		if file := holder.File; file != nil {
			lock.User, lock.Host, lock.PID, lock.CreatedAt = file.Username, file.Hostname, file.PID, file.Timestamp
			lock.CIJob, lock.Reason = file.CIJob, file.Reason
		}
		s.Locks = append(s.Locks, lock)
		s.details = append(s.details, "Lock:    "+holder.String())
		if lock.CIJob != "" {
			s.details = append(s.details, "CI job:  "+terminal.Text(lock.CIJob))
		}
	}
	if problem := cmp.Or(found.Problem, found.Invalid); problem != nil {
		s.Problem = problem.Error()
		s.details = append(s.details, strings.Split("Problem: "+terminal.Lines(s.Problem), "\n")...)
	}
}

func (s *status) String() string {
	lines := append([]string{fmt.Sprintf("%s: %s", s.Stack, s.Status)}, s.details...)
	for _, command := range s.Next {
		lines = append(lines, "Next:    "+command)
	}
	return strings.Join(lines, "\n  ") + "\n"
}
