package journal

import (
	"context"
	"errors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Inspection is what a recovery would find. The stack is clean if Recovery and Problem are both nil.
type Inspection struct {
	Head *Head
	// Guard describes the unfinished update, where that much can be read.
	Guard *checkpoint.Guard
	// Recovery is the update replayed as far as it has got.
	Recovery *Recovery
	// Problem is why it cannot be recovered.
	Problem error
}

// Inspect replays an unfinished update in memory. It writes nothing, and is safe beside a live run.
func (s *Stack) Inspect(ctx context.Context) (*Inspection, error) {
	var err error
	for range maxAttempts {
		var found *Inspection
		if found, err = s.inspect(ctx); !errors.Is(err, ErrChanged) {
			return found, err
		}
	}
	return nil, err
}

// HasLog reports whether the stack has a log, whatever its checkpoint says.
func (s *Stack) HasLog(ctx context.Context) (bool, error) {
	logs, err := s.findLogs(ctx)()
	return len(logs) > 0, err
}

func (s *Stack) inspect(ctx context.Context) (*Inspection, error) {
	head, logs, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	found := &Inspection{Head: head, Guard: head.Guard()}
	if head.Unreadable != nil {
		_, found.Problem = s.Readable(head)
		return found, nil
	}
	for i := 0; i < len(logs) && found.Guard == nil; i++ {
		o, err := s.examine(ctx, head, logs[i])
		if err != nil {
			return nil, err
		}
		if o.fate == restoredOver {
			found.Guard = &o.manifest.Guard
		}
	}
	if found.Guard == nil {
		return found, nil
	}

	epoch, _ := wal.ParseID(found.Guard.Epoch)
	log := s.log(epoch)
	contents, err := log.Read(ctx)
	if err == nil {
		found.Recovery, err = s.replay(head, log, contents)
	}
	err = s.confirm(ctx, head, s.explain(err))
	if _, isDamage := errors.AsType[*DamagedError](err); isDamage {
		found.Problem, err = err, nil
	}
	return found, err
}
