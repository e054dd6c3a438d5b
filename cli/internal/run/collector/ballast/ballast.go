// Package ballast keeps the garbage collector from running while the CLI's libraries initialise, which it would do
// nine times. It must import nothing: only then does Go initialise it ahead of them.
package ballast

// weight is never touched, so it counts towards the heap and takes no memory.
var weight = make([]byte, 48<<20) //nolint:unused // Its size is its use.

// Drop frees the ballast.
func Drop() { weight = nil }
