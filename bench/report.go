package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

var suiteTitles = map[string]string{
	mainSuite: "Loopback S3, 30 ms added to each request",
	gridSuite: "The grid on loopback S3, 30 ms added to each request",
	rapidSuite: "The grid on a MODEL of GCS Rapid: 30 ms a request, one write a second to each name.\n" +
		"Upstream cannot write there, so our CLI with journaling off stands in for it",
	readingSuite:  "Commands that only read, named for stacks × resources: loopback S3, 30 ms a request, 200 Mbit/s each way",
	largeSuite:    "Large stacks on loopback S3: 30 ms a request, 200 Mbit/s each way",
	editsSuite:    "Edits of a state of 25 MB on loopback S3, 30 ms added to each request",
	upkeepSuite:   "Commands that read all that is stored, on loopback S3, 30 ms added to each request",
	tenfoldSuite:  "The same with ten times the stacks or versions",
	storesSuite:   "Other stores and latencies, on emulators",
	scaleSuite:    "Ten times the size, on loopback S3, 30 ms added to each request",
	recoverySuite: "Recovery on loopback S3, 30 ms added to each request",
	ownSuite:      "Your backend. Requests are counted only on test servers",
}

// printReport prints, for each suite that has results, its measurements and then its targets.
func printReport(out io.Writer, known results) {
	for _, suite := range append(suiteNames(), ownSuite) {
		var ids []string
		for _, r := range known {
			if strings.HasPrefix(r.caseID, suite+"/") && !slices.Contains(ids, r.caseID) {
				ids = append(ids, r.caseID)
			}
		}
		if len(ids) == 0 {
			continue
		}
		fmt.Fprintf(out, "\n%s.\n", suiteTitles[suite])
		printTable(out, measurementTable(ids, known))
		if suite == gridSuite || suite == rapidSuite {
			printTable(out, gridTable(suite, known))
		}
		printTable(out, targetTable(ids, known))
	}
}

func measurementTable(ids []string, known results) [][]string {
	table := [][]string{{"case", "CLI", "time", "requests", "uploaded", "peak memory", "runs"}}
	for _, id := range ids {
		_, name, _ := strings.Cut(id, "/")
		for _, role := range allRoles {
			if i := known.index(id, role); i >= 0 {
				line := []string{name, known[i].label}
				for _, m := range []metric{seconds, requests, uploaded, memory} {
					line = append(line, m.format(m.of(known[i])))
				}
				table, name = append(table, append(line, fmt.Sprint(known[i].runs))), ""
			}
		}
	}
	return table
}

func targetTable(ids []string, known results) [][]string {
	table := [][]string{{"case", "floor", "target", "limit", "ours", "verdict"}}
	for _, c := range allCases() {
		if !slices.Contains(ids, c.id()) {
			continue
		}
		name, floor := c.name, seconds.format(c.floor().Seconds())
		for _, t := range c.targets {
			value, limit, outcome := t.verdict(c, known)
			rule := t.metric.name + " ≤ " + t.rule
			table = append(table, []string{name, floor, rule, t.metric.format(limit), t.metric.format(value), outcome})
			name, floor = "", ""
		}
	}
	return table
}

// gridTable shows how flat each row is: the spread is its slowest time over its fastest.
func gridTable(suite string, known results) [][]string {
	header := []string{"resources", "CLI"}
	for _, changed := range gridChanges {
		header = append(header, fmt.Sprintf("%d changed", changed))
	}
	table := [][]string{append(header, "spread")}
	for _, size := range gridSizes {
		for _, role := range allRoles {
			line, times := []string{fmt.Sprint(size), role}, []float64(nil)
			for _, changed := range gridChanges {
				value := math.NaN()
				if i := known.index(changeCase(suite, changed, size).id(), role); i >= 0 {
					value, line[1] = known[i].seconds, known[i].label
					times = append(times, value)
				}
				line = append(line, seconds.format(value))
			}
			if len(times) > 0 {
				table = append(table, append(line, fmt.Sprintf("%.2f ×", slices.Max(times)/slices.Min(times))))
			}
		}
	}
	return table
}

// printTable prints Markdown that also reads well as text. A table with only a header is left out.
func printTable(out io.Writer, table [][]string) {
	if len(table) == 1 {
		return
	}
	fmt.Fprintln(out)
	writer := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, line := range slices.Insert(table, 1, slices.Repeat([]string{"---"}, len(table[0]))) {
		fmt.Fprintf(writer, "| %s\t|\n", strings.Join(line, "\t| "))
	}
	writer.Flush()
}
