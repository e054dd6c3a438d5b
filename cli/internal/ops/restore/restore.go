// Package restore makes an earlier state the present one, as a new version. It changes nothing in a cloud.
package restore

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/carry"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// Plan is a restore that has been worked out, and not made.
type Plan struct {
	// Version is zero if the state is the newest copy. Source is its key.
	Version int
	Source  string
	// Present is nil if the stack is gone or its checkpoint is damaged.
	Present, Restored *apitype.DeploymentV3
	// Rekeyed is set if the secrets were encrypted again, with the present key.
	Rekeyed bool
	// Moves are the later versions that a `state move` made.
	Moves []int
	// MayPredateRemoval is set if the copy may be from before the stack was removed or renamed.
	MayPredateRemoval bool
	// Carried are the present state's pending creates, which the restored one gets too.
	Carried []apitype.OperationV2
	// Invalid is set if the state fails the integrity check, and so will need a repair.
	Invalid bool
	// ConfigLocked is why the configuration that a removal kept cannot come back.
	ConfigLocked error

	stack   *bridge.Stack
	seen    *head.Head
	next    *checkpoint.Checkpoint
	past    *history.History
	removal *versions.Removal
	survey  *bridge.Survey
	// returning are the resources that the present state does not manage.
	returning []owners.Claim
}

// Prepare works out the restore of a version, or with zero of the newest good copy. It writes nothing.
func Prepare(ctx context.Context, stack *bridge.Stack, version int, keys *keyring.Keyring) (*Plan, error) {
	s := stack.Versions()
	found, err := stack.Inspect(ctx)
	switch {
	case err != nil:
		return nil, err
	case found.Recovery != nil:
		return nil, stack.Explain(ctx, &journal.UnfinishedError{Stack: s.Layout})
	case version > 0 && isPartial(found.Problem):
	case found.Problem != nil && !found.IsOnlyTheCheckpointLost():
		// A journal holds more than any copy does, and the advice leads to it.
		return nil, stack.Explain(ctx, found.Problem)
	}
	p := &Plan{Version: version, stack: stack, seen: found.Head.Identity(), survey: stack.Survey()}
	if found.Head.Is(head.Sound, head.Invalid) {
		if p.Present, _, err = found.Head.Checkpoint.StateAs(s.Project, s.Name); err != nil {
			return nil, err
		}
	}
	if p.past, err = s.History().Load(ctx); err != nil {
		return nil, err
	}
	stored, err := p.choose(ctx)
	if err != nil {
		return nil, err
	}
	if p.Restored, _, err = stored.StateAs(s.Project, s.Name); err != nil {
		return nil, fmt.Errorf("%s: %w", p.Source, err)
	}
	// The last state of a stack that is gone comes back as it was, since any other would lack its newest work.
	invalid := snapshot.VerifyIntegrity(p.Restored)
	if p.Invalid = invalid != nil; p.Invalid && version > 0 && !backend.DisableIntegrityChecking {
		return nil, fmt.Errorf("%s is not a valid state: %s\nChoose another version, or pass --disable-integrity-checking "+
			"and then run `pulumi state repair`", p.Source, invalid.Error())
	}
	storedKey := p.Restored.SecretsProviders
	if key := p.presentKey(ctx); key != nil && !keyring.Same(key, p.Restored.SecretsProviders) {
		if p.Restored, err = keys.Rekey(ctx, p.Restored, key); err != nil {
			return nil, fmt.Errorf("%s cannot be restored: %w", p.Name(), err)
		}
		p.Rekeyed = true
	}
	if err := p.keepSecrets(ctx, keys); err != nil {
		return nil, err
	}
	if p.removal != nil {
		p.ConfigLocked = p.removal.Open(ctx, keys, storedKey, p.Restored.SecretsProviders)
	}
	typed := stored.Holding(p.Restored, 0, nil)
	if creates := carry.Creates(p.Present); len(creates) > 0 {
		p.Carried = carry.Into(p.Restored, p.Present, creates)
		typed = stored.Holding(p.Restored, found.Head.Checkpoint.Version, found.Head.Checkpoint.Features)
	}
	p.returning = owners.NotIn(p.Restored, p.Present)
	if p.next, err = checkpoint.New(s.FullName(), typed); err != nil {
		return nil, err
	}
	switch {
	case p.removal != nil && !p.removal.Lineage.IsZero():
		p.next.Lineage = p.removal.Lineage
	case version == 0:
		p.next.Lineage = stored.Lineage
	case !found.Head.Exists():
		p.next.Lineage = p.past.Lineage()
	}
	return p, nil
}

