// Package search finds what a pending create made, and says how sure that is. It changes nothing: a provider is asked
// only to read, check, diff, list and look up.
//
// Read in this order: search.go looks, with ids from candidates.go, lookup.go and list.go; ownership.go and compare.go
// weigh what it found, and witness.go what it did not; verdict.go concludes; finish.go says what a found resource still
// needs. What is particular to some types is in families.go, and how providers choose their account in account.go.
package search
