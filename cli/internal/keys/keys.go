// Package keys names every object in a backend. docs/dev/protocol.md draws the tree.
package keys

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// The folders of a backend, and what lies at its top.
const (
	Root      = ".pulumi/"
	Meta      = Root + "meta.yaml"
	Stacks    = Root + "stacks/"
	Locks     = Root + "locks/"
	Journals  = Root + "journal/"
	Histories = Root + "history/"
	Backups   = Root + "backups/"
	// Scratch is in no folder that Pulumi lists. In a lock folder, a staged object would count as a lock.
	Scratch = Root + "tmp/"
)

const (
	// Bak follows a checkpoint's key in that of the state before it.
	Bak = ".bak"
	// JSON is a pattern for the end of a JSON object's name, under any compression.
	JSON = `\.json(?:\.gz|\.zst)?`
	// ScratchStack stands for the stack in the doctor's keys, which a kill can leave behind. No stack can have that name.
	ScratchStack = "~doctor"
)

// Compressions are those that a checkpoint's key can name.
var Compressions = []encoding.Compression{encoding.CompressionNone, encoding.CompressionGzip, encoding.CompressionZstd}

// These match what follows the stack's name.
var (
	backupName   = regexp.MustCompile(`^\.(\d+)` + JSON + `$`)
	retainedName = regexp.MustCompile(`^` + JSON + `\.\d+$`)
	bakName      = regexp.MustCompile(`^` + JSON + `\.bak$`)
)

// stateKey matches a checkpoint, and a state that is between two names.
var stateKey = regexp.MustCompile(`^` + regexp.QuoteMeta(Stacks) + `([^/]+)/([^/]+)(?:` + JSON + `|\.json\.renaming)$`)

// StackOf returns the stack whose present state a key holds, and false for any other key.
func StackOf(key string) (Layout, bool) {
	match := stateKey.FindStringSubmatch(key)
	if match == nil {
		return Layout{}, false
	}
	return Layout{match[1], match[2]}, true
}

// Layout names one stack's objects.
type Layout struct {
	Project string `json:"project"`
	Name    string `json:"name"`
}

// FullName is the name that --stack takes in any folder.
func (l Layout) FullName() tokens.QName {
	return tokens.QName("organization/" + l.Project + "/" + l.Name)
}

// HasOwnFolders is false for a name such as "..", whose folders are those of other stacks.
func (l Layout) HasOwnFolders() bool {
	isPlain := func(name string) bool { return name != "." && name != ".." && !strings.ContainsAny(name, `/\`) }
	return isPlain(l.Project) && isPlain(l.Name)
}

func (l Layout) in(folder string) string { return folder + l.Project + "/" + l.Name }

// BesideCheckpoint starts the key of the checkpoint, and of each of the stack's objects in the same folder.
func (l Layout) BesideCheckpoint() string { return l.in(Stacks) + "." }

// CheckpointKey with no compression starts the others, and the keys of the .bak and the summary. One listing finds all.
func (l Layout) CheckpointKey(compression encoding.Compression) string {
	return l.in(Stacks) + ".json" + compression.Ext()
}

// SummaryKey is where the checkpoint's counts are.
func (l Layout) SummaryKey() string { return l.in(Stacks) + ".json.summary" }

// MarkKey is where a rename or a copy says that it has begun, and not ended.
func (l Layout) MarkKey() string { return l.in(Stacks) + ".json.unfinished" }

// RenamingKey is where a rename keeps the state while neither name has a checkpoint.
func (l Layout) RenamingKey() string { return l.in(Stacks) + ".json.renaming" }

// TagsKey is where upstream keeps the stack's tags.
func (l Layout) TagsKey() string { return l.in(Stacks) + ".pulumi-tags" }

// JournalFolder holds a folder for each log.
func (l Layout) JournalFolder() string { return l.in(Journals) + "/" }

// HistoryFolder holds upstream's record of each update.
func (l Layout) HistoryFolder() string { return l.in(Histories) + "/" }

// BackupFolder holds upstream's backups, and the archives.
func (l Layout) BackupFolder() string { return l.in(Backups) + "/" }

// ArchivePrefix starts each [Layout.ArchiveFolder].
func (l Layout) ArchivePrefix() string { return l.BackupFolder() + "journal-" }

// ArchiveFolder holds what was set aside.
func (l Layout) ArchiveFolder(id fmt.Stringer) string { return l.ArchivePrefix() + id.String() + "/" }

// RemovalKey is where the note of a removal is.
func (l Layout) RemovalKey() string { return l.BackupFolder() + l.Name + ".removed" }

// ReceiptKey is where the target of a copy has its receipt.
func (l Layout) ReceiptKey() string { return l.BackupFolder() + l.Name + ".copied" }

// BackupKey names a backup as upstream does.
func (l Layout) BackupKey(stamp int64, compression encoding.Compression) string {
	return fmt.Sprintf("%s%s.%d.json%s", l.BackupFolder(), l.Name, stamp, compression.Ext())
}

// BackupStamp returns the nanosecond in a backup's name, and false for any other key.
func (l Layout) BackupStamp(key string) (stamp int64, isBackup bool) {
	match := matchAfter(key, l.BackupFolder()+l.Name, backupName)
	if match != nil {
		stamp, _ = strconv.ParseInt(match[1], 10, 64) // On overflow it is the largest, and so the newest.
	}
	return stamp, match != nil
}

// IsBackup reports whether a key is one of the checkpoints that updates leave in the backup folder.
func (l Layout) IsBackup(key string) bool {
	return matchAfter(key, l.BackupFolder()+l.Name, backupName) != nil
}

// IsBak reports whether a key is the stack's .bak, under any compression.
func (l Layout) IsBak(key string) bool { return matchAfter(key, l.in(Stacks), bakName) != nil }

// IsRetained reports whether a key is one of the checkpoints that upstream's setting keeps.
func (l Layout) IsRetained(key string) bool {
	return matchAfter(key, l.in(Stacks), retainedName) != nil
}

func matchAfter(key, prefix string, name *regexp.Regexp) []string {
	if rest, isOurs := strings.CutPrefix(key, prefix); isOurs {
		return name.FindStringSubmatch(rest)
	}
	return nil
}

// KeyIn returns the key that one of the stack's objects has under another name.
func (l Layout) KeyIn(other Layout, key string) string {
	for _, area := range []struct{ from, to, separator string }{
		{l.HistoryFolder(), other.HistoryFolder(), "-"}, {l.BackupFolder(), other.BackupFolder(), "."},
	} {
		if name, isInside := strings.CutPrefix(key, area.from); isInside {
			if rest, isNamed := strings.CutPrefix(name, l.Name+area.separator); isNamed && !strings.Contains(name, "/") {
				name = other.Name + area.separator + rest
			}
			return area.to + name
		}
	}
	return other.in(Stacks) + strings.TrimPrefix(key, l.in(Stacks))
}

// CompressionOf returns the compression that a checkpoint's key names.
func CompressionOf(key string) encoding.Compression {
	for _, compression := range Compressions[1:] {
		if strings.HasSuffix(key, compression.Ext()) {
			return compression
		}
	}
	return encoding.CompressionNone
}

// Named returns the stack that a name stands for in a project: STACK, organization/STACK or organization/PROJECT/STACK.
func Named(name, project string) Layout {
	parts := strings.Split(name, "/")
	if len(parts) == 3 {
		project = parts[1]
	}
	return Layout{project, parts[len(parts)-1]}
}
