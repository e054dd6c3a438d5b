package journal

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Root holds the logs of every stack.
const Root = ".pulumi/journal/"

// Options are upstream's settings for what is written beside a checkpoint.
type Options struct {
	Compression       encoding.Compression
	RetainCheckpoints bool
	DisableBackups    bool
	// UpstreamsRole says that the role may have only the rights that upstream needs, as with journaling off.
	UpstreamsRole bool
}

// Stack is one stack's objects in a store.
type Stack struct {
	Store store.Store
	// Optional is Store for the requests that a command can do without. It may be nil.
	Optional store.Store
	Project  string
	Name     string
	Options  Options
	// Surroundings go into each version that is made.
	Surroundings Surroundings
	// Clock stamps versions. It may be nil.
	Clock func() time.Time
	// Warn is told of trouble that does not stop the work. It may be called from any goroutine.
	Warn func(message string)
	// FindRescued returns the state that the run of an epoch saved outside the store, or nil. It may be nil.
	FindRescued func(epoch wal.ID) *Rescued
}

// FullName is the name that --stack takes in any folder.
func (s *Stack) FullName() tokens.QName {
	return tokens.QName("organization/" + s.Project + "/" + s.Name)
}

// Command spells out a `pulumi state journal` command for this stack.
func (s *Stack) Command(verb string) string {
	return fmt.Sprintf("pulumi state journal %s --stack %s", verb, s.FullName())
}

// AsReader is the same stack for a role that may have only upstream's rights.
func (s *Stack) AsReader() *Stack {
	reader := *s
	reader.Options.UpstreamsRole = true
	return &reader
}

// HasOwnFolders is false for a name such as "..", whose folders are those of other stacks.
func (s *Stack) HasOwnFolders() bool {
	isPlain := func(name string) bool { return name != "." && name != ".." && !strings.ContainsAny(name, `/\`) }
	return isPlain(s.Project) && isPlain(s.Name)
}

// HistoryFolder holds upstream's record of each update.
func (s *Stack) HistoryFolder() string { return s.path("history") + "/" }

// BackupFolder holds upstream's backups, and a folder for each archived journal.
func (s *Stack) BackupFolder() string { return s.path("backups") + "/" }

func (s *Stack) path(area string) string { return ".pulumi/" + area + "/" + s.Project + "/" + s.Name }

func (s *Stack) checkpointKey(compression encoding.Compression) string {
	return s.path("stacks") + ".json" + compression.Ext()
}

// DefaultKey is where this process would put a new checkpoint.
func (s *Stack) DefaultKey() string { return s.checkpointKey(s.Options.Compression) }

func (s *Stack) logRoot() string { return Root + s.Project + "/" + s.Name + "/" }

func (s *Stack) log(epoch wal.ID) wal.Log {
	return wal.Log{Store: s.Store, Root: s.logRoot(), Epoch: epoch}
}

func (s *Stack) archiveFolder(epoch wal.ID) string {
	return s.BackupFolder() + "journal-" + epoch.String() + "/"
}

func (s *Stack) warnf(format string, args ...any) {
	if s.Warn != nil {
		s.Warn(fmt.Sprintf(format, args...))
	}
}
