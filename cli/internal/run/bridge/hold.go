package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// passFolder, in PULUMI_HOME, has a file for each pass that this user was given.
const passFolder = "holds"

func passFiles() []string {
	folder, _ := workspace.GetPulumiPath(passFolder) // With no home, there are none.
	kept, _ := os.ReadDir(folder)
	var files []string
	for _, entry := range kept {
		files = append(files, filepath.Join(folder, entry.Name()))
	}
	return files
}

func passIn(file string) string {
	pass, _ := os.ReadFile(file) // One that cannot be read opens nothing.
	return strings.TrimSpace(string(pass))
}

func (b *Backend) passes() []string {
	passes := strings.Fields(b.Settings.HoldPass)
	for _, file := range passFiles() {
		passes = append(passes, passIn(file))
	}
	return passes
}

// Hold stops every later command that changes the stack, but this user's. It returns the file that has the pass, and any
// run that began earlier.
func (s *Stack) Hold(ctx context.Context, reason string) (passFile string, running []lease.Holder, err error) {
	holds, _ := s.Holds(ctx) // The write meets the same error.
	for _, file := range passFiles() {
		// A new reason must not shut out the jobs that have the pass.
		if slices.ContainsFunc(holds, func(h lease.Holder) bool { return h.Opens(passIn(file)) }) {
			running, err = s.lock.Hold(ctx, reason, passIn(file))
			return file, running, err
		}
	}
	pass := wal.NewID().String()
	passFile, err = workspace.GetPulumiPath(passFolder, fmt.Sprintf("%s-%s-%.7s", s.Project, s.Name, wal.NewID()))
	if err == nil {
		err = os.MkdirAll(filepath.Dir(passFile), 0o700)
	}
	if err == nil {
		err = os.WriteFile(passFile, []byte(pass+"\n"), 0o600)
	}
	if err != nil {
		return "", nil, fmt.Errorf("the pass that lets you go on working cannot be kept; set PULUMI_HOME to a folder that you may write: %w", err)
	}
	if running, err = s.lock.Hold(ctx, reason, pass); errors.As(err, new(*lease.HeldError)) {
		_ = os.Remove(passFile) // One that stays opens nothing.
	}
	return passFile, running, err
}

// Holds returns the holds on the stack's name.
func (s *Stack) Holds(ctx context.Context) ([]lease.Holder, error) { return s.lock.Holds(ctx) }

// IsOwn reports a hold that this user may work under.
func (s *Stack) IsOwn(hold lease.Holder) bool { return s.lock.IsOwn(hold) }

// EndHold removes one, and forgets its pass.
func (s *Stack) EndHold(ctx context.Context, hold lease.Holder) error {
	if err := s.lock.End(ctx, hold); errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("the hold has changed meanwhile, and was left as it is; see `%s`", advice.Journal(s.Layout, "status"))
	} else if err != nil {
		return err
	}
	for _, file := range passFiles() {
		if hold.Opens(passIn(file)) {
			_ = os.Remove(file) // One that stays opens nothing.
		}
	}
	return nil
}

// whileHeldAsWell keeps the new name of a held stack held, from before a rename. The old name is free once that has ended.
func (s *Stack) whileHeldAsWell(ctx context.Context, renamed *Stack, rename func() error) error {
	holds, err := s.Holds(ctx)
	if err == nil && len(holds) > 0 {
		err = renamed.lock.PutHold(ctx, holds[0])
	}
	if err == nil {
		err = rename()
	}
	if err == nil && len(holds) > 0 {
		err = s.lock.End(ctx, holds[0])
	}
	return err
}

// SparesHold keeps `pulumi cancel`, which our advice names, from ending a hold along with a dead run's lock.
func (b *Backend) SparesHold(ctx context.Context, key string) bool {
	parts := strings.Split(strings.TrimPrefix(key, keys.Locks), "/")
	if !b.Invocation.traits.Cancels || len(parts) != 4 {
		return false
	}
	s := b.Stack(parts[1], parts[2])
	holds, err := s.Holds(ctx)
	at := slices.IndexFunc(holds, func(h lease.Holder) bool { return h.Key == key })
	if at >= 0 {
		b.warn(fmt.Sprintf("the stack stays %s\n%s", holds[at], advice.OnHold(s.Layout)))
	}
	return at >= 0 || err != nil && parts[3] == lease.HoldName
}
