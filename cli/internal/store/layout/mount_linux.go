package layout

import "golang.org/x/sys/unix"

// isMountRoot also sees a bind mount, which can have its parent's device.
func isMountRoot(folder string) bool {
	var info unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, folder, 0, 0, &info) == nil && info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
