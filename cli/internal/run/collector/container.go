package collector

import (
	"io/fs"
	"strconv"
	"strings"
)

// roomyLimit is the least memory that a container must have for the pacing. Providers and the program share it.
const roomyLimit = 2 << 30

// isInSmallContainer reads the limit where a container sees its own, under either version of cgroups.
func isInSmallContainer(cgroups fs.FS) bool {
	for _, file := range []string{"memory.max", "memory/memory.limit_in_bytes"} {
		text, _ := fs.ReadFile(cgroups, file) // A missing file is no limit, as "max" is.
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil && limit < roomyLimit {
			return true
		}
	}
	return false
}
