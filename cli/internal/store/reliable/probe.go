package reliable

import (
	"context"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Probe implements store.Prober. It retries until the server accepts or refuses, and reads nothing back: that a key
// is unchanged does not say why. A probe of an absent key may write any key that starts with that one.
func (s *Store) Probe(ctx context.Context, probe store.Probe) (answer store.Answer, err error) {
	switch probe.Kind {
	case store.CopyStale:
		s = s.Once() // Downloading and uploading is a good enough answer to any trouble with copies.
	case store.ReplaceAbsent:
		s = s.Optional()
	}
	key, attempts := probe.Key, 0
	probing := request{name: "probe", key: key, upload: int64(len(probe.Data))}
	err = s.do(ctx, probing, func(ctx context.Context) (err error) {
		// An attempt whose reply was lost may have made the key.
		if attempts++; attempts > 1 && probe.Kind == store.ReplaceAbsent {
			probe.Key = fmt.Sprintf("%s-%d", key, attempts)
		}
		answer, err = probe.Send(ctx, s.inner)
		return err
	})
	if probe.Kind == store.CopyStale && answer == store.Accepted {
		s.cannotCopy.Store(true)
		answer = store.WorkedAround
	}
	return answer, err
}
