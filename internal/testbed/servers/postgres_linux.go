package servers

import (
	"os"
	"syscall"
)

// postgresProcessAttributes drops root, and stops the server if the tests are killed.
func postgresProcessAttributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: postgresNobody, Gid: postgresNobody}
	}
	return attributes
}
