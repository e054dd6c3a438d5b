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

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/lease"
)

// The variables.
const (
	JournalingVar  = "PULUMI_DIY_BACKEND_JOURNALING"
	LockTimeoutVar = "PULUMI_DIY_BACKEND_LOCK_TIMEOUT"
	LockLeaseVar   = "PULUMI_DIY_BACKEND_LOCK_LEASE"
	RescueDirVar   = "PULUMI_DIY_BACKEND_RESCUE_DIR"
)

const defaultLease = time.Minute

// Settings are the values in force.
type Settings struct {
	// OffBecause is empty if journaling is on.
	OffBecause  string
	LockTimeout time.Duration
	LockLease   time.Duration
	RescueDir   string
}

// Journaling reports whether new runs are journaled.
func (s Settings) Journaling() bool { return s.OffBecause == "" }

// Load reads the process's environment.
func Load() (Settings, error) {
	s := Settings{RescueDir: lookUp(RescueDirVar)}
	on, onErr := read(JournalingVar, false, parseSwitch)
	switch {
	case !on:
		s.OffBecause = JournalingVar + " is not true"
	case env.DisableJournaling.Value():
		s.OffBecause = env.DisableJournaling.Var().Name() + " is set"
	case env.SkipCheckpoints.Value():
		s.OffBecause = env.SkipCheckpoints.Var().Name() + " is set"
	}
	var timeoutErr, leaseErr error
	s.LockTimeout, timeoutErr = read(LockTimeoutVar, 0, ParseDuration)
	s.LockLease, leaseErr = read(LockLeaseVar, defaultLease, parseLease)
	return s, errors.Join(onErr, timeoutErr, leaseErr)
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
