// Package journal is the commit protocol: how a run's changes reach a stack's checkpoint through a log.
//
// The checkpoint object is the only commit point, and every write to it is conditional.
//
//  1. Open (session.go). Under the stack's lock, read the checkpoint and keep its version. Recover it if it is
//     guarded, and deal with logs that no guard names (orphans.go).
//  2. Begin (epoch.go). Write the log's manifest and the .bak. At the first record that must be durable,
//     replace the clean checkpoint with a guard that names the log.
//  3. Append. Records reach the log by group commit, and only after the guard is durable.
//  4. Commit. Replace the guard with the new clean checkpoint, which names the epoch as consumed. The winner
//     deletes the log.
//  5. Recover (recover.go). Fence the log, replay it onto the guard's body, commit, and delete all but the fence.
//  6. Discard (discard.go). Fence the log, archive it with the guard, and commit the guard's body.
//
// Package head reads and replaces the checkpoint, and package versions keeps and records each clean state.
//
// The lock only spares people from wasted runs. Safety rests on the conditions and the fence, and holds when
// any number of processes believe that they have the lock.
package journal
