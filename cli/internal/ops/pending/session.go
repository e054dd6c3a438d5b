package pending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/autonaming"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
)

const (
	defaultCallTimeout = time.Minute
	// passTimeout bounds one pass over all operations.
	passTimeout      = 10 * time.Minute
	progressInterval = 2 * time.Second
)

// Options are what a [Session] needs.
type Options struct {
	Secrets secrets.Provider
	Plugins Plugins
	// Wait is how long the cloud is given to show a resource, before it is taken to be absent.
	Wait time.Duration

	// Autonamer is the stack's `pulumi:autonaming`, if it has any.
	Autonamer autonaming.Autonamer
	// CallTimeout bounds each call to a provider. It is a minute by default.
	CallTimeout time.Duration
	// Progress is given a line now and then. It is optional.
	Progress func(string)
}

// Session is a decrypted state and its providers.
type Session struct {
	options  Options
	records  *records
	snapshot *deploy.Snapshot
	cloud    *cloud

	texts   func() map[resource.URN]string
	origins memo[opInput, origin]
	sights  memo[family, sight]
	echoes  memo[family, bool]
	schemas memo[string, listable]
}

// Open decrypts a deployment, which it never changes. Providers start when they are first needed.
func Open(ctx context.Context, deployment *apitype.DeploymentV3, options Options) (*Session, error) {
	snapshot, err := stack.DeserializeDeploymentV3(ctx, *deployment, options.Secrets)
	if err != nil {
		return nil, fmt.Errorf("providers need the stack's secrets, which could not be read: %w", err)
	}
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	s := &Session{options: options, records: newRecords(withPlainCode(deployment, snapshot)), snapshot: snapshot}
	s.texts = sync.OnceValue(s.records.gatherTexts)
	s.cloud = &cloud{
		plugins: options.Plugins, snapshot: snapshot, slots: make(chan struct{}, maxCalls),
		callTimeout: cmp.Or(options.CallTimeout, defaultCallTimeout),
	}
	return s, nil
}

// operation returns an operation's resource as it is stored, and decrypted.
func (s *Session) operation(op int) (apitype.ResourceV3, *pkgresource.State) {
	return s.records.PendingOperations[op].Resource, s.snapshot.PendingOperations[op].Resource
}

func (s *Session) newFinding(op int) Finding {
	stored := s.records.PendingOperations[op]
	if isClaimed(stored) {
		stored.Type = apitype.OperationTypeCreating
	}
	step := replay.PendingStep(stored)
	return Finding{Operation: step.Operation, URN: step.URN, Verdict: Unknown, Action: Left, Evidence: []string{}, op: op}
}

// Resolve looks into every pending operation. Its only error is that of ctx.
func (s *Session) Resolve(ctx context.Context) ([]Finding, error) {
	started := time.Now()
	operations := s.records.PendingOperations
	findings, searches := make([]Finding, len(operations)), make([]*search, len(operations))
	look := func(ops []int) {
		r := &round{Session: s}
		s.each(ctx, len(ops), func(ctx context.Context, i int) {
			if op := ops[i]; isCreate(operations[op]) && !isOnlyInState(operations[op].Resource) {
				searches[op] = r.search(ctx, op)
			} else {
				findings[op] = s.refresh(ctx, op)
			}
		})
		for _, f := range s.judge(ctx, slices.DeleteFunc(slices.Clone(searches), func(found *search) bool { return found == nil })) {
			findings[f.op] = f
		}
	}
	var all, unseen []int
	for op := range operations {
		all = append(all, op)
	}
	look(all)

	// A cloud may not show at once what it has just made.
	for op, found := range searches {
		if found != nil && !found.isBlocked && (found.isListed || len(found.missing) > 0) &&
			!slices.ContainsFunc(found.hits, func(h hit) bool { return h.from != nil || h.generated != "" }) {
			unseen = append(unseen, op)
		}
	}
	if len(unseen) > 0 && s.options.Wait > 0 {
		s.options.Progress(fmt.Sprintf("%d not found so far; giving the cloud %s to show them", len(unseen), s.options.Wait))
		select {
		case <-time.After(time.Until(started.Add(s.options.Wait))):
			look(unseen)
		case <-ctx.Done():
		}
	}
	return findings, context.Cause(ctx)
}

// each runs count look-ups side by side. The cloud bounds their calls.
func (s *Session) each(ctx context.Context, count int, look func(context.Context, int)) {
	ctx, cancel := context.WithTimeoutCause(ctx, passTimeout, errors.New("the time for look-ups ran out"))
	defer cancel()
	var done atomic.Int64
	var group sync.WaitGroup
	// Few start at once, so that progress is steady and a timeout leaves most of them whole.
	running := make(chan struct{}, 2*maxCalls)
	for i := range count {
		group.Go(func() {
			running <- struct{}{}
			look(ctx, i)
			<-running
			done.Add(1)
		})
	}
	finished := make(chan struct{})
	go func() {
		group.Wait()
		close(finished)
	}()
	for ticks := time.Tick(progressInterval); ; {
		select {
		case <-finished:
			return
		case <-ticks:
			s.options.Progress(fmt.Sprintf("looked up %d of %d", done.Load(), count))
		}
	}
}

// refresh settles an operation that is not a create in some cloud.
func (s *Session) refresh(ctx context.Context, op int) Finding {
	f, kind := s.newFinding(op), s.records.PendingOperations[op].Type
	stored, _ := s.operation(op)
	subject := subjectOf(s.snapshot, s.snapshot.PendingOperations[op])
	switch {
	case isOnlyInState(stored):
		f.conclude(Moot, Cleared, "it exists only in the state")
	case kind != apitype.OperationTypeUpdating && kind != apitype.OperationTypeDeleting:
		f.conclude(Moot, Cleared, "it changes nothing in the cloud")
	case subject == nil || subject.PendingReplacement:
		f.conclude(Moot, Cleared, "the state no longer has its resource")
	default:
		f.ID = subject.ID
		var err error
		switch f.read, err = s.cloud.read(ctx, subject, subject.ID, subject.Inputs, subject.Outputs); {
		case err != nil:
			f.conclude(Unknown, Left, "reading %s failed: %v", f.ID, err)
		case f.read != nil:
			f.conclude(Present, Refreshed, "%s is there", f.ID)
		case s.sight(ctx, subject) == blind:
			f.conclude(Unknown, Left, blindEvidence)
		default:
			f.conclude(Absent, Refreshed, "%s is gone", f.ID)
		}
	}
	return f
}

// subjectOf returns the resource of a pending update or delete. An update has no id, and may have a new URN.
func subjectOf(snapshot *deploy.Snapshot, op pkgresource.Operation) *pkgresource.State {
	for _, state := range snapshot.Resources {
		isNamed := state.URN == op.Resource.URN || slices.Contains(op.Resource.Aliases, state.URN)
		if op.Type == pkgresource.OperationTypeDeleting {
			if state.ID == op.Resource.ID && state.Delete == op.Resource.Delete && (isNamed || state.Type == op.Resource.Type && state.Provider == op.Resource.Provider) {
				return state
			}
		} else if isNamed && !state.Delete {
			return state
		}
	}
	return nil
}
