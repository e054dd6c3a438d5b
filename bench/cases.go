package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The suites. The quick one is a part of the main one.
const (
	quickSuite    = "quick"
	mainSuite     = "main"
	gridSuite     = "grid"
	rapidSuite    = "grid-rapid"
	storesSuite   = "stores"
	scaleSuite    = "scale"
	recoverySuite = "recovery"
	readingSuite  = "reading"
	largeSuite    = "large"
	editsSuite    = "edits"
	upkeepSuite   = "upkeep"
	tenfoldSuite  = "upkeep-tenfold"
	allSuites     = "all"
	// ownSuite holds the results for a backend that the user names.
	ownSuite = "own-backend"
)

func suiteNames() []string {
	return []string{
		quickSuite, mainSuite, readingSuite, largeSuite, editsSuite, upkeepSuite, tenfoldSuite,
		gridSuite, rapidSuite, storesSuite, scaleSuite, recoverySuite, allSuites,
	}
}

type action int

const (
	creating action = iota
	changing
	refreshing
	recovering
	resolving
	resuming
	previewing
	previewingAndChanging
	looking
	editing
)

// benchCase is one workload on one store.
type benchCase struct {
	suite, name string
	action      action
	// resources is the size of the stack, and changed is how many of them the measured command touches.
	resources, changed int
	payload            int
	isChain            bool
	runsProgram        bool
	parallel           int
	store              servers.Kind
	latency            time.Duration
	hasLink            bool
	// diffLatency is how long the provider takes over each Diff, and env is for all contenders.
	diffLatency time.Duration
	env         []string
	reading     reading
	fleet       fleet
	roles       []string
	isQuick     bool
	targets     []target
}

func newCase(suite, name string, action action, changed, resources int, targets []target) benchCase {
	return benchCase{
		suite: suite, name: name, action: action, resources: resources, changed: changed, targets: targets,
		payload: 2048, parallel: 16, store: servers.S3, latency: 30 * time.Millisecond, roles: allRoles,
	}
}

func createCase(suite string, resources int, targets ...target) benchCase {
	return newCase(suite, fmt.Sprintf("create-%d", resources), creating, resources, resources, targets)
}

func changeCase(suite string, changed, resources int, targets ...target) benchCase {
	return newCase(suite, fmt.Sprintf("change-%d-of-%d", changed, resources), changing, changed, resources, targets)
}

func refreshCase(suite string, resources int, targets ...target) benchCase {
	return newCase(suite, fmt.Sprintf("refresh-%d", resources), refreshing, 0, resources, targets)
}

func recoverCase(resources int, targets ...target) benchCase {
	c := newCase(recoverySuite, fmt.Sprintf("recover-%d", resources), recovering, 0, resources, targets)
	c.roles = []string{oursRole}
	return c
}

// providerLatency is how long each provider call takes while pending creates are resolved.
const providerLatency = 100 * time.Millisecond

// resolveCase has a pending create for each resource. The provider never made one in ten, so the usual wait applies.
func resolveCase(pending int, targets ...target) benchCase {
	c := newCase(recoverySuite, fmt.Sprintf("resolve-%d", pending), resolving, 0, pending, targets)
	c.roles = []string{oursRole}
	return c
}

// resumeCase is resolveCase for an `up`, which also makes the one in ten.
func resumeCase(pending int, targets ...target) benchCase {
	c := resolveCase(pending, targets...)
	c.name, c.action = fmt.Sprintf("resume-%d", pending), resuming
	return c
}

func (c benchCase) hasPendingCreates() bool { return c.action == resolving || c.action == resuming }

// landed is how many of the pending creates made their resource.
func (c benchCase) landed() int { return c.resources - c.resources/10 }

// made is how many resources exist at the end.
func (c benchCase) made() int {
	if c.action == resolving {
		return c.landed()
	}
	if c.reading.name == deleting {
		return c.resources - 1
	}
	return c.resources
}

func (c benchCase) previews() bool {
	return c.action == previewing || c.action == previewingAndChanging
}

func (c benchCase) quick() benchCase {
	c.isQuick = true
	return c
}

func (c benchCase) chained() benchCase {
	c.name, c.isChain = fmt.Sprintf("create-chain-of-%d", c.resources), true
	return c
}

// withProgram is a refresh that runs the program, on resources of 120 KB. Upstream would upload gigabytes.
func (c benchCase) withProgram() benchCase {
	c.name, c.runsProgram, c.payload = fmt.Sprintf("refresh-program-%d", c.resources), true, 60<<10
	c.roles = []string{skippingRole, oursRole}
	return c
}

// large leaves out upstream, which would take hours.
func (c benchCase) large() benchCase {
	c.parallel, c.roles = 64, []string{skippingRole, oursRole}
	return c
}

func (c benchCase) on(store servers.Kind, latency time.Duration) benchCase {
	c.store, c.latency = store, latency
	if c.suite == storesSuite {
		c.name = fmt.Sprintf("%s-%dms-%s", store, latency.Milliseconds(), c.name)
	}
	return c
}

var (
	gridSizes   = []int{24, 91, 152}
	gridChanges = []int{1, 5, 10, 15, 25, 50}
)

