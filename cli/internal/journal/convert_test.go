package journal

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

var (
	gzip = head.Options{Compression: encoding.CompressionGzip}
	zstd = head.Options{Compression: encoding.CompressionZstd}
)

// inFlight holds requests that timed out, and can land later.
type inFlight []intercept.Request

func (f *inFlight) stalling(key string, ops ...intercept.Op) intercept.Hook {
	return func(_ context.Context, request intercept.Request) intercept.Reply {
		for _, op := range ops {
			if request.Op == op && request.Key == key {
				*f = append(*f, request)
				return intercept.Reply{Err: io.EOF}
			}
		}
		return request.Send()
	}
}

func (f inFlight) land(t *testing.T) {
	require.NotEmpty(t, f)
	time.Sleep(time.Second)
	for _, request := range f {
		request.Send()
	}
}

func TestALateCopyNeverCounts(t *testing.T) {
	for name, successor := range map[string]head.Options{"beside an original": {}, "beside a copy": zstd} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, late := newRig(t, memstore.New()), inFlight{}
				r.process(gzip, late.stalling(stateKey+".gz", intercept.Create)).write("old")
				r.process(successor, nil).write("new")
				late.land(t)
				r.requireClean("new")

				require.NoError(t, r.open(RecoverNothing).Remove(ctx, false))
				keys, err := r.Locate(ctx)
				require.NoError(t, err)
				assert.Empty(t, keys)
			})
		})
	}
}

func TestAMoveWaitsWhileAStaleCopyIsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, late := newRig(t, memstore.New()), inFlight{}
		r.process(gzip, late.stalling(stateKey+".gz", intercept.Create)).write("old")
		r.process(zstd, before(intercept.Create, ".zst", func() {
			late.land(t)
			time.Sleep(time.Second)
		})).write("new")
		r.requireClean("new")
	})
}

func TestACopyThatWentStaleAfterTheListingIsNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, late := newRig(t, memstore.New()), inFlight{}
		r.process(gzip, late.stalling(stateKey+".gz", intercept.Create)).write("old")
		r.process(gzip, nil).write("listed")
		present, err := r.process(zstd, before(intercept.Read, ".gz", func() {
			r.write("new")
			late.land(t)
		})).Load(ctx)
		require.NoError(t, err)
		assert.Equal(t, fixture.State("new").Body, present.Checkpoint.Body)
	})
}

func TestALateDeleteOfASiblingSparesItsNextLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, late := newRig(t, memstore.New()), inFlight{}
		r.process(gzip, new(inFlight).stalling(stateKey, intercept.DeleteVersion)).write("leaves a sibling")
		r.process(head.Options{}, late.stalling(stateKey+".gz", intercept.Delete, intercept.DeleteVersion)).write("old")
		r.process(gzip, nil).write("new")
		late.land(t)
		r.requireClean("new")
	})
}

func TestAStalledConverterDoesNotAdoptItsStaleCopy(t *testing.T) {
	r := newRig(t, memstore.New())
	session := r.process(gzip, before(intercept.Create, ".gz", func() { r.process(zstd, nil).write("new") })).
		open(RecoverNothing)
	require.NoError(t, session.Commit(ctx, fixture.State("old"), versions.Edit{}))
	assert.ErrorIs(t, session.Commit(ctx, fixture.State("older"), versions.Edit{}), head.ErrChanged)
	r.requireClean("new")
}

func TestRemoveNoticesThatTheStackHasMovedToAnotherKey(t *testing.T) {
	r := newRig(t, memstore.New())
	session := r.open(RecoverNothing)
	r.process(gzip, nil).write("new")
	assert.ErrorIs(t, session.Remove(ctx, false), head.ErrChanged)
	r.requireClean("new")
}
