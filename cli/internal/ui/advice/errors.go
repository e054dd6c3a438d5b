package advice

import (
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// OnError adds the next step to an error whose cause is plain without a look at the stack. locate gives a key's URL.
func OnError(err error, stack keys.Layout, locate func(key string) string) error {
	const offSwitch = "Set " + settings.JournalingVar + "=false to use this store as upstream Pulumi does"
	switch {
	case errors.Is(err, head.ErrChanged):
		return fmt.Errorf("%w after this command read it, so it was not overwritten; run the command again", err)
	case errors.Is(err, lease.ErrLost):
		return fmt.Errorf("%w. Nothing was changed; run the command again", err)
	case errors.Is(err, journal.ErrJournalDenied):
		return fmt.Errorf("%w\nNothing was changed. Grant the role list, read, write and delete on %s/, as it has on %s.\n%s",
			err, locate(keys.Journals), keys.Stacks, offSwitch)
	case errors.Is(err, head.ErrListingDenied):
		return fmt.Errorf("%w\nNothing was changed. Grant the role list on %s/.\n%s", err, locate(keys.Stacks), offSwitch)
	case errors.Is(err, store.ErrWasDeleted):
		return fmt.Errorf("%w\nNo resource was changed. Run this one command with %s=false; later ones can journal",
			err, settings.JournalingVar)
	case errors.Is(err, wal.ErrNoConditions), errors.Is(err, store.ErrUnsupported):
		return fmt.Errorf("%w\nJournaling needs conditional writes. No resource was changed. %s", err, offSwitch)
	case errors.As(err, new(*owners.SharedError)):
		return fmt.Errorf("%w\nNothing was changed. Take them out of those stacks first, or choose a version without them: `%s --version N`. "+
			"If they only look alike, as in two accounts, add --allow-shared to that command", err, Restore(stack))
	case errors.Is(err, versions.ErrHistoryInTheWay):
		return fmt.Errorf("%w\nChoose another name. `%s` brings that stack back, and `pulumi stack rm` then removes all of it",
			err, Restore(stack))
	}
	return err
}
