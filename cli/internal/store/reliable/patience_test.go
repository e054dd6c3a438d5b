package reliable_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// failFor fails every request for a while. A nil error is a black hole.
func (f *faulty) failFor(length time.Duration, err error) {
	ends := time.Now().Add(length)
	f.calls, f.before = nil, func(ctx context.Context, call string) error {
		switch {
		case !time.Now().Before(ends):
			return nil
		case err == nil:
			return hang(ctx, call)
		}
		return err
	}
}

// persevere is the patience of a process that holds a lock, and returns what it is told.
func persevere(s *reliable.Store, limit time.Duration) *[]string {
	var told []string
	s.Persevere(reliable.Patience{
		Limit:   limit,
		Witness: func(ctx context.Context) error { return s.Once().Put(ctx, "locks/own", nil) },
		Paused:  func(cause error, _ time.Duration) { told = append(told, cause.Error()) },
		Resumed: func(time.Duration) { told = append(told, "back") },
	})
	return &told
}

func TestPatienceRidesOutEveryKindOfFailureAndSaysSo(t *testing.T) {
	for _, fault := range []error{errOutage, store.ErrDenied, store.ErrRejected, nil} {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
				told := persevere(s, 10*time.Minute)
				f.failFor(150*time.Second, fault)
				_, err := s.Create(t.Context(), "key", data)
				require.NoError(t, err)
				require.Contains(t, []int{3, 4}, len(*told), "a line, a reminder each minute or so, and the end")
				require.Contains(t, (*told)[0], `create "key"`)
				require.Equal(t, "back", (*told)[len(*told)-1])
				require.Equal(t, fault == nil, f.reconnects > 0)
				require.Equal(t, errors.Is(fault, store.ErrDenied) || errors.Is(fault, store.ErrRejected), f.reauthentications > 0)
				require.LessOrEqual(t, f.reauthentications, 31)
			})
		})
	}
}

func TestABlipIsNotReported(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		told := persevere(s, time.Minute)
		f.failFor(2*time.Second, errOutage)
		require.NoError(t, s.Put(t.Context(), "key", data))
		require.Empty(t, *told)
	})
}

func TestPatienceIsSpentOncePerOutage(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		persevere(s, time.Minute)
		f.before = func(_ context.Context, call string) error { return map[string]error{"put": errOutage}[call] }
		put := func() { require.Error(t, s.Put(t.Context(), "key", nil)) }
		require.Equal(t, time.Minute, timed(put))
		_, err := s.Read(t.Context(), "key")
		require.ErrorIs(t, err, store.ErrNotFound)
		require.Equal(t, 3*time.Second, timed(put))

		f.fail()
		require.NoError(t, s.Put(t.Context(), "key", nil))
		f.failAlways(errOutage)
		require.Equal(t, time.Minute, timed(put))
	})
}

func TestAMissingRightIsReportedAtOnceDespitePatience(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		told := persevere(s, 10*time.Minute)
		f.before = func(_ context.Context, call string) error { return map[string]error{"create": store.ErrDenied}[call] }
		require.Equal(t, time.Second, timed(func() {
			_, err := s.Create(t.Context(), "key", data)
			require.ErrorIs(t, err, store.ErrDenied)
		}))
		f.calls = nil
		_, err := s.Optional().Create(t.Context(), "key", data)
		require.ErrorIs(t, err, store.ErrDenied)
		require.Equal(t, []string{"create", "read", "put"}, f.calls, "one attempt, and the witness")
		require.Empty(t, *told)
	})
}

type unlistable struct {
	store.Store
	attempts int
}

func (u *unlistable) List(context.Context, string, store.Depth) ([]store.Entry, error) {
	u.attempts++
	return nil, store.ErrDenied
}

func TestAListingThatWasRefusedForGoodIsNotRetriedAgain(t *testing.T) {
	scenario(t, func(t *testing.T, _ *reliable.Store, f *faulty) {
		inner := &unlistable{Store: f}
		s := reliable.Wrap(inner, reliable.Options{})
		attemptsAt := func(prefix string) int {
			inner.attempts = 0
			_, err := s.List(t.Context(), prefix, store.Shallow)
			require.ErrorIs(t, err, store.ErrDenied)
			return inner.attempts
		}
		require.Greater(t, attemptsAt("one/"), 1)
		require.Equal(t, 1, attemptsAt("one/"))
		require.Greater(t, attemptsAt("other/"), 1)
	})
}

