package pending

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Verdict is what the evidence says of an operation.
type Verdict string

// The verdicts.
const (
	// Own is a match that holds a name generated for the interrupted run.
	Own Verdict = "own"
	// Match may be older than the run, or another stack's. It is adopted only when asked.
	Match Verdict = "match"
	// Given is a resource whose id a person gave.
	Given Verdict = "given"
	// Absent is a create that made nothing, or a resource of a pending update or delete that is gone.
	Absent Verdict = "absent"
	// Present is a resource of a pending update or delete that is there.
	Present Verdict = "present"
	// Moot is an operation that left nothing outside the state.
	Moot Verdict = "moot"
	// Unknown is anything else.
	Unknown Verdict = "unknown"
)

// Action is what is done with an operation.
type Action string

// The actions.
const (
	Adopted   Action = "adopt"
	Cleared   Action = "clear"
	Refreshed Action = "refresh"
	Left      Action = "leave"
)

// Finding is what was found of one operation. It holds no secret.
type Finding struct {
	Operation string       `json:"operation"`
	URN       resource.URN `json:"urn"`
	Verdict   Verdict      `json:"verdict"`
	Action    Action       `json:"action"`
	ID        resource.ID  `json:"id,omitempty"`
	// Repeatable says that creating it again cannot make a second copy.
	Repeatable bool     `json:"repeatable"`
	Evidence   []string `json:"evidence"`

	op   int
	read *reading
	// differing are the inputs that an adopted resource has otherwise.
	differing []string
}

// Accept has a [Match] adopted.
func (f *Finding) Accept() {
	if f.Verdict == Match {
		f.Action = Adopted
	}
}

// HasMatches reports whether any finding is a [Match] that is not adopted.
func HasMatches(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict == Match && f.Action == Left })
}

// IsLeftCreate reports that a create stays pending.
func (f Finding) IsLeftCreate() bool { return f.Action == Left && f.Operation == "create" }

func (f *Finding) conclude(verdict Verdict, action Action, format string, args ...any) {
	f.Verdict, f.Action = verdict, action
	if format != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
	}
}

// claim is an operation's match.
type claim struct {
	urn   resource.URN
	isOwn bool
}

type claimed struct {
	family
	id resource.ID
}

// judge concludes from all searches at once, since what one found bears on the others.
func (s *Session) judge(ctx context.Context, searches []*search) []Finding {
	claims, examples := map[claimed][]claim{}, map[family][]example{}
	for _, found := range searches {
		stored, _ := s.operation(found.op)
		for _, h := range found.hits {
			if h.isMatch {
				key := claimed{familyOf(stored), h.id}
				claims[key] = append(claims[key], claim{stored.URN, h.generated != ""})
			}
			if h.isMatch && h.from != nil {
				examples[familyOf(stored)] = append(examples[familyOf(stored)], example{h.id, valuesOf(stored)})
			}
		}
	}
	var schemes memo[family, idScheme]
	findings := make([]Finding, len(searches))
	for i, found := range searches {
		stored, _ := s.operation(found.op)
		scheme, _ := schemes.get(familyOf(stored), func() (idScheme, error) {
			return s.records.learnScheme(stored, examples[familyOf(stored)]), nil
		})
		findings[i] = s.judgeOne(ctx, found, claims, scheme.ids(stored))
	}
	return findings
}

// judgeOne is the table in docs/pending.md. certain are the ids of which the resource must have one, if that is known.
func (s *Session) judgeOne(ctx context.Context, found *search, claims map[claimed][]claim, certain []resource.ID) Finding {
	stored, state := s.operation(found.op)
	f := s.newFinding(found.op)
	f.Evidence, f.Repeatable = append(f.Evidence, found.tried...), found.isRepeatable

	var matches []hit
	doubts := 0
	for _, h := range found.hits {
		rivals := slices.DeleteFunc(slices.Clone(claims[claimed{familyOf(stored), h.id}]), func(c claim) bool {
			return c.urn == stored.URN || h.generated != "" && !c.isOwn
		})
		switch {
		case len(rivals) > 0 && h.generated == "" && h.from == nil && (rivals[0].isOwn || !h.isMatch):
			// It is in the list because another pending create made it.
		case len(rivals) > 0:
			doubts++
			f.conclude(Unknown, Left, "%s is there, but also matches the pending create of %s", h.id, rivals[0].urn)
		case h.isMatch:
			matches = append(matches, h)
			f.conclude(Unknown, Left, "%s is there and %s", h.id, h.comparison)
		default:
			doubts++
			f.conclude(Unknown, Left, "%s is there, but %s", h.id, h.comparison)
		}
	}
	if own := slices.DeleteFunc(slices.Clone(matches), func(h hit) bool { return h.generated == "" }); len(own) > 0 {
		matches = own
	}
	isNowhere := len(certain) > 0 && !slices.ContainsFunc(certain, func(id resource.ID) bool { return !slices.Contains(found.missing, id) })

	switch {
	case found.isRecorded:
		f.conclude(Moot, Cleared, "")
	case found.isBlocked, len(matches) > 1:
	case len(matches) == 1 && matches[0].generated == recordedID:
		f.ID, f.read = matches[0].id, matches[0].reading
		f.conclude(Own, Adopted, "the operation has its id")
	case len(matches) == 1 && matches[0].generated != "":
		f.ID, f.read = matches[0].id, matches[0].reading
		f.conclude(Own, Adopted, "its %s was generated for the interrupted run", matches[0].generated)
	case len(matches) == 1 && matches[0].from != nil:
		f.ID, f.read = matches[0].id, matches[0].reading
		f.conclude(Match, Left, "nothing shows that the interrupted run chose its name, so it may be older than that run")
	case len(matches) == 1 && found.isListed && doubts == 0:
		f.ID, f.read = matches[0].id, matches[0].reading
		f.conclude(Match, Left, "it is the only match, but may be another stack's twin")
	case len(matches) == 1, doubts > 0:
	case !isNowhere && !found.isListed:
		if len(certain) == 0 {
			f.conclude(Unknown, Left, "nothing shows that this type's ids follow from its inputs")
		}
	case s.sight(ctx, state) == blind:
		f.conclude(Unknown, Left, blindEvidence)
	case isNowhere:
		f.conclude(Absent, Cleared, "this type's ids follow from its inputs")
	default:
		f.conclude(Absent, Cleared, "none of them is like it")
	}
	if f.read != nil {
		s.notePlace(&f)
	}
	return f
}

// notePlace leaves a create pending if another resource has its URN.
func (s *Session) notePlace(f *Finding) {
	stored, _ := s.operation(f.op)
	if live := s.records.live(stored); live != nil && !live.PendingReplacement && live.ID != f.ID {
		f.conclude(Unknown, Left, "the stack has %s in its place, and only the program can say which of the two is to go", live.ID)
	}
}
