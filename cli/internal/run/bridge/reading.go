package bridge

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/catalog"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
)

// takeListing returns what Find has just seen. It serves one read, so that a command never relies on an old one.
func (s *Stack) takeListing() (listing head.Listing) {
	s.see(func(b *sighting) { listing, b.listing = b.listing, nil })
	return listing
}

// readAhead starts the next Read, so that the download overlaps with deriving the key and starting plugins.
func (s *Stack) readAhead(ctx context.Context) {
	if s.ahead.Load() == nil {
		s.ahead.Store(new(parallel.Start(func() (*State, error) { return s.readNow(ctx) })))
	}
}

// Outputs is Read, but may leave out all except the secrets provider and the root resource.
func (s *Stack) Outputs(ctx context.Context) (*apitype.CheckpointV3, error) {
	if front := catalog.Outputs(ctx, s.Versions().Stack, s.takeListing()); front != nil {
		return front, nil
	}
	state, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	return state.CheckpointV3, nil
}

// Export returns the last clean deployment: see [Stack.Exported].
func (s *Stack) Export(ctx context.Context) (*apitype.UntypedDeployment, error) {
	deployment, present := catalog.Export(ctx, s.Versions().Stack, s.takeListing())
	if present == nil {
		var err error
		if present, err = s.journal.Peek(ctx); err != nil {
			return nil, err
		}
	}
	if s.noteRead(present); deployment != nil {
		return deployment, nil
	}
	state, err := s.parse(ctx, present)
	if err != nil {
		return nil, err
	}
	return s.Exported(ctx, state)
}

// Exported refuses a state that came from a guard: an export, an edit and an import would erase the journal's changes.
func (s *Stack) Exported(ctx context.Context, state *State) (*apitype.UntypedDeployment, error) {
	if state.Guard != nil && !s.backend.Invocation.traits.ExportsToLook {
		return nil, s.Explain(ctx, s.journal.Unfinished())
	}
	data, err := checkpoint.Marshal(state.Latest)
	return &apitype.UntypedDeployment{Version: state.Version, Features: state.Features, Deployment: data}, err
}