// isPartial reports what a copy or a rename has left, if it may be all that there is.
func isPartial(problem error) bool {
	marked, _ := errors.AsType[*versions.MarkedError](problem)
	return marked != nil && (!marked.IsRename() || marked.Abandoned)
}

// Owned returns the resources that would come back, and that another stack manages now.
func (p *Plan) Owned(ctx context.Context) ([]owners.Owned, error) {
	return p.survey.Owned(ctx, p.returning, len(p.Moves) > 0)
}

// Name says what is restored.
func (p *Plan) Name() string {
	if p.Version == 0 {
		return p.Source
	}
	return fmt.Sprintf("version %d", p.Version)
}

func (p *Plan) choose(ctx context.Context) (*checkpoint.Checkpoint, error) {
	s := p.stack.Versions()
	if p.Version > 0 {
		at, err := p.past.Find(p.Version)
		if err != nil {
			return nil, err
		}
		p.Source = p.past.Versions[at].Checkpoint.Key
		isMove := func(entry *history.Entry) bool { return entry.Details.Command == versions.MoveCommand }
		if p.Moves, err = p.past.Matching(ctx, p.past.Versions[at+1:], isMove); err != nil {
			return nil, err
		}
		return p.past.State(ctx, p.past.Versions[at])
	}
	// A new empty stack may have taken the name of the one that was removed.
	if p.Present != nil && len(p.Present.Resources)+len(p.Present.PendingOperations)+len(p.past.Versions) > 0 {
		return nil, fmt.Errorf("%s is there and can be read, so say which version to go back to, with --version; "+
			"`pulumi state log --stack %[1]s` lists them", s.FullName())
	}
	newest, err := s.NewestCopy(ctx)
	switch {
	case errors.Is(err, versions.ErrUndoesMove):
		return nil, fmt.Errorf("%w; to restore one all the same, name it with --version", err)
	case err != nil:
		return nil, err
	case newest == nil:
		return nil, fmt.Errorf("there is no good copy of %s: no version, backup or .bak. Check the name and the backend", s.FullName())
	}
	// A removal that was cut short has left a part of the history.
	if p.removal, err = s.Removal(ctx, newest); p.removal != nil && len(p.past.Versions) > 0 && p.removal.LastVersion != p.past.Last() {
		p.removal = nil
	}
	p.Source, p.MayPredateRemoval = newest.Key, newest.MayPredateRemoval
	return newest.State, err
}

// presentKey is the key that the stack's configuration is under, as far as the store can tell.
func (p *Plan) presentKey(ctx context.Context) *apitype.SecretsProvidersV1 {
	if p.Present != nil {
		return p.Present.SecretsProviders
	}
	if p.Version == 0 {
		return nil
	}
	if newest, err := p.stack.Versions().NewestCopy(ctx); err == nil && newest != nil {
		if state, err := newest.State.State(); err == nil && state.Latest != nil {
			return state.Latest.SecretsProviders
		}
	}
	return nil
}

// Apply writes the state, unless the checkpoint has changed since the plan was made, or another stack manages a resource
// that would come back and allowShared is not set. It returns the new version.
func (p *Plan) Apply(ctx context.Context, allowShared bool) (version int, err error) {
	locked, err := p.stack.Lock(ctx)
	if err != nil {
		return 0, err
	}
	defer locked.Unlock()
	if err := locked.IsStill(p.seen); err != nil {
		return 0, err
	}
	write := func() (err error) {
		// The tags go first, so that a second try finds nothing left undone.
		if err := p.stack.Versions().PutTagsBack(ctx, p.removal); err != nil {
			return err
		}
		if version, err = locked.WriteAs(p.next, versions.Edit{Message: "Restored " + p.Name(), Removal: p.removal}); err != nil {
			return err
		}
		return locked.Unmark()
	}
	if allowShared || len(p.returning) == 0 {
		err = write()
		return version, err
	}
	err = p.survey.Alone(ctx, func() error {
		if err := p.survey.Refuse(ctx, p.returning, len(p.Moves) > 0); err != nil {
			return p.stack.Explain(ctx, err)
		}
		return write()
	})
	return version, err
}
