// Package e2e tests the built CLI, as its users run it. `make test-e2e` builds what the tests need and runs them.
package e2e
