package statecmd

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

func TestEachExitCodeHasOneMeaningAndOneRowInTheManual(t *testing.T) {
	codes := slices.Concat([]int{advice.ExitPending, sharedExitCode, advice.ExitOlderCommit, staleExitCode},
		slices.Collect(maps.Values(exitCodes)), slices.Collect(maps.Values(verdictCodes)))
	codes = slices.DeleteFunc(codes, func(code int) bool { return code == 0 })
	page, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	var listed []int
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+) \|`).FindAllSubmatch(page, -1) {
		code, _ := strconv.Atoi(string(row[1]))
		listed = append(listed, code)
	}
	assert.ElementsMatch(t, codes, slices.Compact(slices.Sorted(slices.Values(listed))))
}
