package orphans

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const roleVar = "ORPHANS_TEST_ROLE"

// TestMain also plays a CLI. Its plugin has a child, and both hold the test's pipe for as long as they live.
func TestMain(m *testing.M) {
	if os.Getenv(roleVar) == "" {
		os.Exit(m.Run())
	}
	plugin := exec.Command("/bin/sh", "-c", "(read -r line <&3; echo child lived) & read -r line <&3; echo plugin lived")
	plugin.Stdout, plugin.ExtraFiles, plugin.SysProcAttr = os.Stdout, []*os.File{os.Stdin}, &syscall.SysProcAttr{Setpgid: true}
	if err := plugin.Start(); err != nil {
		panic(err)
	}
	if release := Tie(plugin.Process.Pid); os.Getenv(roleVar) == "releases" {
		release()
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
}

func TestAPluginAndItsChildEndWithTheCLIUnlessReleased(t *testing.T) {
	for role, survivors := range map[string]int{"ties": 0, "releases": len("child lived\nplugin lived\n")} {
		cli := exec.Command(os.Args[0])
		cli.Env, cli.SysProcAttr = append(os.Environ(), roleVar+"="+role), &syscall.SysProcAttr{Setpgid: true}
		input, err := cli.StdinPipe()
		require.NoError(t, err)
		output, err := cli.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cli.Start())
		lines := bufio.NewReader(output)
		_, err = lines.ReadString('\n')
		require.NoError(t, err)

		require.NoError(t, syscall.Kill(-cli.Process.Pid, syscall.SIGKILL))
		if survivors > 0 {
			require.NoError(t, input.Close())
		}
		rest, err := io.ReadAll(lines) // It ends only once both are gone.
		require.NoError(t, err)
		require.Len(t, rest, survivors, role)
		require.Error(t, cli.Wait())
	}
}
