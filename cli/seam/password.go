package seam

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
)

// Errors can quote these URLs before any backend is opened.
func init() {
	password.Hide(env.BackendURL.Value())
	for _, arg := range os.Args {
		password.Hide(strings.TrimPrefix(arg, "--cloud-url="))
	}
}

// HidePassword returns a backend's URL as it may be shown, and masks its password in later errors and logs.
func HidePassword(url string) string { return password.Hide(url) }

// HidePasswords is HidePassword for a menu. URLs that differ only in their passwords are numbered.
func HidePasswords(urls []string) []string {
	shown, seen := make([]string, len(urls)), map[string]int{}
	for i, url := range urls {
		shown[i] = password.Hide(url)
		seen[shown[i]]++
		if count := seen[shown[i]]; count > 1 {
			shown[i] += fmt.Sprintf(" (%d)", count)
		}
	}
	return shown
}

// Unhide returns the URL that was chosen from HidePasswords(urls).
func Unhide(urls []string, chosen string) string {
	return urls[slices.Index(HidePasswords(urls), chosen)]
}
