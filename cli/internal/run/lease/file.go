package lease

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/ciutil"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// The lengths that a lease may have.
const (
	MinLength = time.Second
	MaxLength = 24 * time.Hour
)

// maxFileSize is the most that is read of a lock. Anything larger still counts as one.
const maxFileSize = 64 << 10

// File is upstream's lock file, with more fields that upstream ignores.
type File struct {
	PID       int       `json:"pid"`
	Username  string    `json:"username"`
	Hostname  string    `json:"hostname"`
	Timestamp time.Time `json:"timestamp"`
	Lease     *Terms    `json:"lease,omitempty"`
	CIJob     string    `json:"ciJob,omitempty"`
	// Reason makes the lock a hold, and Pass is the hash of what lets its holder go on working.
	Reason string `json:"reason,omitempty"`
	Pass   string `json:"passSha256,omitempty"`
}

// Terms are a holder's promise to rewrite its lock.
type Terms struct {
	// Seconds is how long the lock must go unchanged before a waiter may take it.
	Seconds float64 `json:"seconds"`
	// Renewals makes each rewrite differ.
	Renewals int `json:"renewals"`
	// Machine is the same for processes that share process ids.
	Machine string `json:"machine,omitempty"`
}

func (t *Terms) duration() time.Duration { return time.Duration(t.Seconds * float64(time.Second)) }

// Self describes this process.
func Self() File {
	// Containers often run under an id that has no name.
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return File{PID: os.Getpid(), Username: name, Hostname: host, Timestamp: time.Now(), CIJob: ciutil.DetectVars().BuildURL}
}

// machine is empty where the system cannot tell one process table from another.
var machine = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	table, tableErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || tableErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + "/" + table
})

func (f File) encode() []byte {
	data, _ := json.Marshal(f) // Strings, numbers and the present time always marshal.
	return data
}

// decodeFile returns nil for what is not a lock file. Terms that make no sense are no terms.
func decodeFile(data []byte) *File {
	var f File
	if len(data) > maxFileSize || json.Unmarshal(data, &f) != nil {
		return nil
	}
	if f.Lease != nil && (f.Lease.Seconds < MinLength.Seconds() || f.Lease.Seconds > MaxLength.Seconds()) {
		f.Lease = nil
	}
	return &f
}

// Liveness is a guess at whether a holder still runs. It is advice for people: no lock is taken on it.
type Liveness string

// The guesses.
const (
	Alive   Liveness = "alive"
	Gone    Liveness = "gone"
	Unknown Liveness = "unknown"
)

// Holder is one object in a stack's lock folder.
type Holder struct {
	Key string
	// File is nil if the object is not a readable lock file.
	File *File
	// Silence is how long ago the object was last written.
	Silence time.Duration
	// Doing is how far its run has got, where that has been looked up.
	Doing string

	version store.Version
}

func (h Holder) leased() bool { return h.File != nil && h.File.Lease != nil }

// exited is true only of a process that ran here. Machines that were started from one snapshot share a boot id, so
// the host's name must agree too.
func (h Holder) exited() bool {
	host, _ := os.Hostname()
	return h.leased() && h.File.PID > 0 && machine() != "" && h.File.Lease.Machine == machine() && h.File.Hostname == host &&
		errors.Is(syscall.Kill(h.File.PID, 0), syscall.ESRCH)
}

// Lease is the length of the holder's lease, or zero.
func (h Holder) Lease() time.Duration {
	if !h.leased() {
		return 0
	}
	return h.File.Lease.duration()
}

// Liveness guesses whether the holder still runs.
func (h Holder) Liveness() Liveness {
	switch {
	case !h.leased():
		return Unknown
	case h.exited() || h.Silence > h.Lease():
		return Gone
	default:
		return Alive
	}
}

// Origin is upstream's words for a readable lock.
func (h Holder) Origin() string {
	return fmt.Sprintf("created by %s@%s (pid %d) at %s",
		terminal.Text(h.File.Username), terminal.Text(h.File.Hostname), h.File.PID, h.File.Timestamp.Format(time.RFC3339))
}

// String starts with upstream's words, and adds what the lease tells.
func (h Holder) String() string {
	if h.File == nil {
		return "it is empty or not readable, as a killed process can leave it"
	}
	if h.IsHold() {
		return fmt.Sprintf("held by %s@%s since %s: %s", terminal.Text(h.File.Username), terminal.Text(h.File.Hostname),
			h.File.Timestamp.Format(time.RFC3339), terminal.Text(h.File.Reason))
	}
	who := h.Origin()
	silence := max(h.Silence, 0).Round(time.Second)
	switch {
	case h.Liveness() == Unknown:
		return who + "; it has no lease to tell whether its holder still runs"
	case h.Liveness() == Alive:
		return fmt.Sprintf("%s; its holder still renews it (last %s ago)", who, silence)
	case h.exited():
		return who + "; its holder has exited and no longer renews it"
	default:
		return fmt.Sprintf("%s; its holder no longer renews it (last %s ago)", who, silence)
	}
}

// Details has a whole line, after indent, for each further thing that is known.
func (h Holder) Details(indent string) (lines string) {
	if h.Doing != "" {
		lines = indent + "Doing: " + h.Doing + "\n"
	}
	if h.File != nil && h.File.CIJob != "" {
		lines += indent + "CI job: " + terminal.Text(h.File.CIJob) + "\n"
	}
	return lines
}
