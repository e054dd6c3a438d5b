package testbed

// FixedUpstream is the message of every test that expects a fault of upstream's.
const FixedUpstream = "upstream seems to have fixed this: find the test in docs/dev/upstream-faults.md, and remove the workaround"
