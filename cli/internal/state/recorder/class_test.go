package recorder

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
)

// declaredKinds reads the constants of type JournalEntryKind from a package's source, since Go cannot list them.
func declaredKinds(t *testing.T, path string) map[string]int64 {
	list := exec.CommandContext(t.Context(), "go", "list", "-find", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, path)
	names, err := list.Output()
	require.NoError(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for name := range strings.Lines(string(names)) {
		file, err := parser.ParseFile(positions, strings.TrimSpace(name), nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		files = append(files, file)
	}
	// The imports are not loaded, which gives many errors and does not matter to the constants.
	checker := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := checker.Check(path, positions, files, nil)
	kinds := map[string]int64{}
	for _, name := range checked.Scope().Names() {
		if c, ok := checked.Scope().Lookup(name).(*types.Const); ok && c.Type().String() == path+".JournalEntryKind" {
			kinds[name], _ = constant.Int64Val(c.Val())
		}
	}
	return kinds
}

func TestEveryKindOfEntryIsClassified(t *testing.T) {
	for _, path := range []string{"github.com/pulumi/pulumi/pkg/v3/engine", "github.com/pulumi/pulumi/sdk/v3/go/common/apitype"} {
		kinds := declaredKinds(t, path)
		for name, kind := range kinds {
			assert.Contains(t, classes, engine.JournalEntryKind(kind), "give %s a class in class.go", name)
			assert.True(t, replay.Knows(apitype.JournalEntryKind(kind)), "teach package replay what %s does, and add it to kinds", name)
		}
		assert.Len(t, kinds, len(classes), "the kinds in %s", path)
	}
}
