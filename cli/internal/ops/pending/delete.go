package pending

import (
	"context"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// ForDelete reads the resource that a person wants deleted, and refuses one that may be in use or in another account.
func (s *Session) ForDelete(ctx context.Context, pair Pair) (Finding, error) {
	pair, err := s.spellOut(pair)
	if err != nil {
		return Finding{}, err
	}
	findings, err := s.readGiven(ctx, pair, func(ctx context.Context, cloud reach, f *Finding) error {
		f.Verdict, f.Action = search.Given, Deleted
		if doubt := cloud.Sees(ctx, f.Subject); doubt != nil {
			f.Evidence = append(f.Evidence, "nothing shows that this is the interrupted run's account")
		}
		searched := cloud.Search(ctx, cloud.held, []*search.State{f.Subject}, search.Patience{})[0]
		return cloud.WhyNotDelete(ctx, f.Subject, f.Search.Found, searched, s.snapshot.Resources)
	})
	if err != nil {
		return Finding{}, fmt.Errorf("%s was not deleted: %w", pair.ID, err)
	}
	return findings[0], nil
}

// Delete deletes it at once. A mark in the state would be carried out later, in whatever account and by whatever CLI,
// when the program may want the resource again. The create stays pending until this has succeeded.
func (s *Session) Delete(ctx context.Context, f Finding) error {
	cloud, err := s.reach(ctx, f.Subject)
	if err == nil {
		err = cloud.Delete(ctx, f.Subject, f.Search.Found)
	}
	if err != nil {
		return fmt.Errorf("deleting %s: %w", f.ID, err)
	}
	return nil
}
