package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// Verdict is what the evidence says of an operation.
type Verdict string

// The verdicts.
const (
	// Own has a name that was generated for the interrupted run, or is the only match beneath a parent of that run.
	Own Verdict = "own"
	// Match has the recorded inputs, but may be older than the run, or another stack's.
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

// Finding is what was found of one create. Only Found holds secrets.
type Finding struct {
	Verdict Verdict
	// Found is the one resource that is or may be the create's, if there is one.
	Found *Reading
	// Repeatable says that the same create, made again, cannot leave a second copy.
	Repeatable bool
	// IsPresumed says that this rests only on how such providers name things. The id that a repeat gets will tell.
	IsPresumed bool
	// IsOccupied says that something like it exists.
	IsOccupied bool
	// IsBlind says that the provider may have the credentials of another account.
	IsBlind bool
	// IsClearHere says that the create can be made in this account, which is the stack's, but may have been begun in another.
	IsClearHere bool
	// Differences counts the inputs in which a resource that a person gave is not as recorded.
	Differences int
	// Command is a program and its arguments, for a resource that only another tool can get going again.
	Command  []string
	Evidence []string

	generated []leaf
	seen      []resource.ID
}

// Open is a create that stays pending, with what was found of it.
type Open struct {
	Create *State
	Finding
}

// Number is that of its note.
func (o Open) Number() int { return intent.Of(o.Create.Outputs).Number }

// IsOurs reports that the resource may be taken without asking anyone.
func (f Finding) IsOurs() bool { return f.Verdict == Own || f.Verdict == Given }

// LeftNothing reports proof that the create has no resource outside the state.
func (f Finding) LeftNothing() bool { return f.Verdict == Absent || f.Verdict == Moot }

// Saw reports whether the search came across one of the stack's resources, and so would have found its twin.
func (f Finding) Saw(id resource.ID) bool { return slices.Contains(f.seen, id) }

// HasGeneratedName reports that another seed gives another resource.
func (f Finding) HasGeneratedName() bool { return len(f.generated) > 0 }

// IsNamedIn reports whether an id ends in the create's generated name, which shows that there can be only one.
func (f Finding) IsNamedIn(id resource.ID) bool {
	return slices.ContainsFunc(f.generated, func(l leaf) bool { return strings.HasSuffix(string(id), l.value) })
}

// IsNamedAlike reports whether new inputs give a create the name that it had.
func (f Finding) IsNamedAlike(create *State, inputs resource.PropertyMap) bool {
	name := f.generated
	if fixed := names(create); len(name) == 0 && len(fixed) > 0 {
		name = fixed[:1]
	}
	return !slices.ContainsFunc(name, func(l leaf) bool {
		return !inputs[resource.PropertyKey(l.path[0].(string))].ContainsUnknowns() && text(inputs, l.path...) != l.value
	})
}

func (f Finding) with(verdict Verdict, format string, args ...any) Finding {
	f.Verdict, f.Evidence = verdict, append(slices.Clone(f.Evidence), fmt.Sprintf(format, args...))
	return f
}

// claim is how well a resource fits a create.
type claim struct {
	urn      resource.URN
	strength int
}

func (h hit) strength() int {
	switch {
	case h.drawn != "":
		return 3
	case len(h.differing)+len(h.missing) == 0:
		return 2
	case len(h.contradicted) == 0:
		return 1
	default:
		return 0
	}
}

func (r *round) judge(ctx context.Context, inquiries []*inquiry) []Finding {
	claims, examples := map[kindAndID][]claim{}, map[kind][]example{}
	for _, q := range inquiries {
		for _, h := range q.hits {
			key := kindAndID{kindOf(q.create), h.ID}
			claims[key] = append(claims[key], claim{q.create.URN, h.strength()})
			if h.strength() >= 2 {
				examples[key.kind] = append(examples[key.kind], example{h.ID, valuesOf(q.create)})
			}
		}
	}
	var schemes memo[kind, idScheme]
	findings := make([]Finding, len(inquiries))
	for i, q := range inquiries {
		scheme, _ := schemes.get(kindOf(q.create), func() (idScheme, error) { return r.scheme(q.create, examples[kindOf(q.create)]), nil })
		findings[i] = q.unlessStuck(q.conclude(ctx, claims, scheme))
	}
	return findings
}

// suspects are the hits that may be the create's. isContested says that one of them fits another create as well.
func (q *inquiry) suspects(claims map[kindAndID][]claim) (suspects []hit, isContested bool) {
	for _, h := range q.hits {
		rival := -1
		for _, other := range claims[kindAndID{kindOf(q.create), h.ID}] {
			if other.urn != q.create.URN {
				rival = max(rival, other.strength)
			}
		}
		hasAnotherName := slices.ContainsFunc(q.generated, func(l leaf) bool { return slices.Contains(h.contradicted, l.path[0].(string)) })
		isAnothers := len(h.contradicted) > 0 && !h.isGuessed && h.drawn == "" && (h.parent == "" || hasAnotherName)
		if h.holder == nil && !isAnothers && rival <= h.strength() {
			suspects, isContested = append(suspects, h), isContested || rival == h.strength()
		}
	}
	return suspects, isContested
}

// conclude is the table of verdicts in docs/dev/healing.md.
func (q *inquiry) conclude(ctx context.Context, claims map[kindAndID][]claim, scheme idScheme) Finding {
	f := Finding{Verdict: Unknown, Evidence: q.evidence, generated: q.generated, seen: q.seen}
	switch {
	case IsOnlyInState(q.create):
		return f.with(Moot, "it exists only in the state")
	case q.family.unreadable:
		f.Repeatable = true
		return f.with(Unknown, "its provider cannot tell what it did, and runs it again")
	}
	for _, h := range q.hits {
		switch isProven := h.drawn != "" || q.knownID != ""; {
		case h.holder != nil && isProven && cmp.Or(q.elsewhere(q.create), q.Sees(ctx, q.create)) == nil: // Or that is its like in another account.
			f.seen = append(f.seen, h.ID)
			return f.with(Moot, "the state has %s by now", h.ID)
		case h.holder != nil:
			f.seen = append(f.seen, h.ID)
		case h.drawn != "":
			f.Found, f.IsOccupied = h.Reading, true
			return f.with(Own, "%s is there, and its %s was generated for the interrupted run", h.ID, h.drawn)
		case isProven:
			f.Found, f.IsOccupied = h.Reading, true
			return f.with(Own, "%s is there, and the operation has its id", h.ID)
		}
	}

	suspects, isContested := q.suspects(claims)
	isNamed := slices.ContainsFunc(q.hits, func(h hit) bool { return h.isGuessed && slices.Contains(scheme.guesses(q.create), h.ID) })
	f.IsOccupied = len(suspects) > 0 || q.isSomethingThere
	f.Repeatable = q.family.single || q.family.id != nil || len(scheme.certain(q.create)) > 0 || isNamed
	if !f.Repeatable && q.isUnique {
		f.Repeatable, f.IsPresumed = true, true
	}
	for _, h := range suspects {
		f = f.with(Unknown, "%s is there and %s", h.ID, h.comparison)
	}
	if len(suspects) == 1 && !isContested && (q.isComplete || suspects[0].isGuessed) {
		switch h := suspects[0]; {
		case h.parent != "" && len(h.contradicted) == 0:
			f.Found = h.Reading
			return f.with(Own, "it is the only match for a %s that only the interrupted run can have known of", h.parent)
		case h.strength() == 2 || h.strength() == 1 && (h.isGuessed || h.isNamed):
			f.Found = h.Reading
			f = f.with(Match, "nothing shows that the interrupted run made it, so it may be older, or another stack's")
		}
	} else if isContested {
		f = f.with(Unknown, "another pending create fits it as well")
	}
	if err := cmp.Or(context.Cause(ctx), q.Sees(ctx, q.create)); err != nil && (!f.IsOccupied || !errors.Is(err, errWitnessesGone)) {
		// A repeat would be made somewhere else, and a match is another's.
		f.Found, f.Repeatable, f.IsBlind = nil, false, ctx.Err() == nil && !errors.Is(err, errWitnessesGone)
		return f.with(Unknown, "%v", err)
	}
	if !f.IsOccupied {
		f = q.concludeUnfound(ctx, f, scheme)
	}
	f.Repeatable = f.Repeatable && (f.Verdict == Absent || !q.family.applies)
	if err := q.elsewhere(q.create); err != nil {
		f.IsClearHere, f.Repeatable = !f.IsOccupied && (f.Verdict == Absent || f.Repeatable), false
		return f.with(Unknown, "%v", err)
	}
	return f
}

// concludeUnfound says whether not found is absent.
func (q *inquiry) concludeUnfound(ctx context.Context, f Finding, scheme idScheme) Finding {
	if q.isComplete {
		return f.with(Absent, "nothing that the stack does not have is like it")
	}
	certain := scheme.certain(q.create)
	if q.knownID != "" {
		certain = []resource.ID{q.knownID}
	} else if q.family.id != nil {
		certain = distinct([]resource.ID{q.family.id(q.create.Inputs)})
	}
	for _, id := range certain {
		a, isMissed := q.missed[id]
		if !isMissed && slices.ContainsFunc(q.hits, func(h hit) bool { return h.isGuessed }) {
			continue // What has that id is accounted for.
		} else if !isMissed {
			return f.with(Unknown, "%s could not be checked", id)
		}
		if err := q.whyNotAbsent(ctx, q.create, a); err != nil {
			return f.with(Unknown, "reading %s failed: %v", id, err)
		}
	}
	if len(certain) > 0 {
		return f.with(Absent, "it would have the id %s, where the stack has left nothing", certain[0])
	}
	for _, id := range slices.Sorted(maps.Keys(q.missed)) {
		if err := q.missed[id].failure(); err != nil && slices.ContainsFunc(q.names(), func(l leaf) bool { return l.value == string(id) }) {
			f = f.with(Unknown, "reading %s failed: %v", id, err)
		}
	}
	return f.with(Unknown, "the provider has no way to search for all that could be it")
}

// unlessStuck takes back a finding whose resource no provider call can finish. Only one that is surely the run's own
// is offered for removal.
func (q *inquiry) unlessStuck(f Finding) Finding {
	if q.family.stuck == nil || f.Found == nil {
		return f
	}
	show, remove := q.family.stuck(f.Found.Outputs)
	if show == nil {
		return f
	}
	if f.Command, f.Repeatable = show, false; f.Verdict == Own {
		f.Command = remove
	}
	return f.with(Unknown, "its install was cut short, and %s neither upgrades nor repeats that: `%s %s` must remove it first",
		remove[0], remove[0], remove[1])
}
