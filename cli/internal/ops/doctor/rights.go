package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Right is a kind of access to a prefix.
type Right string

// The rights.
const (
	List   Right = "list"
	Read   Right = "read"
	Write  Right = "write"
	Delete Right = "delete"
)

const tagsExtension = ".pulumi-tags"

var allRights = []Right{List, Read, Write, Delete}

// need is what is lost without a right.
type need struct {
	stake Stake
	loss  string
}

// area is a prefix that roles grant or withhold as a whole.
type area struct {
	name string
	// grant is what a policy should name, less the final star: as much as the options narrow it to.
	grant string
	// folder is the scratch folder, and key is the object in it that the rights are tried on.
	folder, key string
	needs       map[Right]need
	// tried holds each right that was tried, with the store's error if it gave one.
	tried map[Right]error
}

func (e *examination) areas() []*area {
	newArea := func(name, below, afterStack string, needs map[Right]need) *area {
		a := &area{name: name, grant: name, needs: needs, tried: map[Right]error{}}
		stack := name + below + e.project() + "/" + cmp.Or(e.Stack, keys.ScratchStack) + afterStack
		if e.Stack != "" {
			a.grant = strings.TrimSuffix(stack, "json") // A stack's tags are in a file beside its checkpoint.
		}
		// Being one level down, the key is no stack, lock or history entry. A policy may go by its extension.
		a.folder = stack + e.scratch + "/"
		a.key = a.folder + "scratch.json"
		return a
	}
	const pruning = "`state prune` and `stack rm` cannot remove these"
	backupWrite := need{Updates, "each update ends in an error, once its state is saved"}
	if e.NoBackups {
		backupWrite = need{Nothing, "a recovery cannot set aside what it does not replay"}
	}
	bak := newArea(keys.Stacks, "", ".json", map[Right]need{
		Write: {Nothing, "updates go on, with a warning and no .bak"},
	})
	bak.name, bak.key = keys.Stacks+"*"+keys.Bak, bak.key+keys.Bak
	areas := []*area{
		newArea(keys.Locks, "organization/", "/", map[Right]need{
			List:   {Updates, "no stack can be locked"},
			Read:   {Journaling, "a lock cannot be renewed or taken over"},
			Write:  {Updates, "no stack can be locked"},
			Delete: {Updates, "a lock cannot be released"},
		}),
		newArea(keys.Stacks, "", ".json", map[Right]need{
			List:   {Journaling, "`stack ls` fails, and a journaled update cannot find its checkpoint"},
			Read:   {Reads, "no state can be read"},
			Write:  {Updates, "no state can be saved"},
			Delete: {Nothing, "stacks cannot be removed or renamed"},
		}),
		bak,
		newArea(keys.Journals, "", "/", map[Right]need{
			List:   {Journaling, "unfinished updates cannot be found"},
			Read:   {Journaling, "an interrupted update could not be recovered"},
			Write:  {Journaling, "no journal can be written"},
			Delete: {Nothing, "finished journals pile up"},
		}),
		newArea(keys.Histories, "", "/", map[Right]need{
			List:   {Nothing, "`stack history` and `stack rename` fail"},
			Read:   {Nothing, "`stack history` and `stack rename` fail"},
			Write:  {Updates, "each update ends in an error, once its state is saved"},
			Delete: {Nothing, pruning},
		}),
		newArea(keys.Backups, "", "/", map[Right]need{
			List:   {Nothing, "backups cannot be pruned, and `stack rename` leaves them under the old name"},
			Read:   {Nothing, "backups cannot be restored, and `stack rename` leaves them under the old name"},
			Write:  backupWrite,
			Delete: {Nothing, pruning},
		}),
	}
	if e.URL.Scheme == "gs" {
		areas[1].needs[Delete] = need{Updates, "no state can be saved, since GCS counts an overwrite as a delete"}
	}
	return areas
}

func (a *area) granted(right Right) bool {
	err, tried := a.tried[right]
	return tried && err == nil
}

func (a *area) grantsAll() bool {
	return !slices.ContainsFunc(allRights, func(right Right) bool { return !a.granted(right) })
}

// mayBeHeldToAStack reports that no stack was named, and that the role may not read the one that was made up.
func (e *examination) mayBeHeldToAStack(areas []*area) bool {
	stacks := areas[slices.IndexFunc(areas, func(a *area) bool { return a.name == keys.Stacks })]
	return e.Stack == "" && !stacks.granted(Read) && errors.Is(cmp.Or(stacks.tried[Read], stacks.tried[List]), store.ErrDenied)
}

