package pending

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// Pair is a person's word for which resource a pending create made.
type Pair struct {
	// Name is a URN, or the last part of one.
	Name string
	ID   resource.ID
}

// Claimed returns the ids that upstream's `refresh` was given, by --import-pending-creates or at its prompt.
func (s *Session) Claimed() (pairs []Pair) {
	for _, op := range s.snapshot.PendingOperations {
		if isClaimed(op) {
			pairs = append(pairs, Pair{string(op.Resource.URN), op.Resource.ID})
		}
	}
	return pairs
}

// Adopt reads each resource with the inputs of its pending create. Beside those that can be adopted, it returns an
// error that says why each of the others cannot.
func (s *Session) Adopt(ctx context.Context, pairs []Pair) ([]Finding, error) {
	var distinct []Pair
	var problems []error
	for _, pair := range pairs {
		if pair, err := s.spellOut(pair); err != nil {
			problems = append(problems, err)
		} else if !slices.Contains(distinct, pair) {
			distinct = append(distinct, pair)
		}
	}

	options, failures := make([][]Finding, len(distinct)), make([]error, len(distinct))
	var group sync.WaitGroup
	for i, pair := range distinct {
		group.Go(func() { options[i], failures[i] = s.readGiven(ctx, pair, s.adoptGiven) })
	}
	group.Wait()
	var findings []Finding
	for i, pair := range distinct {
		f, err := choose(options[i], findings)
		if failures[i] != nil {
			err = failures[i]
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s cannot be adopted as %s: %w", pair.ID, pair.Name, err))
		} else {
			findings = append(findings, f)
		}
	}
	return findings, errors.Join(problems...)
}

// spellOut gives a pair the whole URN of its create.
func (s *Session) spellOut(pair Pair) (Pair, error) {
	var urns []resource.URN
	for _, op := range s.snapshot.PendingOperations {
		if nameOf(op) == "create" {
			urns = append(urns, op.Resource.URN)
		}
	}
	urn, err := lookUp(urns, pair.Name, "create")
	if pair = (Pair{string(urn), resource.ID(strings.TrimSpace(string(pair.ID)))}); err == nil && pair.ID == "" {
		err = fmt.Errorf("the id for %s is empty", urn)
	}
	return pair, err
}

// use decides what becomes of a resource that a person has named, once that has been read.
type use func(context.Context, reach, *Finding) error

// readGiven returns a finding for each pending create of the URN, of which repeated crashes leave several. Those that
// the resource fits best come first.
func (s *Session) readGiven(ctx context.Context, pair Pair, decide use) (findings []Finding, failure error) {
	for i, op := range s.snapshot.PendingOperations {
		if nameOf(op) != "create" || string(op.Resource.URN) != pair.Name {
			continue
		}
		f := s.newFinding(i)
		if err := s.give(ctx, &f, pair.ID, decide); err != nil {
			failure = err
		} else {
			findings = append(findings, f)
		}
	}
	if len(findings) == 0 {
		return nil, failure
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Search.Differences - b.Search.Differences })
	return findings, nil
}

func (s *Session) give(ctx context.Context, f *Finding, id resource.ID, decide use) error {
	if search.IsOnlyInState(f.Subject) {
		return errors.New("it exists only in the state; clear it instead")
	}
	cloud, err := s.reach(ctx, f.Subject)
	if err != nil {
		return err
	}
	found, err := cloud.Given(ctx, cloud.held, f.Subject, id)
	if err != nil {
		return errors.Join(err, cloud.Sees(ctx, f.Subject))
	}
	f.take(found)
	return decide(ctx, cloud, f)
}

func (s *Session) adoptGiven(ctx context.Context, _ reach, f *Finding) error {
	switch {
	case f.Verdict != search.Given:
		return errors.New(f.Evidence[len(f.Evidence)-1])
	case search.IsSuperseded(f.Subject, s.snapshot.Resources):
		return fmt.Errorf("the stack has since gone on with %s, so this is a spare, which `pulumi state pending delete` removes",
			search.Live(f.Subject, s.snapshot.Resources).ID)
	default:
		return s.prepare(ctx, f)
	}
}

// choose takes the first option that leaves each create one resource, and each resource one owner.
func choose(options, chosen []Finding) (Finding, error) {
	for _, f := range options {
		for _, other := range chosen {
			if other.ID == f.ID && other.Subject.Type == f.Subject.Type && other.Subject.Provider == f.Subject.Provider {
				return f, fmt.Errorf("it is also given for %s", other.URN)
			}
		}
		if !slices.ContainsFunc(chosen, func(other Finding) bool { return other.URN == f.URN }) {
			return f, nil
		}
	}
	return Finding{}, errors.New("another id is given for the same create")
}

// asFound is the state that a create would have ended with, had it ended here.
func (s *Session) asFound(create *search.State, found *search.Reading) *search.State {
	state, now := create.Copy(), time.Now().UTC()
	state.ID, state.Created, state.Modified, state.Aliases = found.ID, &now, &now, nil
	state.Provider = search.ReferenceTo(providerOf(create, s.snapshot.Resources))
	state.InitErrors, state.RefreshBeforeUpdate = found.InitErrors, found.RefreshBeforeUpdate
	state.Outputs = search.KeepSecret(found.Outputs, create.Inputs, create.AdditionalSecretOutputs)
	return state
}

// prepare has a found resource adopted, marked with what it still needs. If another has its URN, only the program can
// say which of the two is to go, so the create stays pending with the id on record.
func (s *Session) prepare(ctx context.Context, f *Finding) error {
	if live := search.Live(f.Subject, s.snapshot.Resources); live != nil && (!live.PendingReplacement || live.URN != f.URN) {
		f.conclude(f.Verdict, Adopted, "it stays pending with its id, and takes the place of %s if the program still asks for that", live.ID)
		return nil
	}
	cloud, err := s.reach(ctx, f.Subject)
	if err != nil {
		return err
	}
	found, err := cloud.Await(ctx, f.Subject, f.Search.Found, f.Subject.CustomTimeouts.Create)
	if found == nil {
		return errors.Join(err, errors.New("it did not become ready"))
	}
	needs, err := cloud.Assess(ctx, f.Subject, found, f.Subject.Inputs)
	if err != nil {
		return err
	}
	why, err := cloud.WhyUnusable(ctx, cloud.held, f.Subject, needs.Outputs)
	if err != nil {
		return err
	}
	f.Action, f.adopted = Adopted, s.asFound(f.Subject, found)
	f.adopted.Inputs, f.adopted.Outputs = needs.Inputs, needs.Outputs
	if f.adopted.Taint = why != ""; f.adopted.Taint {
		f.Evidence = append(f.Evidence, why+", so the next update replaces it")
	} else if needs.NeedsUpdate {
		search.MarkUnfinished(f.adopted, search.InterruptedCreate)
		f.Evidence = append(f.Evidence, "the next update finishes it")
	}
	return nil
}

// IsClaimed finds a create that upstream's `refresh` was given an id for. It marks that as an import, and its engine
// then drops the operation. A real import has its id in ImportID.
func IsClaimed(op apitype.OperationV2) bool {
	return op.Type == apitype.OperationType(pkgresource.OperationTypeImporting) && op.Resource.ID != "" && op.Resource.ID != op.Resource.ImportID
}

func isClaimed(op pkgresource.Operation) bool {
	return IsClaimed(apitype.OperationV2{Type: apitype.OperationType(op.Type), Resource: apitype.ResourceV3{ID: op.Resource.ID, ImportID: op.Resource.ImportID}})
}
