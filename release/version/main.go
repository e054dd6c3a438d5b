// Command version prints the Python package's version, from the upstream.lock in the current folder.
// It is apart from the release tool so that asking for the package's metadata compiles almost nothing.
package main

import (
	"fmt"
	"os"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
)

func main() {
	l, err := lock.Read(lock.FileName)
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	fmt.Println(l.PythonVersion())
}
