// Package bridge is a run's life: when to lock, recover, journal, commit and rescue. Package seam connects it to
// upstream's DIY backend.
//
// A stack has a type for each state, and only the step before gives the next:
//
//	Stack  --Lock-->  Locked  --Begin-->  Run  --close its manager (commit), Finish-->  Locked  --Unlock-->  Stack
//
// A [Stack] (stack.go) reads, and never locks or recovers to do so. [Stack.Lock] (locked.go) recovers, and gives the
// only type that writes. A [Run] (run.go, journaled.go) is one pass of the engine. Beneath a [Locked] is a tenure
// (tenure.go): the lease, with the handling of signals and the longer wait for a failing store that go with it.
package bridge
