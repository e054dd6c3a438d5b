// Package testbed drives the built CLI for the end-to-end tests, the benchmark and the demo.
//
// A [Stack] is a project folder, a home folder and a stack name on some backend. It starts a [CLI] as a
// [Process], against a [Provider] and a [Program] that both live in the calling process. They outlive a killed
// CLI, so they are witnesses to what it did: the provider knows what exists, and the program knows what it was told.
package testbed
