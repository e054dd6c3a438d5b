// Package differential holds only tests. They drive upstream's real engine with the recorder and upstream's own
// snapshot manager side by side, and compare what each would leave behind after every call from the engine.
package differential
