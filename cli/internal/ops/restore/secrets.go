package restore

import (
	"context"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
)

// keepSecrets encrypts what has been made a secret since the restored state.
func (p *Plan) keepSecrets(ctx context.Context, keys *keyring.Keyring) error {
	now, err := p.stack.LastKnown(ctx, p.past)
	if err != nil {
		return err
	}
	if err := keys.Conceal(ctx, p.Restored, now); err != nil {
		return fmt.Errorf("%s cannot be restored: %w", p.Name(), err)
	}
	return nil
}
