//go:build !linux

package layout

// isMountRoot has nothing to add where every mount has a device of its own.
func isMountRoot(string) bool { return false }
