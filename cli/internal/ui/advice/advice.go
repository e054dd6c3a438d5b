// Package advice decides what to tell a person to run, from what is true of a stack. Errors and `status` both ask
// it. Each command is safe to run blindly and late: none takes a live holder's lock or overwrites newer state, and
// one that can lose something is offered only when there is no other route.
package advice

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// Condition is a stack's health in one word.
type Condition string

// The conditions, by their need for a person.
const (
	Clean       Condition = "clean"
	Held        Condition = "held"
	Running     Condition = "running"
	Interrupted Condition = "interrupted"
	Damaged     Condition = "damaged"
)

// Facts are what is true of a stack.
type Facts struct {
	Stack   keys.Layout
	Holders []lease.Holder
	// HasOwnHold is set if this user may work under the stack's hold.
	HasOwnHold bool
	*journal.Inspection
	// Rescued is a rescue file on this machine that holds more than the clean checkpoint does.
	Rescued *journal.Rescued
	// Pending are the pending operations of a checkpoint with no unfinished update.
	Pending []apitype.OperationV2
}

// Advice is what to do about them.
type Advice struct {
	Condition Condition
	// Notes are sentences for a person, and Next holds the commands to run, in order.
	Notes, Next []string
}

// MayBeRunning reports whether any holder of the lock may be alive.
func (f Facts) MayBeRunning() bool {
	return slices.ContainsFunc(f.Holders, func(h lease.Holder) bool { return h.Liveness() != lease.Gone && !h.IsHold() && !f.IsBroken(h) })
}

// IsBroken reports a lock that has lost its lease to damage: a run that leaves a journal always has one.
func (f Facts) IsBroken(h lease.Holder) bool {
	return f.Guard != nil && h.Lease() == 0 && (h.File == nil || h.File.PID == f.Guard.PID && h.File.Hostname == f.Guard.Host)
}

// Journal spells out a `pulumi state journal` command for a stack.
func Journal(stack keys.Layout, verb string) string {
	return fmt.Sprintf("pulumi state journal %s --stack %s", verb, stack.FullName())
}

// For returns the route to a healthy stack that loses least.
func For(f Facts) Advice {
	runs := slices.DeleteFunc(slices.Clone(f.Holders), lease.Holder.IsHold)
	isHeld := len(runs) < len(f.Holders)
	f.Holders = runs
	a := forRuns(f)
	if isHeld && a.Condition == Clean {
		a.Condition = Held
	}
	if isHeld && !f.HasOwnHold {
		a.Notes, a.Next = append(a.Notes, "Only whoever holds the stack can change it until the hold ends."), nil
	}
	return a
}

// OnHold is for someone whom a hold has stopped. It names no command, since the hold is not theirs to end.
func OnHold(stack keys.Layout) string {
	return "Only whoever holds the stack can change it until the hold ends. `" + Journal(stack, "status") + "` shows whether it has."
}

func forRuns(f Facts) Advice {
	a := Advice{Condition: Clean}
	cancel := "pulumi cancel --yes --stack " + string(f.Stack.FullName())
	marked, _ := errors.AsType[*versions.MarkedError](f.Problem)
	if f.MayBeRunning() {
		a.Condition = Running
		if f.Problem != nil && marked == nil {
			a.Condition = Damaged
		}
		a.Notes = []string{"Wait for the run that holds the lock to end. If you know that its process is gone, run `" + cancel + "`."}
		if marked != nil {
			a.Notes = append(a.Notes, "After that, `"+Journal(f.Stack, "status")+"` tells how to finish what it began.")
		}
		return a
	}
	if marked != nil {
		return OnMarked(marked)
	}

	takeOver := ""
	if len(f.Holders) > 0 {
		takeOver = " --take-over"
	}
	next := func(verb string) { a.Next = append(a.Next, Journal(f.Stack, verb+takeOver)) }
	if f.Problem != nil {
		a.Condition = Damaged
		a.Notes = onDamage(f, next)
		return a
	}
	if f.Recovery != nil || f.Rescued != nil || len(f.Holders) > 0 {
		a.Condition = Interrupted
	}
	if f.Rescued != nil {
		a.Notes = []string{"A rescue file on this machine has results that the state lacks."}
		next(recoverFrom(f.Rescued.File))
	} else if a.Condition == Interrupted {
		next("recover")
	} else if f.Invalid != nil {
		return OnInvalid(f.Stack)
	} else if len(f.Pending) > 0 {
		return OnPending(f.Stack.FullName())
	}
	return a
}

func onDamage(f Facts, next func(verb string)) (notes []string) {
	switch {
	case f.Source != nil && f.Source.Vouched:
		next("recover --from-backup")
		return []string{fmt.Sprintf("The journal is whole and vouches for the copy in %s, so nothing is lost.", terminal.Text(f.Source.Key))}
	case f.Source != nil:
		next("recover --from-backup")
		return []string{fmt.Sprintf("The newest copy is %s. It lacks any change that was made after it.", terminal.Text(f.Source.Key))}
	case f.CanDiscard:
		next("discard --salvage --yes")
		return []string{"If you have a copy of that object, put it back first. Without it, what only that object held is lost."}
	case f.Doubt != nil:
		return []string{
			"No copy is put back unseen: " + terminal.Text(f.Doubt.Reason) + ".",
			"`" + Restore(f.Stack) + "` shows what would come back, and asks first.",
		}
	}
	return nil // Only another CLI, or a copy from elsewhere, can help.
}

func recoverFrom(file string) string { return "recover --rescue-file " + terminal.ShellWord(file) }

// WhileUnreachable advises on a run that could not commit, and whose store cannot be asked. file may be empty.
func WhileUnreachable(stack keys.Layout, file string) Advice {
	verb := "recover"
	if file != "" {
		verb = recoverFrom(file)
	}
	return Advice{
		Condition: Interrupted,
		Notes:     []string{"What reached the journal is safe. The next command needs the store to answer."},
		Next:      []string{Journal(stack, verb+" --take-over")},
	}
}

// String is the advice as the last lines of an error. It is empty if there is none.
func (a Advice) String() string {
	lines := slices.Clone(a.Notes)
	if len(a.Next) > 0 {
		lines = append(lines, "Run:\n  "+strings.Join(a.Next, "\n  "))
	}
	return strings.Join(lines, "\n")
}

// Explain adds the advice to an error.
func (a Advice) Explain(err error) error {
	if text := a.String(); text != "" {
		return fmt.Errorf("%w\n%s", err, text)
	}
	return err
}
