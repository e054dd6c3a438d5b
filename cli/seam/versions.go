package seam

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// History returns a page of a stack's history, newest first, with each entry's number.
func (b *Backend) History(ctx context.Context, ref backend.StackReference, pageSize, page int) ([]backend.UpdateInfo, error) {
	past, err := b.stack(ref).History(ctx)
	// Like upstream, this needs no numbers. It then gives 0 for each.
	if err != nil && !errors.Is(err, history.ErrNumbersUnknown) {
		return nil, err
	}
	if b.bridge.Invocation.Traits().FetchesConfig {
		if isKnown, err := past.KnowsConfig(ctx); err != nil {
			return nil, err
		} else if !isKnown {
			sealed, err := b.stack(ref).Versions().UnopenedConfig(ctx, past, keyring.Local())
			if sealed == nil {
				return nil, err
			}
			return []backend.UpdateInfo{{Config: sealed}}, nil
		}
	}
	updates, err := past.Page(ctx, pageSize, page)
	if err != nil || len(updates) == 0 || b.bridge.Invocation.Traits().ShowsSecrets {
		return updates, err
	}
	newest := updates
	if page > 1 {
		if newest, err = past.Page(ctx, 1, 1); len(newest) == 0 {
			return updates, err
		}
	}
	hideEarlierValues(updates, newest[0].Config)
	return updates, nil
}

// hideEarlierValues makes what is a secret now one in every entry. Nothing decrypts it, so it needs no ciphertext.
func hideEarlierValues(updates []backend.UpdateInfo, now config.Map) {
	for _, update := range updates {
		for key, value := range update.Config {
			if now[key].Secure() && !value.Secure() {
				update.Config[key] = config.NewSecureValue("")
			}
		}
	}
}

// ExportVersion returns the state of a version. It has the stack's present name, so that it can be imported.
func (b *Backend) ExportVersion(ctx context.Context, ref backend.StackReference, version string) (*apitype.UntypedDeployment, error) {
	number, err := history.ParseNumber(version)
	if err != nil {
		return nil, err
	}
	stack := b.stack(ref)
	past, err := stack.History(ctx)
	if err != nil {
		return nil, err
	}
	state, err := past.StateOf(ctx, number)
	if err != nil {
		return nil, terminal.Error(err)
	}
	now, err := stack.LastKnown(ctx, past)
	if err != nil {
		return nil, terminal.Error(err)
	}
	if err := keyring.Local().Conceal(ctx, state.Deployment, now); err != nil {
		return nil, terminal.Error(fmt.Errorf("version %d cannot be exported: %w", number, err))
	}
	data, err := encoding.JSON.Marshal(state.Deployment)
	return &apitype.UntypedDeployment{Version: state.Version, Features: state.Features, Deployment: data}, err
}

// Renames reports whether Rename takes the place of upstream's own code. Only it can finish what it has begun.
func (b *Backend) Renames(from, to backend.StackReference) bool {
	return b.Handles(from) && (b.config.Settings.Journaling() || b.stack(from).IsMarked() || b.crossing(layoutOf(from), layoutOf(to)) != nil)
}

// Rename moves a stack, with all that belongs to it.
func (b *Backend) Rename(ctx context.Context, from, to backend.StackReference) error {
	err := terminal.Error(b.crossing(layoutOf(from), layoutOf(to)))
	if err == nil {
		err = b.stack(from).Rename(ctx, b.stack(to))
	} else if target, lookErr := b.team.Stack(ctx, layoutOf(to), team.Glance); lookErr == nil {
		if _, isTaken, _ := target.Find(ctx); isTaken {
			err = versions.ErrNameTaken
		}
	}
	if errors.Is(err, versions.ErrNameTaken) {
		return fmt.Errorf("a stack named %s already exists", to)
	}
	return err
}
