//go:build !linux && !darwin

package filestore

// isLocal treats every file system as a share, which is safe everywhere.
func (osDisk) isLocal(string) bool { return false }
