package bridge

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIntentFollowsTheCommandLine(t *testing.T) {
	for line, want := range map[string]intent{
		"refresh":                   {writes: true},
		"refresh --preview-only":    {},
		"preview":                   {},
		"do aws:s3:Bucket patch b":  {writes: true},
		"do aws:s3:Bucket read b-1": {},
		"stack import":              {},
		"stack import --force":      {forced: true},
		"stack rm --force":          {},
	} {
		var got *intent
		leaf := func(name string) *cobra.Command {
			return &cobra.Command{Use: name, Run: func(cmd *cobra.Command, args []string) {
				got = new(intentOf(WithCommand(t.Context(), cmd, args)))
			}}
		}
		root, stack := &cobra.Command{Use: "pulumi"}, &cobra.Command{Use: "stack"}
		root.PersistentFlags().Bool("force", false, "")
		root.PersistentFlags().Bool("preview-only", false, "")
		stack.AddCommand(leaf("import"), leaf("rm"))
		root.AddCommand(leaf("refresh"), leaf("preview"), leaf("do"), stack)
		root.SetArgs(strings.Fields(line))
		require.NoError(t, root.Execute())
		assert.Equal(t, &want, got, line)
	}
}
