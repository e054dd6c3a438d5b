package bridge

import (
	"context"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/catalog"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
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

// Export returns the deployment. That of an unfinished update is what a recovery would give now.
func (s *Stack) Export(ctx context.Context) (*apitype.UntypedDeployment, error) {
	deployment, present := catalog.Export(ctx, s.Versions().Stack, s.takeListing())
	if present == nil {
		var err error
		if present, err = s.peek(ctx); err != nil {
			return nil, err
		}
	}
	if s.noteRead(present); deployment != nil {
		return deployment, nil
	}
	state, err := s.parse(ctx, present)
	if err == nil && state.Guard != nil && !s.backend.Invocation.traits.ExportsToLook {
		state, err = s.exportUnfinished(ctx, state)
	}
	if err != nil {
		return nil, err
	}
	return state.Export()
}

// exportUnfinished makes do with the last clean state for a command that only prints it, if the journal is of no use.
func (s *Stack) exportUnfinished(ctx context.Context, clean *State) (*State, error) {
	found, err := s.journal.AsReader().Inspect(ctx)
	if err == nil {
		err = found.Problem
	}
	switch {
	case err != nil && s.backend.Invocation.traits.OnlyLooks && IsOneStacksFault(err):
		s.Warn(fmt.Sprintf("the export is the state from before the %s, and lacks its changes: %v",
			report.Run(*clean.Guard), s.Explain(ctx, err)))
		return clean, nil
	case err != nil:
		return nil, s.Explain(ctx, err)
	case found.Recovery != nil:
		s.Warn(report.Exported(s.FullName(), found.Recovery))
	}
	return s.stateIn(ctx, found)
}

// Export serializes the state.
func (s *State) Export() (*apitype.UntypedDeployment, error) {
	data, err := checkpoint.Marshal(s.Latest)
	return &apitype.UntypedDeployment{Version: s.Version, Features: s.Features, Deployment: data}, err
}

// loadAhead overlaps an edit's download with reading its file, and with deriving its key. Upstream keeps a derived key by
// its salt, and that in the stack's configuration is nearly always the state's.
func (s *Stack) loadAhead(ctx context.Context) {
	s.loading.Store(new(parallel.Start(func() (*head.Head, error) {
		trying := *s.Versions().Stack
		trying.Store = s.backend.Store.Once()
		present, err := trying.Load(ctx)
		if err == nil && s.backend.Invocation.traits.Imports {
			go present.Loads() // The commit will ask, and nothing else of an import parses the old state.
		}
		return present, err
	})))
	go func() {
		phrase, isSet := os.LookupEnv("PULUMI_CONFIG_PASSPHRASE")
		if local, path, isHere := ConfigFile(s.Project, s.Name); isSet && isHere {
			if file, err := workspace.LoadProjectStack(quiet, local, path); err == nil && file.EncryptionSalt != "" {
				_, _ = passphrase.GetPassphraseSecretsManager(phrase, file.EncryptionSalt) // Upstream reports a wrong one.
			}
		}
	}()
}

// awaitLoad comes before any other load, which then finds the checkpoint at hand.
func (s *Stack) awaitLoad() {
	if load := s.loading.Swap(nil); load != nil {
		_, _ = (*load)() // The next load meets the same error.
	}
}
