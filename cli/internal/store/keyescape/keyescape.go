// Package keyescape maps keys to object names as gocloud.dev's drivers do, so that upstream's CLI finds our objects
// and we find its. A character that a store cannot hold is written as __0x<hex>__.
package keyescape

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	sequence        = regexp.MustCompile(`__0x([0-9a-fA-F]+)__`)
	leadingSequence = regexp.MustCompile(`^` + sequence.String())
)

// Rule says whether a store cannot hold the character c, given the text on both sides of it.
type Rule func(before string, c rune, after string) bool

// Escape applies a store's rule, and what all stores share: the slash of "../" and text that looks escaped.
func Escape(key string, rule Rule) string {
	var name strings.Builder
	for i, c := range key {
		before, after := key[:i], strings.TrimPrefix(key[i:], string(c))
		if rule(before, c, after) || c == '/' && strings.HasSuffix(before, "..") ||
			c == '_' && leadingSequence.MatchString(key[i:]) {
			fmt.Fprintf(&name, "__%#x__", c)
		} else {
			name.WriteRune(c)
		}
	}
	return name.String()
}

// Prefix escapes the start of a key, whose last character is not the key's last.
func Prefix(prefix string, rule Rule) string {
	return strings.TrimSuffix(Escape(prefix+"z", rule), "z")
}

// Unescape returns the key of an object's name.
func Unescape(name string) string {
	if !strings.Contains(name, "__0x") {
		return name
	}
	return sequence.ReplaceAllStringFunc(name, func(match string) string {
		c, err := strconv.ParseInt(match[len("__0x"):len(match)-len("__")], 16, 32)
		if err != nil {
			return match
		}
		return string(rune(c))
	})
}
