package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/transfer"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ciphertexts finds the secrets of a state, of a journal's records and of a configuration, even in damaged JSON.
var ciphertexts = regexp.MustCompile(`"(?:ciphertext|secure)":\s*"([^"\\]+)"`)

// keyJudge tells what is under the present key from what is not.
type keyJudge struct {
	Stack
	keys    *keyring.Keyring
	present *apitype.SecretsProvidersV1

	mu sync.Mutex
	// plan gets all that is not.
	plan *Plan
}

// OldKeys chooses every copy of a stack's state that is not under its present key, and removes nothing. A state names its
// key. For anything else, the present key is needed, to try the secrets in it.
func OldKeys(ctx context.Context, stack Stack, keys *keyring.Keyring) (*Plan, error) {
	// The listing comes first, so that it has nothing from after a change of key that the state does not show.
	all, err := stack.Belongings(ctx)
	if err == nil {
		err = all.BackupsDenied
	}
	if err != nil {
		return nil, err
	}
	j := &keyJudge{Stack: stack, keys: keys, plan: &Plan{Keys: []string{}, stack: stack, reused: map[string]store.Version{}}}
	if j.present, err = j.presentKey(ctx); err != nil || j.present == nil {
		return j.plan, err
	}

	var judgements []func(context.Context) error
	for _, version := range j.historyIn(all.History) {
		judgements = append(judgements, func(ctx context.Context) error { return j.judge(ctx, version.objects, &j.plan.History) })
	}
	archives := map[string][]store.Entry{}
	for _, object := range slices.Concat(all.Backups, all.Baks, all.Retained) {
		if epoch, isArchived := strings.CutPrefix(object.Key, stack.ArchivePrefix()); isArchived {
			epoch, _, _ = strings.Cut(epoch, "/")
			archives[epoch] = append(archives[epoch], object)
		} else if stack.IsBackup(object.Key) || stack.IsBak(object.Key) || stack.IsRetained(object.Key) || object.Key == stack.RemovalKey() {
			judgements = append(judgements, func(ctx context.Context) error { return j.judge(ctx, []store.Entry{object}, &j.plan.Backups) })
		}
	}
	for _, epoch := range slices.Sorted(maps.Keys(archives)) {
		judgements = append(judgements, func(ctx context.Context) error { return j.judgeArchive(ctx, epoch, archives[epoch]) })
	}
	atOnce := transfer.Parallel(slices.Concat(all.History, all.Backups))
	err = parallel.Each(ctx, atOnce, judgements, func(ctx context.Context, _ int, judge func(context.Context) error) error { return judge(ctx) })
	if err != nil {
		return nil, err
	}
	slices.Sort(j.plan.Keys)
	slices.Sort(j.plan.Unreadable)
	return j.plan, nil
}

// presentKey is, for a stack that was removed, that of its last state.
func (j *keyJudge) presentKey(ctx context.Context) (*apitype.SecretsProvidersV1, error) {
	found, err := j.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	state := found.Head.Checkpoint
	j.plan.seen = found.Head.Identity()
	switch {
	case isRemoved(found):
		newest, err := j.NewestCopy(ctx)
		if newest == nil {
			return nil, err
		}
		state = newest.State
	case state == nil || found.Problem != nil || found.Recovery != nil:
		return nil, ErrNotAtRest
	}
	parsed, err := state.Parsed()
	if err != nil || parsed.Latest == nil {
		return nil, err
	}
	return parsed.Latest.SecretsProviders, nil
}

// ErrNotAtRest means that an older copy may be what a stack needs, and that its present key is not certain.
var ErrNotAtRest = errors.New("it is damaged or has unfinished work, so its present key is not known")

// judge takes the objects of one copy together. If the first is a state that can be read, that speaks for all.
func (j *keyJudge) judge(ctx context.Context, objects []store.Entry, count *int) error {
	for _, object := range objects {
		stored, err := j.Store.Read(ctx, object.Key)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		isOld, isState, err := j.isOld(ctx, object.Key, stored.Data)
		if isOld {
			j.mu.Lock()
			defer j.mu.Unlock()
			*count++
			if j.plan.take(objects...); j.IsBak(object.Key) || object.Key == j.RemovalKey() {
				j.plan.reused[object.Key] = stored.Version
			}
		}
		if isOld || isState || err != nil {
			return err
		}
	}
	return nil
}

// judgeArchive keeps or takes a folder whole, since a part of a journal is of no use.
func (j *keyJudge) judgeArchive(ctx context.Context, name string, objects []store.Entry) error {
	texts := map[string][]byte{}
	if epoch, isEpoch := wal.ParseID(name); isEpoch {
		scan, err := wal.Log{Store: j.Store, Root: j.ArchivePrefix(), Epoch: epoch}.Scan(ctx)
		if err != nil {
			return err
		}
		manifest, _ := scan.Manifest()
		records, _ := scan.Salvage()
		texts[j.ArchiveFolder(epoch)] = slices.Concat(append(records, manifest)...)
	}
	for _, object := range objects {
		stored, err := j.Store.Read(ctx, object.Key)
		if err = store.Ignore(err, store.ErrNotFound); err != nil {
			return err
		}
		texts[object.Key] = stored.Data
	}
	var failure error
	for key, text := range texts {
		isOld, _, err := j.isOld(ctx, key, text)
		if failure = cmp.Or(failure, err); isOld {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.plan.Archives++
			j.plan.take(objects...)
			return nil
		}
	}
	return failure
}

func (j *keyJudge) isOld(ctx context.Context, key string, stored []byte) (isOld, isState bool, err error) {
	if state, err := checkpoint.Decode(stored); err == nil {
		if parsed, err := state.Parsed(); err == nil && parsed.Latest != nil && parsed.Latest.SecretsProviders != nil {
			return !keyring.Same(parsed.Latest.SecretsProviders, j.present), true, nil
		}
	}
	text, err := checkpoint.Decompress(stored)
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.plan.Unreadable = append(j.plan.Unreadable, key)
		return false, false, nil
	}
	for _, found := range ciphertexts.FindAllSubmatch(text, -1) {
		manager, err := j.keys.Manager(ctx, j.present)
		if err != nil {
			return false, false, fmt.Errorf("the present key is needed to tell which key %s is under: %w", key, err)
		}
		if _, err := manager.Decrypter().DecryptValue(ctx, string(found[1])); err != nil {
			return true, false, ctx.Err()
		}
	}
	return false, false, nil
}
