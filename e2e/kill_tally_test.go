package e2e

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The tally's columns, besides the operations.
const (
	allKills     = "kills"
	beforeGuard  = "before guard"
	whileGuarded = "while guarded"
	afterCommit  = "after commit"
	byCommand    = "by recover"
	byNextUp     = "by next up"
	missedRuns   = "missed"
)

// killTally counts the kills that passed the audit.
type killTally struct {
	mu     sync.Mutex
	counts map[[2]string]int
}

func (k *killTally) add(kind servers.Kind, columns ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.counts == nil {
		k.counts = map[[2]string]int{}
	}
	for _, column := range columns {
		k.counts[[2]string{string(kind), column}]++
		k.counts[[2]string{"all", column}]++
	}
}

func (k *killTally) print(out io.Writer, kinds []servers.Kind) {
	columns := []string{allKills}
	for _, op := range operations() {
		columns = append(columns, op.name)
	}
	columns = append(columns, beforeGuard, whileGuarded, afterCommit, byCommand, byNextUp, missedRuns)

	fmt.Fprintln(out, "Kills that passed the audit. A missed run ended before its kill, and counts nowhere else.")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "store\t%s\t\n", strings.Join(columns, "\t"))
	printRow := func(row string) {
		fmt.Fprintf(table, "%s\t", row)
		for _, column := range columns {
			fmt.Fprintf(table, "%d\t", k.counts[[2]string{row, column}])
		}
		fmt.Fprintln(table)
	}
	for _, kind := range kinds {
		printRow(string(kind))
	}
	printRow("all")
	table.Flush()
}
