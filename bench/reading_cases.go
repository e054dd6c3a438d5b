package main

import "fmt"

// fleet is a backend that a case only reads: stacks of one size, each with a short history.
type fleet struct {
	stacks, resources int
	// versions is zero for the usual number.
	versions int
	// backends is how many the stacks are spread over by the project's rules, or zero for one with no rules.
	backends  int
	isGzipped bool
	// isUpstreams leaves the checkpoints as upstream's CLI wrote them. Otherwise ours has written them last.
	isUpstreams bool
}

func (f fleet) gzipped() fleet {
	f.isGzipped = true
	return f
}

func (f fleet) upstreams() fleet {
	f.isUpstreams = true
	return f
}

// reading is a command that changes nothing.
type reading struct {
	name string
	args []string
	// isOurs marks a command that upstream lacks.
	isOurs bool
}

var (
	listing   = reading{name: "ls", args: []string{"stack", "ls", "--json"}}
	statusAll = reading{"status", []string{"state", "journal", "status", "--all", "--json"}, true}
	pruneAll  = reading{"prune", []string{"state", "prune", "--all", "--keep", "2", "--dry-run", "--json"}, true}
	output    = reading{name: "output", args: []string{"stack", "output", "--json"}}
	referring = reading{name: "refer", args: []string{"preview"}}
	export    = reading{name: "export", args: []string{"stack", "export"}}
)

func readingCase(r reading, f fleet, targets ...target) benchCase {
	name := fmt.Sprintf("%s-%dx%d", r.name, f.stacks, f.resources)
	if f.versions > 0 {
		name += fmt.Sprintf("-%d-versions", f.versions)
	}
	if f.backends > 0 {
		name += fmt.Sprintf("-in-%d-backends", f.backends)
	}
	if f.isGzipped {
		name += "-gzip"
	}
	if f.isUpstreams {
		name += "-by-upstream"
	}
	c := newCase(readingSuite, name, looking, 0, f.resources, targets).linked()
	if c.reading, c.fleet = r, f; r.isOurs || f.backends > 0 {
		c.roles = []string{oursRole}
	}
	return c
}

// linked adds the link, and leaves out skipping, which these cases are not about.
func (c benchCase) linked() benchCase {
	c.hasLink, c.roles = true, []string{upstreamRole, oursRole}
	return c
}

func readingCases() (cases []benchCase) {
	listings := func(f fleet, list, others float64) {
		ls := readingCase(listing, f, timeWithin(list, upstreamRole))
		cases = append(cases, ls,
			readingCase(statusAll, f, timeWithinUpstreams(others, ls)), readingCase(pruneAll, f, timeWithinUpstreams(others, ls)))
	}
	many, small, large := fleet{stacks: 40, resources: 300}, fleet{stacks: 500, resources: 5}, fleet{stacks: 5, resources: 5000}
	listings(many, 0.2, 0.25)
	listings(many.gzipped(), 0.2, 0.25)
	cases = append(cases, readingCase(listing, many.upstreams(), timeWithin(1, upstreamRole)))
	listings(small, 0.3, 0.3)
	together := readingCase(listing, fleet{stacks: 30, resources: 5})
	cases = append(cases, readingCase(listing, fleet{stacks: 1, resources: 5}), together,
		readingCase(listing, fleet{stacks: 30, resources: 5, backends: 3}, growsWithin(seconds, 1.5, together)))
	for _, f := range []fleet{large, large.gzipped()} {
		cases = append(cases,
			readingCase(output, f, timeWithin(0.25, upstreamRole)),
			readingCase(referring, f, timeWithin(0.25, upstreamRole)),
			readingCase(export, f, timeWithin(0.7, upstreamRole)))
	}
	return append(cases, readingCase(output, large.upstreams(), timeWithin(1, upstreamRole)))
}

func largeCases() []benchCase {
	of := func(name string, action action, t target) benchCase {
		return newCase(largeSuite, name+"-1-of-5000", action, 1, 5000, []target{t}).linked()
	}
	return []benchCase{
		of("preview", previewing, timeWithin(0.75, upstreamRole)),
		newCase(largeSuite, "preview-100-of-1000", previewing, 100, 1000, []target{timeWithin(0.75, upstreamRole)}).linked(),
		of("preview-and-change", previewingAndChanging, timeWithin(0.5, upstreamRole)),
		of("change", changing, timeWithin(1, upstreamRole)),
		slowDiffs("preview-slow-diff"), slowDiffs("preview-slow-diff-parallel", "PULUMI_PARALLEL_DIFF=true"),
	}
}

func slowDiffs(name string, env ...string) benchCase {
	c := newCase(largeSuite, name, previewing, 1, 200, []target{timeWithin(1, upstreamRole)}).linked()
	c.diffLatency, c.env = providerLatency, env
	return c
}
