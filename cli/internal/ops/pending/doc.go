// Package pending settles what an interrupted run left pending when no program runs: for the `state pending` commands
// and for a destroy. Package resume does so inside an update.
//
// [List] and [Clear] need only the state. A [Session] has its key too, and searches through the providers that the
// state records. [Session.Resolve] and [Session.Adopt] return findings, and [Apply] edits a snapshot by them. The
// caller locks and writes.
package pending
