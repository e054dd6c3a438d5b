// Package orphans ends a plugin when the CLI dies. A plugin has a process group of its own, so it would otherwise go
// on, and could create a resource after the next run has looked for it. Upstream's plugin package imports this one,
// which therefore imports nothing of upstream's.
package orphans

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// watch reads a line if the plugin ends first, and the end of its input if the CLI does, however that dies. It ends
// the whole group, since a bridged provider's requests come from its child. A parent-death signal would miss that.
const watch = `read -r _ || kill -s KILL -- "-$1"`

// Tie makes a process group end with this process. Call release once its leader has ended.
func Tie(group int) (release func()) {
	watcher := exec.Command("/bin/sh", "-c", watch, "pulumi-plugin-watcher", strconv.Itoa(group))
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A kill of the CLI's group must spare it.
	lifeline, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "warning: if this command is killed, its plugin (pid %d) will outlive it: %v\n", group, err)
		return func() {}
	}
	return func() {
		_, _ = fmt.Fprintln(lifeline) // If the watcher is gone, there is nothing to call off.
		go watcher.Wait()             //nolint:errcheck // It only needs reaping.
	}
}
