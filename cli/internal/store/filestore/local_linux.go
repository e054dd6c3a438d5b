package filestore

import "golang.org/x/sys/unix"

const zfsMagic = 0x2fc12fc1

// isLocal knows the common local file systems. Any other is treated as a share, which is safe everywhere.
func (osDisk) isLocal(folder string) bool {
	var info unix.Statfs_t
	if unix.Statfs(folder, &info) != nil {
		return false
	}
	switch uint32(info.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}
