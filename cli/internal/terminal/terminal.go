// Package terminal keeps text from storage as text when it is shown to a person or pasted into a shell.
package terminal

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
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
		if r == '\n' || unicode.IsPrint(r) || r > 0xffff {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
