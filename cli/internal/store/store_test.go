package store

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestReadBodyTakesTheSizeAsAHint(t *testing.T) {
	want := strings.Repeat("0123456789", 500)
	for _, size := range []int64{-1, 0, 7, 5000, 9000} {
		data, err := ReadBody(t.Context(), iotest.HalfReader(strings.NewReader(want)), size)
		require.NoError(t, err)
		require.Equal(t, want, string(data))
	}
	_, err := ReadBody(t.Context(), strings.NewReader(want), MaxObjectSize+1)
	require.ErrorIs(t, err, ErrTooLarge)
}

func TestFolderMarkersAreNotKeys(t *testing.T) {
	listing := func() []Entry { return []Entry{{Key: "a/key"}, {Key: "a/b/"}, {Key: "a/"}} }
	require.Equal(t, []Entry{{Key: "a/key"}}, Arrange(listing(), "a/", Deep))
	require.Equal(t, []Entry{{Key: "a/b/", IsFolder: true}, {Key: "a/key"}}, Arrange(listing(), "a/", Shallow))
}
