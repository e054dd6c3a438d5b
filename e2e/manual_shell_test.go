package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// shell is a bash that a reader of the docs has opened in a clone, after `make examples`.
type shell struct {
	t        *testing.T
	clone    string
	process  *testbed.Process
	keyboard *os.File
}

func newShell(t *testing.T) *shell {
	sh := &shell{t: t, clone: t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(sh.clone, "build"), 0o700))
	for _, folder := range []string{"bin", "examples", "build/examples"} {
		built, err := testbed.Built(folder, "examples")
		require.NoError(t, err)
		require.NoError(t, os.Symlink(built, filepath.Join(sh.clone, folder)))
	}
	input, keyboard, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	cmd := exec.Command("bash")
	cmd.Dir, cmd.Stdin, cmd.Env = sh.clone, input, testbed.Environ(t.TempDir(), "TZ=UTC",
		"GIT_AUTHOR_NAME=ci", "GIT_AUTHOR_EMAIL=ci@example.com", "GIT_COMMITTER_NAME=ci", "GIT_COMMITTER_EMAIL=ci@example.com")
	cmd.Env = append(cmd.Env, lateCollection...)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	sh.process, err = testbed.Start(ctx, cmd)
	sh.keyboard = keyboard
	t.Cleanup(func() {
		cancel()
		if sh.process != nil {
			sh.process.Wait()
		}
		keyboard.Close()
	})
	require.NoError(t, err)
	_, err = keyboard.WriteString("exec 2>&1\n")
	require.NoError(t, err)
	return sh
}

// printed is all the output so far.
func (sh *shell) printed() string { return sh.process.Output() }

var endOfCommand = regexp.MustCompile(`\n<ended with (\d+)>\n$`)

func (sh *shell) run(command string) (output string, exitCode int) {
	sh.t.Helper()
	start := len(sh.printed())
	// The command must not read the rest of the script as its input.
	_, err := fmt.Fprintf(sh.keyboard, "{ %s\n} </dev/null; printf '\\n<ended with %%d>\\n' $?\n", command)
	require.NoError(sh.t, err)
	for {
		output = sh.printed()[start:]
		if end := endOfCommand.FindStringSubmatch(output); end != nil {
			exitCode, err = strconv.Atoi(end[1])
			require.NoError(sh.t, err)
			return output[:len(output)-len(end[0])], exitCode
		}
		select {
		case <-sh.process.Done():
			require.FailNow(sh.t, "the shell has ended", "$ %s\n%s", command, output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// prepare runs commands that the docs do not show.
func (sh *shell) prepare(commands string) {
	sh.t.Helper()
	output, exitCode := sh.run(commands)
	require.Zero(sh.t, exitCode, "$ %s\n%s", commands, output)
}
