package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/jobs"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// life is one schedule of whole commands, and what it must never do. A state is known by its resources' ids, which a
// rename keeps and every write changes.
type life struct {
	*jobs.World
	seed       uint64
	rescueFile string

	mu     sync.Mutex
	log    []string
	broken error
	dead   map[string]bool
	// committed are the states that a stack has had. excused are those that were pruned or removed, or that upstream's CLI
	// overwrote when they were in no version.
	committed, excused set
	// numbers holds each version's number as it was first seen, in any stack of either backend.
	numbers map[string]int
	// managed are the resources that must still be managed in the end.
	managed []string
	// advised are the commands in the messages of the jobs that failed, and were not killed.
	advised []string
	// rescued is set once a job has been told that the rescue file is dealt with.
	rescued bool
	// deletes is set if the schedule has a prune or a removal.
	deletes bool
}

func newLife(w *jobs.World, seed uint64) *life {
	return &life{World: w, seed: seed, dead: set{}, committed: set{}, excused: set{}, numbers: map[string]int{}}
}

func (l *life) logf(format string, args ...any) { l.log = append(l.log, fmt.Sprintf(format, args...)) }

func (l *life) failf(format string, args ...any) {
	if l.broken == nil {
		l.broken = fmt.Errorf(format, args...)
		l.logf("BROKEN: %v", l.broken)
	}
}

func (l *life) begin(p plot) {
	l.log = nil
	l.deletes = slices.ContainsFunc(p.parts, func(p part) bool { return strings.HasPrefix(p.name, "rm") || strings.HasPrefix(p.name, "prune") })
	if !slices.ContainsFunc(p.parts, func(p part) bool { return strings.HasPrefix(p.name, "rm") || strings.HasPrefix(p.name, "restore") }) {
		l.managed = slices.Concat(l.Holds(jobs.Main, "dev"), l.Holds(jobs.Main, "other"))
	}
}

func (l *life) send(j *jobs.Job, errand, url string, request intercept.Request) intercept.Reply {
	if !request.Writes() || strings.HasPrefix(request.Key, keys.Locks) {
		return request.Send()
	}
	before := jobs.IDs(l.Object(url, request.Key))
	reply := request.Send()
	l.logf("%s (%s): %s %s %s %v", j.ID, errand, url, request.Op, request.Key, cmp.Or[any](reply.Err, ""))
	if reply.Err != nil {
		return reply
	}
	if strings.HasPrefix(errand, "prune") || strings.HasPrefix(errand, "rm") || errand == "stage" {
		l.excuse(url, request, before)
	}
	l.observe(url, request.Key)
	return reply
}

func (l *life) excuse(url string, request intercept.Request, before []string) {
	if url != jobs.Main || request.Op != intercept.Delete && request.Op != intercept.DeleteVersion {
		return
	}
	l.excused[fmt.Sprint(before)] = true
	if name, isEntry := strings.CutSuffix(request.Key, ".history.json"); isEntry {
		l.excused[fmt.Sprint(jobs.IDs(l.Object(url, name+".checkpoint.json")))] = true
	}
	if request.Op == intercept.DeleteVersion && len(before) > 0 && !l.isKept(before, true) {
		l.failf("a removal has kept no backup of %v", before)
	}
}

// observe checks the owners and the numbers after each write, and not only at rest.
func (l *life) observe(url, key string) {
	owner := map[string]string{}
	for _, stack := range lifeStacks {
		layout := jobs.Layout(stack)
		if key != jobs.CheckpointKey(stack) && key != layout.MarkKey() && !strings.HasPrefix(key, layout.HistoryFolder()) {
			continue
		}
		if l.Object(url, jobs.CheckpointKey(stack)) != nil && l.Object(url, layout.MarkKey()) == nil {
			l.observeNumbers(url, stack)
		}
	}
	if name, isState := keys.StackOf(key); !isState || url != jobs.Main || key != jobs.CheckpointKey(name.Name) {
		return
	}
	for _, stack := range lifeStacks {
		ids := l.Holds(url, stack)
		l.committed[fmt.Sprint(ids)] = true
		for _, id := range ids {
			if owner[id] != "" && !strings.Contains(id, "?") {
				l.failf("%s has two owners: %s and %s", id, owner[id], stack)
			}
			owner[id] = stack
		}
	}
}

func (l *life) observeNumbers(url, stack string) {
	past, err := l.History(url, stack)
	if err != nil {
		l.failf("the history of %s cannot be read: %v", stack, err)
		return
	}
	for _, v := range past.Versions {
		if first := l.numbers[v.ID]; first != 0 && first != v.Number {
			l.failf("version %d has become version %d of %s in %s (%s)", first, v.Number, stack, url, v.ID)
		}
		l.numbers[v.ID] = v.Number
	}
}

// isKept reports whether a state is some stack's version, or else a backup.
func (l *life) isKept(ids []string, asBackup bool) bool { return l.kept(asBackup)[fmt.Sprint(ids)] }

