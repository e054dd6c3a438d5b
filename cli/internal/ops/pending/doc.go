// Package pending settles the operations that an interrupted run left pending. Above all it finds what a pending
// create made, so that the next run neither makes it again nor takes over someone else's.
//
// [List] and [Clear] need only the state. A [Session] has its key too, and asks providers, with Read, Check, List and
// GetSchema and no other call. [Session.Resolve] and [Session.Adopt] return findings, and [Session.Apply] makes a
// state of them. The caller locks and writes.
//
// Read in this order: candidates.go and pattern.go guess ids; search.go looks; compare.go and naming.go weigh what it
// found; verdict.go concludes; apply.go edits the state.
package pending
