package lease

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stored is the format that every later version must read.
const stored = `{"pid":7,"username":"ana","hostname":"ci","timestamp":"2026-01-02T03:04:05Z",` +
	`"lease":{"seconds":60,"renewals":3,"machine":"elsewhere"}}`

func TestTheStoredFormat(t *testing.T) {
	file := decodeFile([]byte(stored))
	require.Equal(t, &File{
		PID: 7, Username: "ana", Hostname: "ci", Timestamp: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Lease: &Terms{Seconds: 60, Renewals: 3, Machine: "elsewhere"},
	}, file)
	assert.Equal(t, stored, string(file.encode()))
}

// checkAnyBytes holds for whatever is in a lock folder.
func checkAnyBytes(t *testing.T, data []byte) Holder {
	holder := Holder{File: decodeFile(data)}
	if holder.leased() {
		assert.GreaterOrEqual(t, holder.File.Lease.duration(), MinLength, "%q", data)
		assert.LessOrEqual(t, holder.File.Lease.duration(), MaxLength, "%q", data)
	}
	assert.False(t, strings.ContainsFunc(holder.String(), func(r rune) bool { return !unicode.IsPrint(r) }), "%q", data)
	return holder
}

func TestATruncatedFileHasNoLease(t *testing.T) {
	for size := range len(stored) {
		assert.Equal(t, Unknown, checkAnyBytes(t, []byte(stored[:size])).Liveness(), size)
	}
}

func TestAFlippedBitChangesTheLeaseOnlyInItsOwnDigits(t *testing.T) {
	digits := strings.Index(stored, ":60") + 1
	for bit := range 8 * len(stored) {
		data, offset := bytes.Clone([]byte(stored)), bit/8
		data[offset] ^= 1 << (bit % 8)
		if holder := checkAnyBytes(t, data); holder.leased() && offset != digits && offset != digits+1 {
			assert.Equal(t, time.Minute, holder.File.Lease.duration(), "%q", data)
		}
	}
}

func FuzzLockFile(f *testing.F) {
	for _, seed := range []string{stored, "", "null", `{"username":"\u001b[2J","lease":{"seconds":1e-12}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyBytes(t, data) })
}

func TestOnlyAProcessOfThisMachineIsKnownToHaveExited(t *testing.T) {
	child := exec.Command("true")
	require.NoError(t, child.Run())
	liveness := func(pid int, machine string) Liveness {
		return Holder{File: &File{PID: pid, Hostname: Self().Hostname, Lease: &Terms{Seconds: 60, Machine: machine}}}.Liveness()
	}
	assert.Equal(t, Alive, liveness(os.Getpid(), machine()))
	assert.Equal(t, Alive, liveness(child.Process.Pid, "elsewhere"))
	assert.Equal(t, Alive, liveness(child.Process.Pid, ""))
	assert.Equal(t, machine() != "", liveness(child.Process.Pid, machine()) == Gone)
}
