// Package upstreamfaults holds only tests. Each shows a fault of upstream's that we work around, with none of our code,
// and so fails once upstream has fixed it. docs/dev/upstream-faults.md lists them, with those that need another package's harness.
package upstreamfaults
