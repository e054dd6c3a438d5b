package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// roundTimeout bounds one look at all of a provider's pending creates.
const roundTimeout = 10 * time.Minute

// Patience is how long a cloud is given to show what it has just made.
type Patience struct {
	// Until is when a create that is still not found may be called absent.
	Until time.Time
	// WillRepeat spares the wait for a create that can be repeated, since nothing then rests on its absence.
	WillRepeat bool
}

// Search looks for what each create made. They are judged together, since what one found bears on the others.
func (c *Cloud) Search(ctx context.Context, held Holdings, creates []*State, patience Patience) []Finding {
	inquiries := make([]*inquiry, len(creates))
	look := func(wanted func(int) bool) []Finding {
		ctx, cancel := context.WithTimeoutCause(ctx, roundTimeout, errors.New("the time for the search ran out"))
		defer cancel()
		r := c.newRound(held)
		r.willRepeat = patience.WillRepeat
		var group errgroup.Group
		group.SetLimit(2 * maxCalls) // Few start at once, so that a timeout leaves most of them whole.
		for i, create := range creates {
			if wanted(i) {
				group.Go(func() error {
					inquiries[i] = r.inquire(ctx, create, inquiries[i])
					return nil
				})
			}
		}
		_ = group.Wait() // What fails is in the evidence.
		return r.judge(ctx, inquiries)
	}

	isEarly := time.Now().Before(patience.Until)
	findings := look(func(int) bool { return true })
	mayYetLand := func(i int) bool {
		return findings[i].Verdict == Absent && (!findings[i].Repeatable || !patience.WillRepeat)
	}
	for i := range findings {
		if isEarly && mayYetLand(i) {
			select {
			case <-time.After(time.Until(patience.Until)):
			case <-ctx.Done():
			}
			return look(mayYetLand)
		}
	}
	return findings
}

// round is one look at the cloud. Its inquiries share what they learn.
type round struct {
	*Cloud
	Holdings
	willRepeat  bool
	workingWays memo[kind, way]
	echoes      memo[kindAndWay, echo]
	schemes     memo[kind, idScheme]
	lists       memo[string, []plugin.ListResult]
	lookups     memo[string, resource.PropertyMap]
	listed      memo[kindAndID, *Reading]
}

type kindAndID struct {
	kind
	id resource.ID
}

func (c *Cloud) newRound(held Holdings) *round {
	c.learnStateVersions(held)
	return &round{Cloud: c, Holdings: held}
}

// inquiry is the search for one create.
type inquiry struct {
	*round
	create *State
	family family
	// knownID is the id that the operation or its note has.
	knownID resource.ID
	// generated are the inputs that its provider drew, and beneath those that identify a parent of the same run.
	generated, beneath []leaf

	hits []hit
	// seen are the ids of the stack's own resources that the search came across.
	seen []resource.ID
	// missed are the ids at which nothing was found.
	missed map[resource.ID]attempt
	// isComplete says that a list or a lookup has shown all that could be it.
	isComplete bool
	// isSomethingThere says that a resource like it exists, under an id that is not known.
	isSomethingThere bool
	// isUnique says that the type's names are, for all that its schema shows.
	isUnique bool
	evidence []string
}

// hit is a resource that may be the create's.
type hit struct {
	*Reading
	comparison
	// holder is the resource as which the stack already has it.
	holder *State
	// isGuessed says that it is at an id made from the inputs, and isNamed that it has the name among them.
	isGuessed, isNamed bool
	// drawn is the generated input that it has, and parent the input by which it is beneath a parent of the run.
	drawn, parent string
}

func (q *inquiry) tell(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(q.evidence, line) {
		q.evidence = append(q.evidence, line)
	}
}

// names are the inputs that name it: a generated one first.
func (q *inquiry) names() []leaf { return slices.Concat(q.generated, names(q.create)) }

