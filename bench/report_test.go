package main

import (
	"encoding/xml"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sampleResults() results {
	return results{
		{caseID: "main/create-600", role: skippingRole, label: "skipping", seconds: 2, requests: math.NaN()},
		{caseID: "main/create-600", role: oursRole, label: "ours, <tuned>", seconds: 4.25, requests: 401, uploaded: 12e6},
	}
}

func TestTargetsAreJudged(t *testing.T) {
	assert.Equal(t, [][]string{
		{"case", "floor", "target", "limit", "ours", "verdict"},
		{"create-600", "2.28 s", "time ≤ 1 × (skipping + floor)", "4.28 s", "4.25 s", "met"},
		{"", "", "requests ≤ 400", "400", "401", "MISSED"},
		{"", "", "uploaded ≤ 12.0 MB", "12.0 MB", "12.0 MB", "met"},
		{"", "", "time ≤ upstream / 30", "-", "4.25 s", "not measured"},
		{"", "", "memory ≤ 1.1 × upstream", "-", "0 MB", "not measured"},
	}, targetTable([]string{"main/create-600"}, sampleResults()))
}

func TestFloorCountsWaves(t *testing.T) {
	assert.InDelta(t, 6.0, createCase(mainSuite, 100).chained().floor().Seconds(), 1e-9)
	assert.InDelta(t, 3.06, createCase(mainSuite, 3222).large().floor().Seconds(), 1e-9)
}

func TestMediansAreTakenForEachMetric(t *testing.T) {
	result := medians([]row{{seconds: 9, memory: 2}, {seconds: 1, memory: 3}, {seconds: 2, memory: 1}})
	assert.Equal(t, row{seconds: 2, memory: 2, runs: 3}, result)
}

func TestUnequalStatesAreRefused(t *testing.T) {
	known := sampleResults()
	err := known.add([]row{{caseID: "main/create-600", role: upstreamRole, label: "upstream", digest: "other"}})
	assert.ErrorContains(t, err, "different states")
	assert.Len(t, known, 2)
}

func TestCSVKeepsWhatTheReportNeeds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bench.csv")
	require.NoError(t, writeCSV(path, sampleResults()))
	read, err := readCSV(path)
	require.NoError(t, err)
	var want, got strings.Builder
	printReport(&want, sampleResults())
	printReport(&got, read)
	assert.Contains(t, got.String(), "4.25 s")
	assert.Equal(t, want.String(), got.String())
}

func TestChartScalesBarsToTheSlowest(t *testing.T) {
	svg, err := drawChart(sampleResults())
	require.NoError(t, err)
	var chart struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &chart))
	bars := chart.Bars[len(chart.Bars)-2:]
	assert.Equal(t, []string{"225.9", "480.0"}, []string{bars[0].Width, bars[1].Width})
	assert.Subset(t, chart.Texts, []string{"create 600", "not run", "2.0 s"})

	_, err = drawChart(nil)
	assert.ErrorContains(t, err, "make bench")
}

func TestCasesAreSelected(t *testing.T) {
	for suite, count := range map[string]int{quickSuite: 3, mainSuite: 8, gridSuite: 16, rapidSuite: 16, editsSuite: 4} {
		cases, err := selectCases([]string{suite}, "")
		require.NoError(t, err)
		assert.Len(t, cases, count, suite)
	}
	_, err := selectCases([]string{"gird"}, "")
	assert.ErrorContains(t, err, "none of quick, main")
	_, err = selectCases([]string{mainSuite}, "recover")
	assert.ErrorContains(t, err, "no case matches")
}
