package bridge

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

const (
	// rescueAfter is how long a result waits for the store before it is also kept on this machine. It leaves time to
	// write a large state within 10 s, or within 2 s for a job that has been told to stop and will soon be killed.
	rescueAfter       = 5 * time.Second
	rescueAfterSignal = 500 * time.Millisecond
	rescueInterval    = 250 * time.Millisecond
)

// rescuer keeps a rescue file for as long as a run has results that the store has not taken.
type rescuer struct {
	run           *journaledRun
	stopping, end chan struct{}
	// saved is how many of the run's entries the file holds, or zero if there is no file.
	saved int
}

func startRescuer(run *journaledRun) *rescuer {
	r := &rescuer{run: run, stopping: make(chan struct{}), end: make(chan struct{})}
	go func() {
		defer close(r.end)
		ticks := time.NewTicker(rescueInterval)
		defer ticks.Stop()
		for {
			select {
			case <-ticks.C:
				r.tick()
			case <-r.stopping:
				return
			}
		}
	}()
	return r
}

func (r *rescuer) tick() {
	limit := rescueAfter
	if r.run.locked.signals.interrupted() != nil {
		limit = rescueAfterSignal
	}
	waited, isWaiting := r.run.Unsaved()
	switch b := r.run.locked.stack.backend; {
	case !isWaiting:
		r.discard()
	case waited >= limit && r.saved != r.run.Entries():
		if rescued, err := r.save(); err != nil {
			b.warnOnce("a rescue file could not be written: " + err.Error())
		} else if message := "Results that wait for the store are also kept in " + terminal.Text(rescued.File); b.Invocation.isFirstTime(message) {
			b.inform(message)
		}
	}
}

// stop hands save and discard over to its caller.
func (r *rescuer) stop() {
	close(r.stopping)
	<-r.end
}

func (r *rescuer) save() (*journal.Rescued, error) {
	state, entries, err := r.run.Peek()
	if r.saved = entries; err != nil {
		return nil, err
	}
	rescued := &journal.Rescued{Epoch: r.run.epoch.ID(), Lineage: r.run.epoch.Lineage(), Entries: entries, TypedDeployment: state.TypedDeployment}
	rescued.Changed = []resource.URN{}
	for _, step := range state.Steps {
		if step.MayHaveActed() {
			rescued.Changed = append(rescued.Changed, step.URN)
		}
	}
	return rescued, r.run.locked.stack.shelf.Write(rescued)
}

func (r *rescuer) discard() {
	if r.saved > 0 {
		r.run.locked.stack.shelf.Remove(r.run.epoch.ID())
		r.saved = 0
	}
}