// isSettled reports that looking further could add nothing.
func (q *inquiry) isSettled() bool {
	return slices.ContainsFunc(q.hits, func(h hit) bool { return h.drawn != "" })
}

func (r *round) newInquiry(create *State) *inquiry {
	note := intent.Of(create.Outputs)
	return &inquiry{
		round: r, create: create, family: familyOf(create.Type), missed: map[resource.ID]attempt{},
		knownID: cmp.Or(note.ID, create.ID), beneath: leavesUnder(create.Inputs, parsePaths(note.Beneath)),
	}
}

// inquire tries the surest ways first. earlier is the same create's inquiry of the round before, if there was one.
func (r *round) inquire(ctx context.Context, create *State, earlier *inquiry) *inquiry {
	q := r.newInquiry(create)
	if IsOnlyInState(create) || q.family.unreadable {
		return q
	}
	var err error
	if earlier != nil {
		q.generated = earlier.generated
	} else if q.generated, err = r.generated(ctx, create); err != nil {
		q.tell("the provider did not say which inputs it generates: %v", err)
	}
	if q.knownID != "" {
		q.readGuesses(ctx, q.knownID)
		return q
	}
	if q.family.id != nil {
		q.readGuesses(ctx, q.family.id(create.Inputs))
		return q
	}

	scheme, _ := r.schemes.get(kindOf(create), func() (idScheme, error) { return r.scheme(create, nil), nil })
	if q.readGuesses(ctx, scheme.certain(create)...); len(q.hits) > 0 {
		return q
	}
	described, err := r.schema(ctx, create)
	if err != nil {
		q.tell("the provider's schema could not be read: %v", err)
	}
	typed := described.typeOf(create)
	// The bridge draws a name for anything that has one. Terraform's providers offer a prefix where it must be unique.
	if name := q.names(); len(name) > 0 && described.isBridged() {
		_, q.isUnique = typed.InputProperties[name[0].name()+"Prefix"]
	} else {
		q.isUnique = err == nil && len(q.generated) > 0 && (len(scheme.examples) == 0 || len(scheme.patterns) > 0)
	}
	if q.throughLookup(ctx, described); q.isSettled() || q.isComplete {
		return q
	}
	guesses := scheme.guesses(create)
	for _, l := range q.names() {
		guesses = append(guesses, resource.ID(l.value))
	}
	if q.readGuesses(ctx, guesses...); len(q.hits) == 0 && typed.ListInputs != nil {
		q.throughList(ctx, *typed.ListInputs)
	}
	if len(q.hits) == 0 && !q.isComplete && len(scheme.certain(create)) == 0 {
		q.readGuesses(ctx, joinedIDs(create, q.names())...)
	}
	return q
}

// readGuesses reads ids that were made from the inputs, until one is found.
func (q *inquiry) readGuesses(ctx context.Context, ids ...resource.ID) {
	for _, id := range distinct(ids) {
		if _, isTried := q.missed[id]; isTried {
			continue
		}
		a := q.readAnyWay(ctx, q.create, id)
		if a.found == nil {
			q.missed[id] = a
		} else if q.consider(ctx, a.found, true) || q.isSomethingThere {
			return
		}
	}
}

// readListed is not told the inputs, so that the provider cannot make a stranger's resource look like ours.
func (q *inquiry) readListed(ctx context.Context, id resource.ID) (*Reading, error) {
	return q.listed.get(kindAndID{kindOf(q.create), id}, func() (*Reading, error) { return q.readIn(ctx, unprompted, q.create, id) })
}

