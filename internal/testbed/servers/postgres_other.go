//go:build !linux

package servers

import "syscall"

// postgresProcessAttributes has nothing to set: outside Linux, run the tests as an ordinary user.
func postgresProcessAttributes() *syscall.SysProcAttr { return nil }
