package journal

import (
	"context"
	"encoding/json"
	"path"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// parallelArchives bounds the uploads of one archive.
const parallelArchives = 32

// fate is what becomes of a log that no guard names.
type fate int

const (
	// leftOver: the checkpoint holds its work, or only fences remain.
	leftOver fate = iota
	// neverBegun: it has no records.
	neverBegun
	// restoredOver: the checkpoint is the one that it started from.
	restoredOver
	// unreadableOver: the checkpoint cannot be read or is gone, and may have been its guard.
	unreadableOver
	// superseded: the checkpoint has moved on without it.
	superseded
)

type orphan struct {
	log         wal.Log
	scan        *wal.Scan
	manifest    manifest
	hasManifest bool
	fate        fate
}

func without(logs []wal.Log, epoch wal.ID) []wal.Log {
	return slices.DeleteFunc(slices.Clone(logs), func(log wal.Log) bool { return log.Epoch == epoch })
}

func (s *Stack) examine(ctx context.Context, present *head.Head, log wal.Log) (orphan, error) {
	scan, err := log.Scan(ctx)
	if err != nil {
		return orphan{}, err
	}
	o := orphan{log: log, scan: scan, fate: superseded}
	first, hasManifest := scan.Manifest()
	o.hasManifest = hasManifest && json.Unmarshal(first, &o.manifest) == nil
	switch {
	case present.Consumed(log.Epoch) || len(scan.Keys()) == 0:
		o.fate = leftOver
	case scan.Empty():
		o.fate = neverBegun
	case isUnreadable(present), !present.Exists() && o.hasManifest:
		o.fate = unreadableOver
	case o.hasManifest && present.Checkpoint != nil && o.manifest.Guard.BodySHA256 == present.Checkpoint.Hash():
		o.fate = restoredOver
	}
	if o.fate > neverBegun {
		// Records follow their guard, so only a read made after them proves that no guard names this log.
		err = s.Unchanged(ctx, present)
	}
	return o, err
}

// isUnreadable leaves out a guard that holds together, whose replay says what is wrong with the state inside it.
func isUnreadable(present *head.Head) bool {
	return present.Guard() == nil && present.Is(head.Damaged, head.Foreign)
}

func (s *Stack) refusal(present *head.Head, o orphan) error {
	if o.fate == unreadableOver {
		return s.unreadable(present)
	}
	return &UnfinishedError{Restored: true, Stack: s.Layout}
}

func (s *Stack) unreadable(present *head.Head) error {
	if !present.Exists() {
		return s.Damaged(present.Key, "it is missing, and the stack was not removed")
	}
	return s.Fault(present)
}

// sweep deals with the logs that no guard names.
func (s *Session) sweep(ctx context.Context, logs []wal.Log, policy Policy) error {
	for _, log := range logs {
		o, err := s.stack.examine(ctx, s.Head(), log)
		switch {
		case err != nil:
		case o.fate == leftOver:
			s.cleanup.delete(ctx, log, o.scan.Keys())
		case o.fate == neverBegun:
			s.emptyLogs = append(s.emptyLogs, log)
		case o.fate == restoredOver && policy == RecoverRestored:
			err = s.recover(ctx, log.Epoch)
		case o.fate == superseded:
			err = s.supersede(ctx, log)
		default:
			err = s.stack.refusal(s.Head(), o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) supersede(ctx context.Context, log wal.Log) error {
	scan, err := s.stack.setAside(ctx, log)
	if err != nil {
		return err
	}
	s.stack.Warnf("%s holds journal entries that the state of %s does not account for, as happens when state is "+
		"imported over an unfinished update. They were moved to %s. Resources that they created may be missing "+
		"from the state.", log.Folder(), s.stack.FullName(), s.stack.ArchiveFolder(log.Epoch))
	s.cleanup.delete(ctx, log, scan.Keys())
	return nil
}

// setAside stops a log's writer and archives the log, in whatever state it is. It returns what it archived.
func (s *Stack) setAside(ctx context.Context, log wal.Log) (*wal.Scan, error) {
	if err := log.FenceAll(ctx); err != nil {
		return nil, err
	}
	scan, err := log.Scan(ctx)
	if err != nil {
		return nil, err
	}
	return scan, s.archive(ctx, log.Epoch, scan.Objects())
}

func (s *Stack) archive(ctx context.Context, epoch wal.ID, objects []wal.Object) error {
	return parallel.Each(ctx, parallelArchives, objects, func(ctx context.Context, _ int, object wal.Object) error {
		return s.Store.Put(ctx, s.ArchiveFolder(epoch)+path.Base(object.Key), object.Data)
	})
}