// readFound reads the ids that a list or a lookup gave, and reports whether it could read them all.
func (q *inquiry) readFound(ctx context.Context, ids []resource.ID) bool {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id resource.ID) bool {
		if q.Has(q.create, id) {
			q.seen = append(q.seen, id)
		}
		return q.Has(q.create, id)
	})
	if len(ids) > maxStrangers {
		q.tell("there are more than %d of this type to read", maxStrangers)
		return false
	}
	readings := make([]*Reading, len(ids))
	var group errgroup.Group
	group.SetLimit(maxCalls)
	for i, id := range ids {
		group.Go(func() (err error) {
			if readings[i], err = q.readListed(ctx, id); readings[i] == nil {
				err = fmt.Errorf("%s is listed, but could not be read: %w", id, cmp.Or(err, errors.New("it was not found")))
			}
			return err
		})
	}
	err := group.Wait()
	if err != nil {
		q.tell("%v", err)
	}
	isRead := err == nil
	for _, found := range readings {
		isRead = found != nil && q.consider(ctx, found, false) && isRead
	}
	return isRead
}

// consider makes a hit of a reading, and is false if the provider may only have repeated what it was told.
func (q *inquiry) consider(ctx context.Context, found *Reading, isGuessed bool) bool {
	switch echo := q.echoOf(ctx, q.create, found); {
	case echo == truthful, found.ID == q.knownID:
	case echo == findsAnything:
		q.tell("the provider finds any id, even one that is made up")
		return false
	case !slices.Contains(q.scheme(q.create, nil).certain(q.create), found.ID):
		q.tell("a resource with its inputs is there, but the provider does not tell its id")
		q.isSomethingThere = true
		return false
	}
	if slices.ContainsFunc(q.hits, func(h hit) bool { return h.ID == found.ID }) {
		return true
	}
	isGuessed = isGuessed || slices.ContainsFunc(q.names(), func(l leaf) bool { return l.value == string(found.ID) })
	h := hit{Reading: found, comparison: compare(q.create.Inputs, found), holder: q.holder(q.create, found), isGuessed: isGuessed}
	firstShown := func(among []leaf) string {
		for _, l := range among {
			if shown, _ := scalar(found.value(l.path)); strings.EqualFold(shown, l.value) || isGuessed && strings.Contains(string(found.ID), l.value) {
				return l.name()
			}
		}
		return ""
	}
	h.drawn, h.parent, h.isNamed = firstShown(q.generated), firstShown(q.beneath), firstShown(names(q.create)) != ""
	q.hits = append(q.hits, h)
	return true
}

// Given reads the resource that a person has named for a create.
func (c *Cloud) Given(ctx context.Context, held Holdings, create *State, id resource.ID) (Finding, error) {
	if IsOnlyInState(create) || familyOf(create.Type).unreadable {
		return Finding{}, errors.New("its provider has nothing to read; clear it instead")
	}
	q := c.newRound(held).newInquiry(create)
	a := q.readAnyWay(ctx, create, id)
	if a.found == nil {
		return Finding{}, cmp.Or(a.failure(), errors.New("the provider does not find it"))
	}
	compared := compare(create.Inputs, a.found)
	f := Finding{Found: a.found, Differences: len(compared.differing)}.with(Given, "%s is there, and %s", a.found.ID, compared)
	if len(compared.differing) == 0 && len(compared.missing) > 0 {
		f.Evidence = []string{fmt.Sprintf("%s is there, and matches in all the inputs that it shows", a.found.ID)}
	}
	switch echo, likely := q.echoOf(ctx, create, a.found), held.scheme(create, nil).certain(create); {
	case echo == truthful:
	case len(likely) > 0 && !slices.Contains(likely, id):
		return f, fmt.Errorf("the provider accepts any id, and the stack's other resources show that this one's is %s", likely[0])
	case echo == ignoresID && !slices.ContainsFunc(names(create), func(l leaf) bool { return strings.Contains(string(id), l.value) }):
		return f, errors.New("the provider reads this type by its name and accepts any id, and this one does not hold that name")
	default:
		f.Evidence = []string{fmt.Sprintf("%s cannot be checked, since the provider accepts any id", id)}
	}
	if holder := held.holder(create, a.found); holder != nil {
		return f, fmt.Errorf("the state has it as %s", holder.URN)
	}
	return q.unlessStuck(f), nil
}
