"""Stand-in releases, loopback servers and installations, shared by the tests and the benchmark."""
