// Package settings reads the fork's environment variables.
package settings

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	registry "github.com/pulumi/pulumi/sdk/v3/go/common/util/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
)

// The variables.
const (
	JournalingVar   = "PULUMI_DIY_BACKEND_JOURNALING"
	LockTimeoutVar  = "PULUMI_DIY_BACKEND_LOCK_TIMEOUT"
	LockLeaseVar    = "PULUMI_DIY_BACKEND_LOCK_LEASE"
	StoreTimeoutVar = "PULUMI_DIY_BACKEND_STORE_TIMEOUT"
	RescueDirVar    = "PULUMI_DIY_BACKEND_RESCUE_DIR"
	DirectPathVar   = "PULUMI_GCS_DIRECT_PATH"

	PendingCreatesVar = "PULUMI_DIY_BACKEND_PENDING_CREATES"
	PendingWaitVar    = "PULUMI_DIY_BACKEND_PENDING_WAIT"

	OlderCommitsVar    = "PULUMI_DIY_BACKEND_OLDER_COMMITS"
	EmptyReferencesVar = "PULUMI_DIY_BACKEND_ALLOW_EMPTY_REFERENCES"
	HoldPassVar        = "PULUMI_DIY_BACKEND_HOLD_PASS"

	// launcherVar is set by the Python launcher when JournalingVar is empty, and so hides the launcher's default.
	launcherVar = "PULUMI_JOURNALING_LAUNCHED"
)

// Upstream's registry is what `pulumi about env` lists. All are strings there, since its switches take fewer spellings.
func init() {
	for name, description := range map[string]string{
		JournalingVar:   "If true, updates on a DIY backend are journaled. The Python launcher makes that the default.",
		LockTimeoutVar:  "How long to wait in line for a DIY stack's lock, such as 10m. By default a held lock fails the command.",
		LockLeaseVar:    "How long this run's lock must go unrenewed before a waiter may take it. The default is 1m.",
		StoreTimeoutVar: "How long a command that holds a DIY stack's lock waits for a failing store. The default is 10m.",
		RescueDirVar:    "The folder in which a run keeps results that the store has not taken. The default is rescue in PULUMI_HOME.",
		DirectPathVar:   "If \"required\", a GCS Rapid bucket is refused without direct connectivity.",
		PendingCreatesVar: "What up and destroy first do about a DIY stack's pending creates: continue, resolve, adopt or stop. " +
			"The default is resolve.",
		OlderCommitsVar:    "Whether up deploys a commit that is older than the deployed one: refuse-if-queued, the default, refuse or allow.",
		EmptyReferencesVar: "The stacks, separated by commas, whose outputs an update may read as empty although it has read values before.",
		PendingWaitVar:     "How long a cloud is given to show what a pending create made, before that is taken to be absent. The default is 5s.",
	} {
		registry.String(name, description, registry.NoPrefix)
	}
}

const (
	defaultLease        = time.Minute
	defaultStoreTimeout = 10 * time.Minute
	defaultPendingWait  = 5 * time.Second
)

// Settings are the values in force.
type Settings struct {
	// OffBecause is empty if journaling is on.
	OffBecause string
	// OffWarning is set if journaling is off although nobody seems to want that.
	OffWarning   string
	LockTimeout  time.Duration
	LockLease    time.Duration
	StoreTimeout time.Duration
	RescueDir    string
	// PendingCreates is empty unless it was set: see OnPendingCreates.
	PendingCreates Policy
	PendingWait    time.Duration
	OlderCommits   OlderCommits
	// EmptyReferences are stacks' names, as they were typed.
	EmptyReferences []string
	// HoldPass is not in upstream's registry, whose values go into a state that fails the integrity check.
	HoldPass string
}

// Journaling reports whether new runs are journaled.
func (s Settings) Journaling() bool { return s.OffBecause == "" }

// Load reads the process's environment.
func Load() (Settings, error) {
	s := Settings{RescueDir: lookUp(RescueDirVar), HoldPass: lookUp(HoldPassVar)}
	s.EmptyReferences = strings.Fields(strings.ReplaceAll(lookUp(EmptyReferencesVar), ",", " "))
	on, onErr := read(JournalingVar, false, parseSwitch)
	switch {
	case !on:
		s.OffBecause = JournalingVar + " is not true"
	case env.DisableJournaling.Value():
		s.OffBecause = env.DisableJournaling.Var().Name() + " is set"
	}
	// An undefined variable in CI is an empty one, which overrides the launcher.
	if lookUp(JournalingVar) == "" && os.Getenv(launcherVar) != "" {
		s.OffWarning = JournalingVar + " is set and empty, which turns journaling off. Unset it, or set it to true or false."
	}
	var timeoutErr, leaseErr, storeErr error
	s.StoreTimeout, storeErr = read(StoreTimeoutVar, defaultStoreTimeout, ParseDuration)
	s.LockTimeout, timeoutErr = read(LockTimeoutVar, 0, ParseDuration)
	s.LockLease, leaseErr = read(LockLeaseVar, defaultLease, parseLease)
	var policyErr, waitErr, commitsErr error
	s.OlderCommits, commitsErr = read(OlderCommitsVar, RefuseIfQueued, parseOlderCommits)
	s.PendingCreates, policyErr = read(PendingCreatesVar, "", parsePolicy)
	s.PendingWait, waitErr = read(PendingWaitVar, defaultPendingWait, ParseDuration)
	return s, errors.Join(onErr, timeoutErr, leaseErr, storeErr, policyErr, waitErr, commitsErr)
}

// lookUp drops the quotes and spaces that env files keep around a value.
func lookUp(name string) string { return strings.Trim(os.Getenv(name), " \t\r\n\"'") }

func read[T any](name string, unset T, parse func(string) (T, error)) (T, error) {
	text := lookUp(name)
	if text == "" {
		return unset, nil
	}
	value, err := parse(text)
	if err != nil {
		return unset, fmt.Errorf("%s is %q: %w", name, text, err)
	}
	return value, nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	}
	return false, errors.New("use true or false")
}

func parseLease(text string) (time.Duration, error) {
	length, err := ParseDuration(text)
	if err == nil && (length < lease.MinLength || length > lease.MaxLength) {
		err = errors.New("use a duration from 1s to 24h")
	}
	return length, err
}

var durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]+)\s*`)

var units = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
	"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour, "weeks": 7 * 24 * time.Hour,
}

// ParseDuration reads 90s, 1h30m, "10 min" or 30d. A number with no unit is refused, except 0.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	total := 0.0
	for first := true; first || rest != ""; first = false {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || units[part[2]] == 0 {
			return 0, errors.New("use a number and a unit, such as 90s, 10m, 2h or 30d")
		}
		number, _ := strconv.ParseFloat(part[1], 64) // Only overflow can fail, and that gives infinity.
		total += number * float64(units[part[2]])
		rest = rest[len(part[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, errors.New("use a duration under 290 years")
	}
	return time.Duration(total), nil
}