func TestARightThatWasGrantedIsWaitedFor(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		s.Persevere(reliable.Patience{Limit: time.Minute})
		require.NoError(t, s.Put(t.Context(), "log/1.seg", data))
		f.failFor(30*time.Second, store.ErrDenied)
		require.ErrorIs(t, s.Put(t.Context(), "elsewhere/1.seg", data), store.ErrDenied)
		require.NoError(t, s.Put(t.Context(), "log/2.seg", data))
	})
}

func TestHurryEndsAWait(t *testing.T) {
	for _, fault := range []error{errOutage, nil} {
		scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
			persevere(s, 10*time.Minute)
			f.failFor(time.Hour, fault)
			time.AfterFunc(time.Minute, s.Hurry)
			require.InDelta(t, 62, timed(func() { require.Error(t, s.Put(t.Context(), "key", data)) }).Seconds(), 2)
		})
	}
}

func TestTheBudgetCountsFromTheFirstFailure(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		f.before = func(ctx context.Context, _ string) error {
			for range 17 {
				store.Sent(ctx, 1)
				if err := work(ctx, time.Second); err != nil {
					return err
				}
			}
			return map[int]error{1: errOutage}[len(f.calls)]
		}
		require.NoError(t, s.Put(t.Context(), "key", data))
		require.Len(t, f.calls, 2)
	})
}

func TestADeadlineAllowsForCredentialsAndForBytesInBuffers(t *testing.T) {
	for name, slow := range map[string]func(context.Context) error{
		"credentials": func(ctx context.Context) error {
			defer store.Untimed(ctx)()
			return work(ctx, 5*time.Minute)
		},
		"2.6 MB swallowed at once, and passed on at 0.4 Mbit/s": func(ctx context.Context) error {
			store.Sent(ctx, 2_600_000)
			return work(ctx, 52*time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
				f.before = func(ctx context.Context, _ string) error { return slow(ctx) }
				require.NoError(t, s.Put(t.Context(), "key", data))
				require.Len(t, f.calls, 1)
			})
		})
	}
}

func TestARightToOneStackSaysNothingOfAnother(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		persevere(s, 10*time.Minute)
		_, err := s.Read(t.Context(), "stacks/dev.json")
		require.ErrorIs(t, err, store.ErrNotFound)
		f.before = func(_ context.Context, call string) error { return map[string]error{"read": store.ErrDenied}[call] }
		require.Equal(t, time.Second, timed(func() { _, err = s.Read(t.Context(), "stacks/prod.json") }))
		require.ErrorIs(t, err, store.ErrDenied)
	})
}

func TestASignalLeavesTimeForASlowOrShakyLink(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		persevere(s, 10*time.Minute)
		for _, outage := range []time.Duration{50 * time.Second, 12 * time.Second} {
			s.Hurry()
			f.before = func(ctx context.Context, _ string) error { return work(ctx, 8*time.Second) }
			require.NoError(t, s.Put(t.Context(), "key", data))
			f.failFor(outage, errOutage)
			require.NoError(t, s.Put(t.Context(), "key", data))
		}
		f.failAlways(errOutage)
		require.Equal(t, 15*time.Second, timed(func() { require.Error(t, s.Put(t.Context(), "key", data)) }))
	})
}

func TestAStoreThatIsSlowToAnswerIsLearnedAndNotGivenUpOn(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		read := func(delay time.Duration) int {
			f.calls, f.before = nil, func(ctx context.Context, _ string) error { return work(ctx, delay) }
			_, err := s.Read(t.Context(), "key")
			require.ErrorIs(t, err, store.ErrNotFound)
			return len(f.calls)
		}
		require.Equal(t, 1, read(12*time.Second))
		persevere(s, 10*time.Minute)
		require.Greater(t, read(35*time.Second), 1)
		require.Equal(t, 1, read(35*time.Second))
	})
}
