//go:build !linux && !darwin

package transport

// unacknowledged cannot tell here, so bytes count as sent once the kernel has them.
func unacknowledged(int) int { return 0 }