func (l *life) kept(asBackup bool) set {
	states := set{"[]": true}
	for _, key := range l.Keys(jobs.Main, map[bool]string{false: keys.Histories, true: keys.Backups}[asBackup]) {
		if name, isEntry := strings.CutSuffix(key, ".history.json"); isEntry {
			states[fmt.Sprint(jobs.IDs(l.Object(jobs.Main, name+".checkpoint.json")))] = true
		} else if asBackup {
			states[fmt.Sprint(jobs.IDs(l.Object(jobs.Main, key)))] = true
		}
	}
	return states
}

func (l *life) ended(j *jobs.Job, errand string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dead[j.ID] {
		return
	}
	l.logf("%s (%s) ends: %v %s", j.ID, errand, err, j.Said())
	l.advised = append(l.advised, jobs.Advised(err)...)
	l.rescued = l.rescued || err == nil && strings.HasPrefix(errand, "rescue")
}

func (l *life) paste(url, line string) {
	j := l.job(part{errand: errand{name: "advice"}}, nil).At(url)
	err := j.Paste(line)
	l.logf("%s pastes %s: %v %s", j.ID, line, err, j.Said())
	if errors.Is(err, jobs.ErrUnknownCommand) {
		l.failf("%v", err)
	}
}

// followAdvice runs what the failed jobs printed, however late that is, and then what `status` prints until it is content.
func (l *life) followAdvice() {
	for _, line := range l.advised {
		l.paste(jobs.Main, line)
	}
	const rounds = 4
	for round := 0; ; round++ {
		var left []string
		for _, url := range []string{jobs.Main, jobs.Mirror} {
			for _, stack := range lifeStacks {
				_, advised, err := l.Job().At(url).Status(stack)
				if err != nil {
					l.failf("the status of %s cannot be had: %v", stack, err)
				}
				if advised.Condition == "" || advised.Condition == advice.Clean || l.isOrphan(url, stack) {
					continue
				}
				if left = append(left, fmt.Sprint(url, " ", stack, ": ", advised)); advised.Condition == advice.Damaged {
					l.failf("%s is reported as damaged: %v", stack, advised)
				}
				for _, line := range advised.Next {
					l.paste(url, line)
				}
			}
		}
		if len(left) == 0 || l.broken != nil {
			return
		}
		if round == rounds {
			l.failf("the advice leads nowhere: %v", left)
			return
		}
	}
}

// isOrphan reports the part of a history whose stack has gone. It is no stack, and only a person can choose between
// restoring and removing it.
func (l *life) isOrphan(url, stack string) bool {
	facts, _, _ := l.Job().At(url).Status(stack)
	marked, _ := errors.AsType[*versions.MarkedError](facts.Problem)
	if marked == nil || facts.Head.Exists() {
		return false
	}
	source, _, _ := l.Job().Status(stack)
	if marked.IsRename() {
		return marked.Abandoned
	}
	return !source.Head.Exists() && (source.HasOnlyHistory || source.Problem != nil || len(l.Keys(jobs.Main, jobs.Layout(stack).BackupFolder())) == 0) ||
		l.isAnotherStack(source.Head, marked)
}

func (l *life) isAnotherStack(source *head.Head, marked *versions.MarkedError) bool {
	return source.Exists() && versions.AreOtherStacks(source.Checkpoint.Lineage, marked.Lineage)
}

// checkAtRest writes each stack once more, which must work and must keep the state that it replaces.
func (l *life) checkAtRest() {
	var managed []string
	for _, stack := range lifeStacks {
		if l.broken != nil || l.Object(jobs.Main, jobs.CheckpointKey(stack)) == nil {
			continue
		}
		managed = append(managed, l.Holds(jobs.Main, stack)...)
		if err := l.job(part{errand: errand{name: "last"}}, nil).Add(stack, "last-"+stack); err != nil {
			l.failf("%s takes no write: %v", stack, err)
		}
		past, _ := l.History(jobs.Main, stack)
		for _, v := range past.Versions {
			// A prune that is killed, or upstream's part of a removal, may have deleted one of the two.
			if v.Checkpoint.Key == "" && !l.deletes {
				l.failf("version %d of %s has no state", v.Number, stack)
			}
		}
	}
	kept := l.kept(false)
	for state := range l.committed {
		if !kept[state] && !l.excused[state] {
			l.failf("the state %s is in no version", state)
		}
	}
	for _, id := range l.managed {
		if !slices.Contains(managed, id) {
			l.failf("%s is no longer managed", id)
		}
	}
	if l.rescued && l.managed != nil && !slices.Contains(managed, "rescued") && !slices.Contains(managed, "rescued?rescued") {
		l.failf("the id in the rescue file is in no state: %v", managed)
	}
	for _, stack := range lifeStacks {
		layout, copied := jobs.Layout(stack), l.Object(jobs.Mirror, jobs.CheckpointKey(stack))
		if copied == nil && l.Object(jobs.Mirror, layout.MarkKey()) == nil && len(l.Versions(jobs.Mirror, stack)) > 0 {
			l.failf("the mirror has a part of the history of %s, and nothing says so", stack)
		}
	}
}