// tryRights writes a key only where it has seen that it may delete one.
func (e *examination) tryRights(ctx context.Context, a *area) {
	_, a.tried[List] = e.store.List(ctx, a.folder, store.Shallow)
	if !e.ReadOnly {
		a.tried[Delete] = e.store.Delete(ctx, a.key)
	}
	if a.granted(Delete) {
		if a.tried[Write] = e.store.Put(ctx, e.willWrite(a.key), newContent()); isDefinite(a.tried[Write]) &&
			!errors.Is(a.tried[Write], store.ErrNotDurable) {
			e.forget(a.key)
		}
	}
	_, err := e.store.Read(ctx, a.key)
	if errors.Is(err, store.ErrDenied) && !a.granted(Write) {
		// S3 also denies a read of an absent key to a role that may not list the bucket.
		key := e.anyKey(ctx, a)
		if key == "" && !a.granted(List) {
			return
		}
		if key != "" {
			_, err = store.Stat(ctx, e.store, key)
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	a.tried[Read] = err
}

// tryTags reads the file of tags, which every update does, and which a policy that goes by extensions can miss.
func (e *examination) tryTags(ctx context.Context, stacks *area) []Check {
	if !stacks.granted(Read) {
		return nil
	}
	check := Check{Group: Rights, Name: string(Read) + " " + keys.Stacks + "*" + tagsExtension, Result: OK}
	_, err := store.Stat(ctx, e.store, keys.Stacks+e.project()+"/"+cmp.Or(e.Stack, keys.ScratchStack)+tagsExtension)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		check.Detail = "no update can load the stack's tags"
		check = check.fail(Updates, err, e.grant(stacks.grant, allRights))
	}
	return []Check{check}
}

// anyKey returns a key that is in the area, or "".
func (e *examination) anyKey(ctx context.Context, a *area) string {
	for prefix := a.grant; ; {
		entries, err := e.store.List(ctx, prefix, store.Shallow)
		if err != nil && strings.HasSuffix(a.grant, ".") {
			return a.grant + "json" // The named stack's checkpoint.
		}
		if len(entries) == 0 {
			return ""
		}
		if prefix = entries[0].Key; !entries[0].IsFolder {
			return prefix
		}
	}
}

// finishRights deletes the area's key. Where it was not written for want of that right, the right to write is tried
// with a false condition, which a store looks at only after it has let the request in.
func (e *examination) finishRights(ctx context.Context, a *area, bench *workbench) {
	switch {
	case a.granted(Write):
		a.tried[Delete] = e.remove(ctx, a.key)
	case e.Folder != "" && a.granted(Delete):
		delete(a.tried, Delete) // Anyone may delete a file that is not there.
	case bench != nil && errors.Is(a.tried[Delete], store.ErrDenied):
		if probe, ok := bench.harmlessWrite(a.key); ok {
			var answer store.Answer
			if answer, a.tried[Write] = probe.Send(ctx, e.store); answer != store.Refused && !isDefinite(a.tried[Write]) {
				e.willWrite(a.key)
			}
		}
	}
}

func (e *examination) rightsChecks(a *area) (checks []Check) {
	// A cure also grants what a denial kept from being tried, so that one change of the policy is enough.
	var denied []Right
	for _, right := range allRights {
		err, tried := a.tried[right]
		hidden := !tried && (!e.ReadOnly || right == Read)
		if _, needed := a.needs[right]; needed && (hidden || errors.Is(err, store.ErrDenied)) {
			denied = append(denied, right)
		}
	}
	for _, right := range allRights {
		need, needed := a.needs[right]
		if !needed {
			continue
		}
		check := Check{Group: Rights, Name: string(right) + " " + a.name, Result: OK}
		switch err, tried := a.tried[right]; {
		case !tried:
			check.Result = NotTried
			if !e.ReadOnly && right == Write {
				check.Detail = "the key could not have been removed"
			}
		case errors.Is(err, store.ErrDenied):
			check.Detail = need.loss
			check = check.fail(need.stake, err, e.grant(a.grant, denied))
		case err != nil:
			check.Detail = need.loss
			check = check.fail(need.stake, err, "No permission cures this: see the store's own words.")
		}
		checks = append(checks, check)
	}
	return checks
}
