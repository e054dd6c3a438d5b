// Package simulation tests the commit protocol under crashes, faults and races. It has only tests.
//
// Actors (actors_test.go) run the real journal code on one in-memory store, and none of them takes the lock.
// Each of their requests waits until the world (world_test.go) picks it and its fault. After each step the oracle
// (oracle_test.go) recovers a copy of the store, and compares it with what has been acknowledged.
//
// Time and randomness are simulated, so a seed repeats its schedule exactly. A failure prints its steps, and:
//
//	go test ./cli/internal/tests/simulation -run RandomSchedules -seed 1234 -schedules 1
//
// A second simulation (lives_test.go) runs whole commands, with their locks: rename, copy, restore, removal, prune and
// rescue, beside `stack init` and upstream's edits. Its oracle is lives_oracle_test.go. Requests that one job sends side
// by side may swap their delays, so a seed repeats a schedule only nearly, and a failure prints every write.
package simulation
