// Package resume heals inside a run. Upstream's engine plans as always, and this package stands between it and its
// providers, so the preview, the prompt, plans, targets and protection all bind what it does. It never deletes.
//
//  1. Every create is stored with a note of what makes it the run's own (notes.go).
//  2. When the engine checks a resource whose create is pending, under any alias or provider (identity.go), the create gets
//     the name that it had, and what the search found decides between taking, repeating and stopping (decide.go).
//  3. When the engine then creates it, a resource that was found is finished in its place (create.go).
//  4. The resources of pending updates and deletes are refreshed before the plan (doubts.go).
//  5. Nothing is absent unless the provider finds what the stack had beside it (witnesses.go).
//  6. As the run ends, it looks once more for each create that is still pending (lastlook.go).
//
// A [Pass] is one pass of the engine, and pass.go has its life.
package resume
