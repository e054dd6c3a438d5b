package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

var (
	verifyAll = reading{"verify", []string{"state", "verify", "--all"}, true}
	copyAgain = reading{"copy-again", []string{"state", "copy", "--all", "--yes"}, true}
	following = reading{"log-urn", []string{"state", "log", "--urn", "r0", "--limit", "0", "--json"}, true}
)

// upkeepCases read all that is stored. They have no link, since they are about memory and requests.
func upkeepCases() []benchCase {
	of := func(suite string, r reading, f fleet, targets ...target) benchCase {
		c := readingCase(r, f, targets...)
		c.suite, c.hasLink = suite, false
		return c
	}
	large := fleet{stacks: 1, resources: 5400, versions: 8}
	return []benchCase{
		of(upkeepSuite, verifyAll, fleet{stacks: 4, resources: 540, versions: 30}, atMost(memory, 400e6)),
		of(upkeepSuite, verifyAll, large, atMost(memory, 1e9)),
		of(upkeepSuite, verifyAll, large.gzipped(), atMost(memory, 1e9)),
		of(upkeepSuite, following, fleet{stacks: 1, resources: 540, versions: 300}, atMost(memory, 400e6)),
		of(upkeepSuite, copyAgain, fleet{stacks: 500, resources: 5}, atMost(requests, 2000)),
		of(tenfoldSuite, verifyAll, fleet{stacks: 40, resources: 540, versions: 30}, atMost(memory, 400e6)),
		of(tenfoldSuite, following, fleet{stacks: 1, resources: 54, versions: 3000}, atMost(memory, 400e6)),
		of(tenfoldSuite, copyAgain, fleet{stacks: 5000, resources: 5}, atMost(requests, 20000)),
	}
}

// The edits, by the last word of their commands.
const protecting, deleting, importing, renaming = "protect", "delete", "import", "rename"

func editCases() (cases []benchCase) {
	for _, edit := range []string{protecting, deleting, importing, renaming} {
		c := newCase(editsSuite, edit+"-5000", editing, 0, 5000, []target{timeWithin(0.8, upstreamRole)})
		c.reading.name, c.roles = edit, []string{upstreamRole, oursRole}
		cases = append(cases, c)
	}
	return cases
}

// prepareEdit has the contender write the state once, so that the edit starts from its own. It returns the arguments.
func prepareEdit(ctx context.Context, c benchCase, s *site, cli testbed.CLI) ([]string, error) {
	urn := func(name string) string {
		return fmt.Sprintf("urn:pulumi:%s::%s::%s::%s", s.Name, s.Project, testbed.ResourceType, name)
	}
	if _, err := s.Run(ctx, cli, "state", "protect", "--yes", urn("r1")); err != nil {
		return nil, err
	}
	switch c.reading.name {
	case importing:
		file := filepath.Join(s.Dir, "export.json")
		_, err := s.Run(ctx, cli, "stack", "export", "--file", file)
		return []string{"stack", importing, "--file", file}, err
	case renaming:
		return []string{"stack", renaming, s.Name + "-renamed"}, nil
	default:
		return []string{"state", c.reading.name, "--yes", urn("r0")}, nil
	}
}
