package statecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
)

const parallelStacks = 8

type condition string

const (
	clean       condition = "clean"
	running     condition = "running"
	interrupted condition = "interrupted"
	damaged     condition = "damaged"
)

// exitCodes rise with the need for a person, and keep clear of upstream's own.
var exitCodes = map[condition]int{clean: 0, running: 20, interrupted: 21, damaged: 22}

// exitStatus ends the process with a code, and no further message.
type exitStatus int

func (e exitStatus) Error() string       { return fmt.Sprintf("exit status %d", int(e)) }
func (e exitStatus) Unwrap() error       { return result.BailErrorf("the stack is not clean") }
func (e exitStatus) CustomExitCode() int { return int(e) }

type runJSON struct {
	Epoch     string    `json:"epoch"`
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
}

type status struct {
	Stack   tokens.QName `json:"stack"`
	Status  condition    `json:"status"`
	Journal *runJSON     `json:"journal,omitempty"`
	Locks   []lockJSON   `json:"locks"`
	Problem string       `json:"problem,omitempty"`
	// Next holds the commands to run, in order.
	Next []string `json:"next"`

	details []string
}

func newStatus() *cobra.Command {
	in := newInvocation(&cobra.Command{
		Use:   "status",
		Short: "Tell whether a stack is clean, running, interrupted or damaged",
		Long: "Tell whether a stack is clean, running, interrupted or damaged, and what to run next.\n\n" +
			"It writes nothing. The exit code is 0 for clean, 20 for running, 21 for interrupted and\n" +
			"22 for damaged; with --all it is the highest of them.",
	}, runStatus)
	in.offerAll()
	return in.Command
}

func runStatus(in *invocation) error {
	stacks, err := in.stacks()
	if err != nil {
		return err
	}
	statuses := make([]*status, len(stacks))
	var group errgroup.Group
	group.SetLimit(parallelStacks)
	for i, stack := range stacks {
		group.Go(func() (err error) {
			statuses[i], err = statusOf(in.Context(), stack)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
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

func mayBeRunning(holders []lease.Holder) bool {
	return slices.ContainsFunc(holders, func(h lease.Holder) bool { return h.Liveness() != lease.Gone })
}

func statusOf(ctx context.Context, stack *bridge.Stack) (*status, error) {
	// The locks are read on both sides, or a run that starts or ends meanwhile would look interrupted.
	holders, err := stack.Holders(ctx)
	if err != nil {
		return nil, err
	}
	found, err := stack.Journal.Inspect(ctx)
	if err == nil && found.Guard != nil && !mayBeRunning(holders) {
		holders, err = stack.Holders(ctx)
	}
	if err != nil {
		return nil, err
	}

	s := &status{Stack: stack.Journal.FullName(), Status: clean, Locks: []lockJSON{}, Next: []string{}}
	s.describe(found, holders)
	cancel := "pulumi cancel --yes --stack " + string(s.Stack)
	if len(holders) > 0 && !mayBeRunning(holders) {
		s.Status, s.Next = interrupted, []string{cancel}
	}
	switch {
	case found.Problem != nil:
		s.Status = damaged
		if err := s.adviseOnDamage(ctx, stack, found); err != nil {
			return nil, err
		}
	case mayBeRunning(holders):
		s.Status = running
		s.details = append(s.details, "Wait for it to end. If you know that its process is gone, run `"+cancel+"`.")
	case found.Recovery != nil:
		s.Status, s.Next = interrupted, append(s.Next, stack.Journal.Command("recover"))
	}
	return s, nil
}

func (s *status) adviseOnDamage(ctx context.Context, stack *bridge.Stack, found *journal.Inspection) error {
	if errors.Is(found.Problem, checkpoint.ErrForeignGuard) || errors.Is(found.Problem, checkpoint.ErrNewerFormat) {
		return nil // Only another CLI can help, as the problem says.
	}
	hasJournal, err := stack.Journal.HasLog(ctx)
	if err != nil {
		return err
	}
	if _, isUnfinished := errors.AsType[*journal.DamagedError](found.Problem); !isUnfinished && !hasJournal {
		s.details = append(s.details, fmt.Sprintf("Fetch the newest backup in %s, and give it to "+
			"`pulumi stack import --stack %s --file FILE`.", stack.Journal.BackupFolder(), s.Stack))
		return nil
	}
	if hasJournal && found.Head.Unreadable != nil {
		s.details = append(s.details, fmt.Sprintf("To keep the unfinished update's changes, copy %s.bak over %[1]s "+
			"and run `%s` instead of discarding.", found.Head.Key, stack.Journal.Command("recover")))
	}
	s.Next = append(s.Next, stack.Journal.Command("discard --yes"))
	return nil
}

func (s *status) describe(found *journal.Inspection, holders []lease.Holder) {
	if s.Journal = describeRun(found.Guard, found.Recovery); s.Journal != nil {
		s.details = append(s.details, "Journal: "+report.Run(*found.Guard))
	}
	if found.Recovery != nil {
		s.details = append(s.details, "Holds:   "+report.Summary(found.Recovery))
	}
	for _, holder := range holders {
		lock := lockJSON{Key: holder.Key, Holder: holder.Liveness()}
		if file := holder.File; file != nil {
			lock.User, lock.Host, lock.PID, lock.CreatedAt = file.Username, file.Hostname, file.PID, file.Timestamp
		}
		s.Locks = append(s.Locks, lock)
		s.details = append(s.details, "Lock:    "+holder.String())
	}
	if found.Problem != nil {
		s.Problem = found.Problem.Error()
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
