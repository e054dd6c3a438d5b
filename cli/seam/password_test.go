package seam

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachChoiceOfAMenuLeadsBackToItsURL(t *testing.T) {
	urls := []string{"file:///state", "postgres://user:hunter2@host/db", "postgres://user:hunter3@host/db"}
	for i, shown := range HidePasswords(urls) {
		assert.NotContains(t, shown, "hunter")
		assert.Equal(t, urls[i], Unhide(urls, shown))
	}
}
