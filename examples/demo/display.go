package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"
)

var isTerminal = term.IsTerminal(int(os.Stdout.Fd()))

const bold, dim, green = "1", "2", "32"

func styled(style, text string) string {
	if !isTerminal || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func heading(number int, title string) {
	fmt.Printf("\n%s\n", styled(bold, fmt.Sprintf("%d. %s", number, title)))
}

// claim prints a statement if it holds, and else makes it an error.
func claim(holds bool, format string, args ...any) error {
	statement := strings.TrimSpace(fmt.Sprintf(format, args...))
	if !holds {
		return fmt.Errorf("this should hold, but does not: %s", statement)
	}
	fmt.Printf("   %s %s\n", styled(green, "✓"), statement)
	return nil
}

func printCommand(cmd *exec.Cmd) {
	fmt.Printf("   $ pulumi %s\n", strings.Join(cmd.Args[1:], " "))
}

// printOutput keeps only the summary of an update, which has lines for every resource before it.
func printOutput(output string) {
	if i := strings.LastIndex(output, "\nResources:\n"); i >= 0 {
		output = output[i:]
	}
	for line := range strings.Lines(output) {
		if line = strings.TrimRight(line, " \n"); line != "" {
			fmt.Printf("     %s\n", styled(dim, line))
		}
	}
}

// printHealing keeps the lines in which a run says what it did about the run before.
func printHealing(notes string) {
	for line := range strings.Lines(notes) {
		if strings.Contains(line, "Took over") || strings.Contains(line, "Recovered") {
			printOutput(line)
		} else if _, taken, ok := strings.Cut(line, "    takes "); ok {
			printOutput("takes " + taken)
		}
	}
}

// printProgress redraws a bar on a terminal. Elsewhere it prints only the last one.
func printProgress(done, total int, isRunning bool) {
	const width = 40
	filled := min(width, width*done/total)
	bar := fmt.Sprintf("     %s%s %d/%d files", strings.Repeat("█", filled), strings.Repeat("░", width-filled), done, total)
	switch {
	case !isRunning:
		fmt.Println(bar)
	case isTerminal:
		fmt.Print(bar, "\r")
	}
}
