package doctor

import (
	"errors"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Group is a heading of the report.
type Group string

// The groups, in order.
const (
	Layout     Group = "layout"
	Rights     Group = "rights"
	Conditions Group = "conditions"
	Behaviour  Group = "behaviour"
)

// Result is how a check ended.
type Result string

// The results. A warning stops no update.
const (
	OK       Result = "ok"
	Warning  Result = "warning"
	Failed   Result = "failed"
	NotTried Result = "not tried"
)

// Stake is what a failed check stops.
type Stake string

// The stakes. With Undecided the store gave no answer, so nothing is known.
const (
	Nothing    Stake = ""
	Journaling Stake = "journaling"
	Updates    Stake = "updates"
	Reads      Stake = "reads"
	Undecided  Stake = "undecided"
)

// Check is one thing that was tried.
type Check struct {
	Group  Group  `json:"group"`
	Name   string `json:"name"`
	Result Result `json:"result"`
	Stops  Stake  `json:"stops,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Error is the store's own, if it gave one.
	Error string `json:"error,omitempty"`
	Cure  string `json:"cure,omitempty"`
}

// fault records that the store did the wrong thing.
func (c Check) fault(stake Stake, detail, cure string) Check {
	c.Result, c.Stops, c.Detail, c.Cure = Failed, stake, detail, cure
	if stake == Nothing {
		c.Result = Warning
	}
	return c
}

// fail records an error. One that may be temporary leaves the check undecided.
func (c Check) fail(stake Stake, err error, cure string) Check {
	c.Error = err.Error()
	if !isDefinite(err) {
		return c.fault(Undecided, "the store gave no clear answer",
			"Check the network and the service, and run this again.")
	}
	return c.fault(stake, c.Detail, cure)
}

func isDefinite(err error) bool {
	kinds := []error{store.ErrDenied, store.ErrUnsupported, store.ErrRejected, store.ErrNotDurable, store.ErrConflict}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// Verdict is the most that can be done on the store with these credentials.
type Verdict string

// The verdicts. Readable is the best that a read-only examination can give.
const (
	Ready         Verdict = "ready"
	Readable      Verdict = "readable"
	JournalingOff Verdict = "journaling-off"
	NoUpdates     Verdict = "no-updates"
	Unusable      Verdict = "unusable"
	Unknown       Verdict = "unknown"
)

// Report is all that an examination found. Its JSON is the command's.
type Report struct {
	URL     string   `json:"url"`
	Verdict Verdict  `json:"verdict"`
	Summary string   `json:"summary"`
	Checks  []Check  `json:"checks"`
	Latency *Latency `json:"latency,omitempty"`
	// LeftBehind holds the scratch keys that could not be removed.
	LeftBehind []string `json:"leftBehind"`

	readOnly bool
	// mayBeNarrow is set if the denials may only show that the scratch keys were outside the role's stack.
	mayBeNarrow bool
}

func (r *Report) conclude() {
	if r.LeftBehind == nil {
		r.LeftBehind = []string{}
	}
	stops := func(stake Stake) bool {
		return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Stops == stake })
	}
	switch {
	case stops(Reads):
		r.Verdict, r.Summary = Unusable, "State cannot be read here."
	case stops(Updates):
		r.Verdict, r.Summary = NoUpdates, "Updates fail here, with journaling on or off."
	case stops(Undecided):
		r.Verdict, r.Summary = Unknown, "The store did not answer, so it is not known whether updates work here."
	case stops(Journaling):
		r.Verdict, r.Summary = JournalingOff, "Journaling does not work here. Updates need "+offSwitch+"."
	case r.readOnly:
		r.Verdict, r.Summary = Readable, "State can be read here. Whether updates work was not tried."
	default:
		r.Verdict, r.Summary = Ready, "Updates work here, with journaling on or off."
	}
	if r.mayBeNarrow {
		r.Summary += " If the role is meant for one project or stack, do not widen it: " +
			"run this again with --stack organization/PROJECT/STACK."
	}
}
