package seam

import (
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/password"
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

// HidePasswords is HidePassword for a list.
func HidePasswords(urls []string) []string {
	shown := make([]string, len(urls))
	for i, url := range urls {
		shown[i] = password.Hide(url)
	}
	return shown
}
