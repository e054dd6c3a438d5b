package pending

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// Action is what is done with an operation.
type Action string

// The actions.
const (
	Adopted   Action = "adopt"
	Cleared   Action = "clear"
	Deleted   Action = "delete"
	Refreshed Action = "refresh"
	Left      Action = "leave"
)

// Finding is what was found of one operation. Its JSON holds no secret.
type Finding struct {
	Operation string         `json:"operation"`
	URN       resource.URN   `json:"urn"`
	Verdict   search.Verdict `json:"verdict"`
	Action    Action         `json:"action"`
	ID        resource.ID    `json:"id,omitempty"`
	// Repeatable says that creating it again cannot make a second copy.
	Repeatable bool     `json:"repeatable"`
	Evidence   []string `json:"evidence"`

	// Subject is the operation's resource, and Search what was found of a create.
	Subject *search.State  `json:"-"`
	Search  search.Finding `json:"-"`
	// IsLeftover says that later runs have gone past the create.
	IsLeftover bool `json:"-"`

	// op is its place among the snapshot's pending operations.
	op int
	// adopted is the resource as the state is to have it. It is nil for one that only the program can place.
	adopted *search.State
}

// IsLeftCreate reports that a create stays pending, with no id on record.
func (f Finding) IsLeftCreate() bool { return f.Action == Left && f.Operation == "create" }

// LeftOpen lists the creates that stay pending, with no id on record.
func LeftOpen(findings []Finding) (open []search.Open) {
	for _, f := range findings {
		if f.IsLeftCreate() {
			f.Search.Evidence = f.Evidence
			open = append(open, search.Open{Create: f.Subject, Finding: f.Search})
		}
	}
	return open
}

func (f *Finding) conclude(verdict search.Verdict, action Action, format string, args ...any) {
	f.Verdict, f.Action, f.Evidence = verdict, action, append(f.Evidence, fmt.Sprintf(format, args...))
}

func (s *Session) newFinding(op int) Finding {
	operation := s.snapshot.PendingOperations[op]
	f := Finding{Operation: nameOf(operation), URN: operation.Resource.URN, Verdict: search.Unknown, Action: Left, Evidence: []string{}, op: op}
	if f.Subject = operation.Resource; f.Operation == "create" {
		if f.Subject = operation.Resource.Copy(); isClaimed(operation) {
			f.Subject.ID = "" // That is only a claim so far.
		}
		f.IsLeftover = intent.Of(f.Subject.Outputs).Passed || search.IsSuperseded(f.Subject, s.snapshot.Resources)
	}
	return f
}

func (f *Finding) take(found search.Finding) {
	f.Search, f.Verdict, f.Repeatable, f.Evidence = found, found.Verdict, found.Repeatable, append(f.Evidence, found.Evidence...)
	if found.Found != nil {
		f.ID = found.Found.ID
	}
}

// searchCreates gives a finding for each operation, and clears the creates that left nothing.
func (s *Session) searchCreates(ctx context.Context) []Finding {
	patience := search.Patience{Until: time.Now().Add(s.wait)}
	findings, byProvider := make([]Finding, len(s.snapshot.PendingOperations)), map[string][]*Finding{}
	for op := range findings {
		findings[op] = s.newFinding(op)
		if f := &findings[op]; search.IsOnlyInState(f.Subject) {
			f.conclude(search.Moot, Cleared, "it exists only in the state")
		} else if f.Operation == "create" {
			byProvider[f.Subject.Provider] = append(byProvider[f.Subject.Provider], f)
		}
	}
	var group sync.WaitGroup
	for _, some := range byProvider {
		group.Go(func() {
			cloud, err := s.reach(ctx, some[0].Subject)
			var creates []*search.State
			for _, f := range some {
				if creates = append(creates, f.Subject); err != nil {
					f.conclude(search.Unknown, Left, "%v", err)
				}
			}
			if err != nil {
				return
			}
			for i, found := range cloud.Search(ctx, cloud.held, creates, patience) {
				if some[i].take(found); found.LeftNothing() {
					some[i].Action = Cleared
				}
			}
		})
	}
	group.Wait()
	return findings
}

// Resolve looks into every pending operation. It adopts what is the stack's own, and each match that accept says is.
// Its only error is that of ctx.
func (s *Session) Resolve(ctx context.Context, accept func(Finding) bool) ([]Finding, error) {
	findings := s.searchCreates(ctx)
	var group sync.WaitGroup
	for i := range findings {
		switch f := &findings[i]; {
		case f.Action != Left || ctx.Err() != nil:
		case f.Operation != "create":
			group.Go(func() { s.refresh(ctx, f) })
		case f.IsLeftover:
			f.Evidence = append(f.Evidence, "later updates have gone on without it, so it is a leftover")
		case f.Search.IsOurs(), f.Verdict == search.Match && accept(*f):
			group.Go(func() {
				if err := s.prepare(ctx, f); err != nil {
					f.conclude(search.Unknown, Left, "it could not be adopted: %v", err)
				}
			})
		}
	}
	group.Wait()
	// Several kills can leave several creates of one resource, or of one URN.
	for i := range findings {
		if f := &findings[i]; f.Action == Adopted && slices.ContainsFunc(findings[:i], func(other Finding) bool {
			return other.Action == Adopted && other.URN == f.URN
		}) {
			f.conclude(f.Verdict, Left, "another create of its URN is adopted")
			if slices.ContainsFunc(findings[:i], func(other Finding) bool { return other.URN == f.URN && other.ID == f.ID }) {
				f.Verdict, f.Action = search.Moot, Cleared
			}
		}
	}
	return findings, context.Cause(ctx)
}

// refresh settles an operation that is not a create.
func (s *Session) refresh(ctx context.Context, f *Finding) {
	op := s.snapshot.PendingOperations[f.op]
	subject := search.SubjectOf(op, s.snapshot.Resources)
	if op.Type != pkgresource.OperationTypeUpdating && op.Type != pkgresource.OperationTypeDeleting {
		f.conclude(search.Moot, Cleared, "it changes nothing in the cloud")
		return
	} else if subject == nil {
		f.conclude(search.Moot, Cleared, "the state no longer has its resource")
		return
	}
	f.ID = subject.ID
	cloud, err := s.reach(ctx, subject)
	if err == nil {
		f.Search.Found, err = cloud.Refresh(ctx, subject)
	}
	if err == nil && f.Search.Found == nil {
		err = cloud.Sees(ctx, &search.State{}) // It counts too, or the only resource could pass for gone.
	}
	switch {
	case err != nil:
		f.conclude(search.Unknown, Left, "reading %s failed: %v", f.ID, err)
	case f.Search.Found == nil:
		f.conclude(search.Absent, Refreshed, "%s is gone", f.ID)
	case f.Search.Found.IsGoing(subject.Inputs):
		f.conclude(search.Unknown, Left, "the cloud is still deleting %s", f.ID)
	default:
		f.conclude(search.Present, Refreshed, "%s is there", f.ID)
	}
}
