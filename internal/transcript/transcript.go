// Package transcript reads the terminal sessions that the docs show, so that a test can run them.
//
// A transcript is a fenced block of the kind `console`:
//
//	```console after=deployed name=killed
//	$ pulumi up --yes
//	Updating (dev):
//	…
//	Killed
//	[exit 137]
//	```
//
// A command starts with "$ ", and may have a here-document that ends at EOF. In its output, a line of "…" stands for
// any lines, a "…" that ends a line for the rest of it, and "[exit N]" is the exit code if that is not 0. The words
// after `console` are the block's options.
package transcript

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	fence    = "```"
	prompt   = "$ "
	ellipsis = "…"
)

// Block is one transcript.
type Block struct {
	Options map[string]string
	Steps   []Step
}

// Step is a command and what it prints.
type Step struct {
	// Line is where the command is on its page.
	Line     int
	Command  string
	Output   []string
	ExitCode int
}

// Parse returns the transcripts of a page of Markdown.
func Parse(page string) ([]Block, error) {
	var blocks []Block
	lines := strings.Split(page, "\n")
	for i := 0; i < len(lines); i++ {
		options, isTranscript := strings.CutPrefix(lines[i], fence+"console")
		if !isTranscript {
			continue
		}
		block, end, err := parseBlock(lines, i+1)
		if err != nil {
			return nil, fmt.Errorf("the transcript at line %d %w", i+1, err)
		}
		for option := range strings.FieldsSeq(options) {
			name, value, _ := strings.Cut(option, "=")
			block.Options[name] = value
		}
		blocks, i = append(blocks, block), end
	}
	return blocks, nil
}

func parseBlock(lines []string, start int) (block Block, end int, err error) {
	block.Options = map[string]string{}
	var step *Step
	inHereDocument := false
	for i := start; i < len(lines); i++ {
		line := lines[i]
		switch command, isCommand := strings.CutPrefix(line, prompt); {
		case inHereDocument:
			step.Command += "\n" + line
			inHereDocument = line != "EOF"
		case isCommand:
			block.Steps = append(block.Steps, Step{Line: i + 1, Command: command})
			step = &block.Steps[len(block.Steps)-1]
			inHereDocument = strings.HasSuffix(command, "<<'EOF'")
		case step == nil:
			return block, 0, fmt.Errorf("does not start with %q", prompt)
		case line == fence:
			return block, i, nil
		case strings.HasPrefix(line, "[exit "):
			if step.ExitCode, err = strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(line, "[exit "), "]")); err != nil {
				return block, 0, fmt.Errorf("has a bad exit code: %w", err)
			}
		default:
			step.Output = append(step.Output, line)
		}
	}
	return block, 0, fmt.Errorf("has no closing %s", fence)
}

// Matches reports whether a command printed what the step shows. Both go through mask, which should blank out what
// differs from run to run. Empty lines and the amount of white space do not count, since columns follow their contents.
func (s Step) Matches(output string, mask func(string) string) bool {
	return matches(significant(mask(strings.Join(s.Output, "\n"))), significant(mask(output)))
}

func significant(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

func matches(shown, printed []string) bool {
	switch {
	case len(shown) == 0:
		return len(printed) == 0
	case shown[0] == ellipsis:
		return matches(shown[1:], printed) || len(printed) > 0 && matches(shown, printed[1:])
	default:
		return len(printed) > 0 && matchesLine(shown[0], printed[0]) && matches(shown[1:], printed[1:])
	}
}

func matchesLine(shown, printed string) bool {
	if start, isCut := strings.CutSuffix(shown, ellipsis); isCut {
		return strings.HasPrefix(printed, start)
	}
	return shown == printed
}
