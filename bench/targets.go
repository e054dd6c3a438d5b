package main

import (
	"fmt"
	"math"
)

// metric is one thing that is measured. A value that was not measured is NaN.
type metric struct {
	name   string
	of     func(row) float64
	format func(float64) string
}

var (
	seconds  = metric{"time", func(r row) float64 { return r.seconds }, formatter("%.2f s", 1)}
	requests = metric{"requests", func(r row) float64 { return r.requests }, formatter("%.0f", 1)}
	uploaded = metric{"uploaded", func(r row) float64 { return r.uploaded }, formatter("%.1f MB", 1e6)}
	memory   = metric{"memory", func(r row) float64 { return r.memory }, formatter("%.0f MB", 1e6)}
)

func formatter(format string, unit float64) func(float64) string {
	return func(value float64) string {
		if math.IsNaN(value) {
			return "-"
		}
		return fmt.Sprintf(format, value/unit)
	}
}

// target is an upper limit on one of our CLI's metrics.
type target struct {
	metric metric
	rule   string
	limit  func(benchCase, results) float64
}

// verdict gives our value, the limit, and whether it holds.
func (t target) verdict(c benchCase, known results) (value, limit float64, outcome string) {
	value, limit = known.value(c.id(), oursRole, t.metric), t.limit(c, known)
	switch {
	case math.IsNaN(value) || math.IsNaN(limit):
		return value, limit, "not measured"
	case value <= limit:
		return value, limit, "met"
	default:
		return value, limit, "MISSED"
	}
}

func atMost(m metric, limit float64) target {
	return target{m, m.format(limit), func(benchCase, results) float64 { return limit }}
}

func within(m metric, factor float64, role string) target {
	return target{m, fmt.Sprintf("%g × %s", factor, role), func(c benchCase, known results) float64 {
		return factor * known.value(c.id(), role, m)
	}}
}

func timeWithin(factor float64, role string) target { return within(seconds, factor, role) }

func fasterThanUpstream(times float64) target {
	t := timeWithin(1/times, upstreamRole)
	t.rule = fmt.Sprintf("upstream / %g", times)
	return t
}

func timeWithinFloor(factor float64) target {
	return target{seconds, fmt.Sprintf("%g × (skipping + floor)", factor), func(c benchCase, known results) float64 {
		return factor * (known.value(c.id(), skippingRole, seconds) + c.floor().Seconds())
	}}
}

func uploadWithin(factor float64) target {
	stateSize := metric{of: func(r row) float64 { return r.stateSize }}
	return target{uploaded, fmt.Sprintf("%g × the state", factor), func(c benchCase, known results) float64 {
		return factor * known.value(c.id(), oursRole, stateSize)
	}}
}

func growsWithin(m metric, factor float64, smaller benchCase) target {
	return target{m, fmt.Sprintf("%g × %s", factor, smaller.name), func(_ benchCase, known results) float64 {
		return factor * known.value(smaller.id(), oursRole, m)
	}}
}

func timeWithinUpstreams(factor float64, other benchCase) target {
	return target{seconds, fmt.Sprintf("%g × upstream's %s", factor, other.name), func(_ benchCase, known results) float64 {
		return factor * known.value(other.id(), upstreamRole, seconds)
	}}
}
