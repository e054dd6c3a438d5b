package pending

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Pair is a person's word for which resource a pending create made.
type Pair struct {
	// Name is a URN, or the last part of one.
	Name string
	ID   resource.ID
}

// Claimed returns the ids that upstream's `refresh` was given, by --import-pending-creates or at its prompt.
func Claimed(deployment *apitype.DeploymentV3) (pairs []Pair) {
	if deployment != nil {
		for _, op := range deployment.PendingOperations {
			if isClaimed(op) {
				pairs = append(pairs, Pair{string(op.Resource.URN), op.Resource.ID})
			}
		}
	}
	return pairs
}

// Adopt reads each resource with the inputs of its pending create. Beside those that can be adopted, it returns
// an error that says why each of the others cannot.
func (s *Session) Adopt(ctx context.Context, pairs []Pair) ([]Finding, error) {
	creates := slices.DeleteFunc(slices.Clone(s.records.PendingOperations), func(op apitype.OperationV2) bool { return !isCreate(op) })
	var distinct []Pair
	var problems []error
	for _, pair := range pairs {
		urn, err := lookUp(creates, pair.Name, "create")
		pair = Pair{string(urn), resource.ID(strings.TrimSpace(string(pair.ID)))}
		switch {
		case err != nil:
			problems = append(problems, err)
		case pair.ID == "":
			problems = append(problems, fmt.Errorf("the id for %s is empty", urn))
		case !slices.Contains(distinct, pair):
			distinct = append(distinct, pair)
		}
	}

	options, failures := make([][]Finding, len(distinct)), make([]error, len(distinct))
	s.each(ctx, len(distinct), func(ctx context.Context, i int) { options[i], failures[i] = s.readGiven(ctx, distinct[i]) })
	var findings []Finding
	for i, pair := range distinct {
		f, err := s.choose(options[i], findings)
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

// readGiven returns a finding for each pending create of the URN, of which repeated crashes leave several. The one
// that fits best comes first.
func (s *Session) readGiven(ctx context.Context, pair Pair) (findings []Finding, err error) {
	err = errors.New("the provider does not find it")
	for op, pending := range s.records.PendingOperations {
		if !isCreate(pending) || string(pending.Resource.URN) != pair.Name {
			continue
		}
		if isOnlyInState(pending.Resource) {
			return nil, errors.New("it exists only in the state; clear it instead")
		}
		_, state := s.operation(op)
		read, readErr := s.find(ctx, state, pair.ID)
		if readErr != nil {
			err = readErr
		}
		if read == nil {
			continue
		}
		f, compared := s.newFinding(op), compare(state.Inputs, read)
		f.ID, f.read, f.differing, f.Repeatable = read.id, read, compared.differing, s.hasFixedID(ctx, op)
		if echoes, _ := s.findsAnything(ctx, state); echoes {
			f.conclude(Given, Adopted, "%s cannot be checked, since the provider finds any id", read.id)
		} else {
			f.conclude(Given, Adopted, "%s is there, and %s", read.id, compared)
		}
		s.notePlace(&f)
		findings = append(findings, f)
	}
	if len(findings) == 0 {
		return nil, err
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return len(a.differing) - len(b.differing) })
	return findings, nil
}

// choose takes the first option that leaves each create one resource, and each resource one owner.
func (s *Session) choose(options, chosen []Finding) (Finding, error) {
	for _, f := range options {
		stored, _ := s.operation(f.op)
		if old := s.records.live(stored); old != nil && old.ID == f.ID && old.Provider == stored.Provider &&
			!old.PendingReplacement && sameTime(stored.Created, old.Created) && len(f.differing) > 0 {
			return f, errors.New("it is the one that was being replaced; give the new one's id, or clear the create if there is none")
		}
		for _, other := range s.records.byType[stored.Type] {
			if other.ID == f.ID && familyOf(*other) == familyOf(stored) && !other.External && !other.PendingReplacement &&
				other != s.records.live(stored) {
				return f, fmt.Errorf("the state has it as %s", other.URN)
			}
		}
		for _, other := range chosen {
			if rival, _ := s.operation(other.op); other.ID == f.ID && familyOf(rival) == familyOf(stored) {
				return f, fmt.Errorf("it is also given for %s", other.URN)
			}
		}
		if !slices.ContainsFunc(chosen, func(other Finding) bool { return other.op == f.op }) {
			return f, nil
		}
	}
	return Finding{}, errors.New("another id is given for the same create")
}
