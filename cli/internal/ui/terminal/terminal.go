// Package terminal keeps text from storage as text when it is shown to a person or pasted into a shell.
package terminal

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// colourTag opens upstream's markup, which its diagnostics turn into escape sequences.
const colourTag = "<{%"

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:@+,-]+$`)

// Text spells out, as Go does, every character that could move the cursor, recolour or reorder a line.
func Text[S ~string](text S) string {
	var out strings.Builder
	for _, r := range string(text) {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return strings.ReplaceAll(out.String(), colourTag, `<{\x25`)
}

// Lines is [Text] for a message of several lines.
func Lines(message string) string {
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}

// Error makes printable an error that may quote what is stored. It leaves any other error as it is, since
// upstream picks exit codes by type.
func Error(err error) error {
	if err == nil || Lines(err.Error()) == err.Error() {
		return err
	}
	return printable{err}
}

type printable struct{ cause error }

func (p printable) Error() string { return Lines(p.cause.Error()) }
func (p printable) Unwrap() error { return p.cause }

// ShellWord quotes text as one word for bash or zsh, and on one printable line.
func ShellWord[S ~string](text S) string {
	word := string(text)
	if plainWord.MatchString(word) {
		return word
	}
	if Text(word) == word && utf8.ValidString(word) {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var out strings.Builder
	for _, b := range []byte(word) {
		if plainWord.Match([]byte{b}) {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\x%02x`, b)
		}
	}
	return "$'" + out.String() + "'"
}

// JSON escapes the unprintable characters that encoding/json leaves in strings. The values stay the same.
func JSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
