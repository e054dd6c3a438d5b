package filestore

import "golang.org/x/sys/unix"

// isLocal knows the common local file systems. Any other is treated as a share, which is safe everywhere.
func (osDisk) isLocal(folder string) bool {
	var info unix.Statfs_t
	if unix.Statfs(folder, &info) != nil {
		return false
	}
	kind := unix.ByteSliceToString(info.Fstypename[:])
	return kind == "apfs" || kind == "hfs"
}
