package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"math"
	"strings"
)

var chartSeries = []struct{ role, legend, colour string }{
	{upstreamRole, "Pulumi", "#8c959f"},
	{skippingRole, "Pulumi, skipping checkpoints (unsafe)", "#e3b341"},
	{oursRole, "pulumi-journaling", "#0969da"},
}

// drawChart draws a group of bars for each measured case of the main suite. Times span two orders of magnitude,
// so each group has its own linear scale, and every bar shows its value.
func drawChart(known results) ([]byte, error) {
	const (
		width, margin, top    = 760, 20, 92
		barsLeft, barsWidth   = 190, 480
		barHeight, barStep    = 13, 16
		groupGap, legendWidth = 14, 7
	)
	var body bytes.Buffer
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	bar := func(x, y int, length float64, colour string) {
		fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"%s\"/>\n",
			x, y, length, barHeight, colour)
	}
	const muted = `fill="#59636e"`

	text(margin, 28, `font-size="16" font-weight="600"`, "Time for the whole command: shorter is better")
	text(margin, 47, muted, "Loopback S3 with 30 ms added to each request, and an instant provider. Each case has its own scale.")
	x := margin
	for _, series := range chartSeries {
		bar(x, 60, barHeight, series.colour)
		text(x+barHeight+5, 71, muted, series.legend)
		x += barHeight + 20 + legendWidth*len(series.legend)
	}

	y := top
	for _, c := range allCases() {
		slowest := 0.0
		for _, series := range chartSeries {
			if value := known.value(c.id(), series.role, seconds); value > slowest {
				slowest = value
			}
		}
		if c.suite != mainSuite || slowest == 0 {
			continue
		}
		text(barsLeft-12, y+barStep+11, `text-anchor="end" font-size="13"`, strings.ReplaceAll(c.name, "-", " "))
		for _, series := range chartSeries {
			value := known.value(c.id(), series.role, seconds)
			if math.IsNaN(value) {
				text(barsLeft, y+11, muted, "not run")
			} else {
				length, attributes := max(1, barsWidth*value/slowest), muted
				if series.role == oursRole {
					attributes = `font-weight="600"`
				}
				bar(barsLeft, y, length, series.colour)
				text(barsLeft+int(length)+6, y+11, attributes, fmt.Sprintf("%.1f s", value))
			}
			y += barStep
		}
		y += groupGap
	}
	if y == top {
		return nil, errors.New("no results of the main suite; run `make bench` first")
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"
 font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>Time for the whole command, in each case of the benchmark</title>
<rect width="100%%" height="100%%" rx="6" fill="#ffffff"/>
%s</svg>
`, width, y+6, &body), nil
}
