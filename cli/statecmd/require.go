package statecmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pulumi/pulumi/sdk/v3/go/common/version"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
)

// offerRequire adds the check for CI jobs. It is a flag because every other CLI fails on an unknown one, while a version
// string can be shared and an unknown subcommand only prints help.
func offerRequire(group *cobra.Command) {
	isRequired := group.Flags().Bool("require", false, "Fail unless this CLI has journaling on. Any other CLI fails on the flag itself")
	group.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*isRequired {
			return cmd.Help()
		}
		inForce, err := settings.Load()
		if err != nil {
			return err
		}
		if !inForce.Journaling() {
			return errors.New("journaling is off, because " + inForce.OffBecause)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "pulumi-journaling %s, with journaling on\n", version.Version)
		return err
	}
}
