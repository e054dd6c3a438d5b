package assets_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
)

func TestParseRepository(t *testing.T) {
	for _, text := range []string{"Org/my.repo", " Org/my.repo\n", "https://github.com/Org/my.repo/", "git@github.com:Org/my.repo.git",
		"ssh://git@github.com/Org/my.repo", "https://user:token@github.com/Org/my.repo.git"} {
		name, err := assets.ParseRepository(text)
		assert.NoError(t, err, text)
		assert.Equal(t, "Org/my.repo", name)
	}
	for _, text := range []string{"", "repo", "a/b/c", "a/..", "a/b?c", "https://elsewhere.invalid/a/b"} {
		_, err := assets.ParseRepository(text)
		assert.ErrorContains(t, err, "OWNER/NAME", text)
	}
}
