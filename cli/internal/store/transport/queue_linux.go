package transport

import "golang.org/x/sys/unix"

// unacknowledged returns the bytes in a socket's send buffer, or zero if the kernel does not say.
func unacknowledged(fd int) int {
	bytes, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	if err != nil {
		return 0
	}
	return int(bytes)
}
