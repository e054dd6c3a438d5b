package command

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

func TestTraitsFollowTheCommandLine(t *testing.T) {
	writes, looks := Traits{Locks: true, ReadsFirst: true}, Traits{OnlyLooks: true}
	for line, want := range map[string]Traits{
		"refresh":                   writes,
		"refresh --preview-only":    looks,
		"preview":                   {OnlyLooks: true, Previews: true},
		"do aws:s3:Bucket patch b":  writes,
		"do aws:s3:Bucket read b-1": {},
		"stack import":              {Locks: true, Edits: true, Imports: true},
		"stack import --force":      {Locks: true, Edits: true, Imports: true, Forced: true},
		"stack remove --force":      {Locks: true, FindsLostStack: true, Removes: true, NamesConsumers: true},
		"stack select":              looks,
		"stack select --create":     {Locks: true, Creates: true},
	} {
		var got *Traits
		leaf := func(name string) *cobra.Command {
			return &cobra.Command{Use: name, Run: func(cmd *cobra.Command, args []string) { got = new(Of(cmd, args)) }}
		}
		root, stack := &cobra.Command{Use: "pulumi"}, &cobra.Command{Use: "stack"}
		for _, flag := range []string{"force", "preview-only", "create"} {
			root.PersistentFlags().Bool(flag, false, "")
		}
		stack.AddCommand(leaf("import"), leaf("remove"), leaf("select"))
		root.AddCommand(leaf("refresh"), leaf("preview"), leaf("do"), stack)
		root.SetArgs(strings.Fields(line))
		require.NoError(t, root.Execute())
		assert.Equal(t, &want, got, line)
	}
}

// node is a command in the CLI's own description of itself.
type node struct {
	Type       string
	Executable bool
	Commands   map[string]node
}

func (n node) runnable(path string) (names []string) {
	if path != "" && (n.Type == "command" || n.Executable) {
		names = append(names, path)
	}
	for name, child := range n.Commands {
		names = append(names, child.runnable(strings.TrimSpace(path+" "+name))...)
	}
	return names
}

func TestEveryCommandOfTheBuiltCLIIsClassified(t *testing.T) {
	cli, err := testbed.Ours()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), cli.Path, "generate-cli-spec")
	cmd.Env = testbed.Environ(t.TempDir(), "PULUMI_EXPERIMENTAL=true", "PULUMI_DEBUG_COMMANDS=true")
	spec, err := cmd.Output()
	require.NoError(t, err)
	var root node
	require.NoError(t, json.Unmarshal(spec, &root))
	real := root.runnable("")

	text, err := os.ReadFile("testdata/unrelated.txt")
	require.NoError(t, err)
	var classified []string
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			classified = append(classified, strings.TrimSpace(line))
		}
	}
	for _, row := range table {
		classified = append(classified, row.commands...)
	}
	for _, name := range real {
		if !slices.Contains(classified, name) {
			t.Errorf("`pulumi %s` is new: add it to the table in command.go, or to testdata/unrelated.txt", name)
		}
	}
	for i, name := range classified {
		if !slices.Contains(real, name) || slices.Contains(classified[:i], name) {
			t.Errorf("`pulumi %s` is classified twice, or is no longer a command", name)
		}
	}
}
