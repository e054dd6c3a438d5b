package wal

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	ctx       = context.Background()
	testEpoch = ID{1}
)

func logIn(s store.Store) Log { return Log{Store: s, Root: "journal/", Epoch: testEpoch} }

func (l Log) through(hook intercept.Hook) Log {
	l.Store = intercept.Wrap(l.Store, hook)
	return l
}

func writerOf(log Log) *Writer {
	return NewWriter(ctx, func(ctx context.Context) (*Sink, error) { return log.Create(ctx, []byte("manifest")) })
}

// writeLog writes n segments of one record each, and leaves the writer open.
func writeLog(t *testing.T, log Log, n int) *Writer {
	t.Helper()
	w := writerOf(log)
	t.Cleanup(func() { w.Close() })
	for _, record := range records(n) {
		require.NoError(t, w.Sync(w.Append(record)))
	}
	return w
}

func records(n int) (all [][]byte) {
	for i := range n {
		all = append(all, fmt.Appendf(nil, "record %d", i+1))
	}
	return all
}

func accept(Contents) error { return nil }

func read(t *testing.T, log Log, key string) []byte {
	t.Helper()
	object, err := log.Store.Read(ctx, key)
	require.NoError(t, err)
	return object.Data
}

// snapshot maps each key to its version, which any write changes.
func snapshot(t *testing.T, s store.Store) map[string]store.Version {
	t.Helper()
	entries, err := s.List(ctx, "", store.Deep)
	require.NoError(t, err)
	versions := map[string]store.Version{}
	for _, entry := range entries {
		object, err := s.Read(ctx, entry.Key)
		require.NoError(t, err)
		versions[entry.Key] = object.Version
	}
	return versions
}

// holding delays the write of one key until release is closed.
func holding(key string, release <-chan struct{}) intercept.Hook {
	return func(_ context.Context, r intercept.Request) intercept.Reply {
		if r.Key == key && r.Writes() {
			<-release
		}
		return r.Send()
	}
}