func allCases() []benchCase {
	cases := []benchCase{
		changeCase(mainSuite, 1, 24, timeWithin(0.9, skippingRole)).quick(),
		changeCase(mainSuite, 50, 152, timeWithin(1, skippingRole), fasterThanUpstream(8)).quick(),
		refreshCase(mainSuite, 152, timeWithin(0.9, skippingRole)).quick(),
		refreshCase(mainSuite, 130, timeWithin(1.25, skippingRole)).withProgram(),
		createCase(mainSuite, 600, timeWithinFloor(1), atMost(requests, 400), atMost(uploaded, 12e6), fasterThanUpstream(30)),
		createCase(mainSuite, 100, timeWithinFloor(1.1)).chained(),
		createCase(mainSuite, 3222, timeWithinFloor(1)).large(),
		changeCase(mainSuite, 1, 5000, timeWithin(1, upstreamRole), uploadWithin(2.1)),
	}
	cases = slices.Concat(cases, readingCases(), largeCases(), editCases(), upkeepCases())
	const latency = 30 * time.Millisecond
	for _, grid := range []struct {
		suite string
		store servers.Kind
	}{{gridSuite, servers.S3}, {rapidSuite, servers.Rapid}} {
		for _, size := range gridSizes {
			for _, changed := range gridChanges {
				if changed <= size {
					cases = append(cases, changeCase(grid.suite, changed, size, timeWithin(1, upstreamRole)).on(grid.store, latency))
				}
			}
		}
	}
	typical := changeCase(storesSuite, 50, 152)
	small := createCase(scaleSuite, 2000).large()
	cases = append(cases,
		typical.on(servers.Files, 0),
		typical.on(servers.GCS, latency),
		typical.on(servers.Azure, latency),
		typical.on(servers.Postgres, latency),
		typical.on(servers.S3, 100*time.Millisecond),
		small,
		createCase(scaleSuite, 20000, growsWithin(seconds, 12, small), growsWithin(memory, 12, small)).large(),
		recoverCase(10000, atMost(seconds, 5)),
		resolveCase(200, atMost(seconds, 10)),
		resumeCase(200, atMost(seconds, 10)),
	)
	for i, c := range cases {
		// Where upstream's own way would take hours, its other way stands in.
		if yardstick := c.roles[0]; yardstick != oursRole {
			cases[i].targets = append(slices.Clip(c.targets), within(memory, 1.1, yardstick))
		}
	}
	return cases
}

func selectCases(suites []string, pattern string) ([]benchCase, error) {
	for _, suite := range suites {
		if !slices.Contains(suiteNames(), suite) {
			return nil, fmt.Errorf("--suite %q is none of %s", suite, strings.Join(suiteNames(), ", "))
		}
	}
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("--case: %w", err)
	}
	cases := slices.DeleteFunc(allCases(), func(c benchCase) bool {
		isInSuite := slices.Contains(suites, allSuites) || slices.Contains(suites, c.suite) ||
			c.isQuick && slices.Contains(suites, quickSuite)
		return !isInSuite || !matcher.MatchString(c.id())
	})
	if len(cases) == 0 {
		return nil, errors.New("no case matches; see `--suite all --list`")
	}
	return cases, nil
}

// onOwnBackend moves cases to the user's backend. Their targets, which assume a known latency, stay behind.
func onOwnBackend(cases []benchCase) ([]benchCase, error) {
	var moved []benchCase
	for _, c := range cases {
		if c.suite == recoverySuite || c.suite == storesSuite || c.suite == rapidSuite || c.hasLink || c.action == looking {
			return nil, fmt.Errorf("%s needs a test server; with --backend, choose from the suites %s, %s, %s and %s",
				c.id(), quickSuite, mainSuite, gridSuite, scaleSuite)
		}
		c.suite, c.store, c.latency, c.targets = ownSuite, "", 0, nil
		if !slices.ContainsFunc(moved, func(other benchCase) bool { return other.name == c.name }) {
			moved = append(moved, c)
		}
	}
	return moved, nil
}

func (c benchCase) id() string { return c.suite + "/" + c.name }

// floor is what safety must cost: two round trips, for intent and result, in each wave of parallel steps.
func (c benchCase) floor() time.Duration {
	waves := (c.changed + c.parallel - 1) / c.parallel
	if c.isChain {
		waves = c.changed
	}
	return time.Duration(2*waves) * c.latency
}

// program gives each resource its payload and one secret. The first `changed` of them are at a second revision.
func (c benchCase) program(changed int) testbed.Program {
	resources := testbed.Resources(c.resources, nil)
	for i, resource := range resources {
		if c.hasPendingCreates() {
			resources[i].Kind = testbed.Generated
		}
		resource.Inputs["payload"] = testbed.Payload(c.payload, uint64(i))
		resource.Inputs["password"] = testbed.Secret(fmt.Sprintf("password-%d", i))
		resource.Inputs["revision"] = 1
		if i < changed {
			resource.Inputs["revision"] = 2
		}
	}
	if c.isChain {
		resources = testbed.Chain(resources)
	}
	return testbed.Program{Resources: resources}
}
