// Package checkpoint reads and writes the object that holds a stack's state, which is either clean or guarded.
//
// Both are upstream's envelope. A clean one may carry more fields, which upstream ignores:
//
//	{"version":3,"consumedJournal":"<epoch>","consumedEntries":9,"lineage":"<id>","bodySha256":"<hash>",
//	 "convertedFrom":"dev.json","moving":true,"checkpoint":<body>}
//
// A guard wraps the last clean body in a feature that upstream does not know, and so refuses:
//
//	{"version":4,"features":["unfinished-journal-v1"],"unfinishedJournal":<Guard>,"checkpoint":<body>}
package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	skimmer "github.com/segmentio/encoding/json"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	// Format is the version of the guard, and of the manifest and records that it stands for.
	Format = 1

	guardVersion       = 4
	guardFeaturePrefix = "unfinished-journal-"
	guardFeature       = guardFeaturePrefix + "v1"
	foreignFeature     = "pulumiJournalingV1"
	bodyField          = `,"checkpoint":`
)

var (
	// ErrForeignGuard marks an unfinished update of another fork, whose journal we cannot read.
	ErrForeignGuard = errors.New("it holds an unfinished update from another journaling fork of Pulumi (feature " +
		foreignFeature + "); recover it with the CLI that wrote it")
	// ErrNewerFormat marks a guard that a later release wrote.
	ErrNewerFormat = errors.New("its journal is in a newer format than this CLI reads; " +
		"upgrade pulumi-journaling and run the command again")
)

// Guard says which journal a guarded checkpoint waits for.
type Guard struct {
	Format     int    `json:"format"`
	Epoch      wal.ID `json:"epoch"`
	BodySHA256 string `json:"bodySha256"`
	// Version and Features are those of the clean checkpoint that the body came from.
	Version   int                `json:"version"`
	Features  []string           `json:"features,omitempty"`
	Kind      apitype.UpdateKind `json:"kind"`
	User      string             `json:"user"`
	Host      string             `json:"host"`
	PID       int                `json:"pid"`
	StartedAt time.Time          `json:"startedAt"`
	Lineage   wal.ID             `json:"lineage,omitzero"`
}

// Checkpoint is the last clean state of a stack, with the guard on it if there is one.
type Checkpoint struct {
	Version  int
	Features []string
	Body     json.RawMessage

	Guard *Guard
	// Consumed names the epoch whose work a clean checkpoint holds. An edit gets a new ID, so that no two writes have
	// the same bytes. It is zero if upstream's code wrote the checkpoint.
	Consumed wal.ID
	// ConsumedEntries is how many of that epoch's entries it holds, or zero if that is not known.
	ConsumedEntries int
	// Lineage tells the stack from any other that has had its name, and follows it through a rename, a copy and an
	// undelete. It is zero if upstream's code, or a release before lineages, wrote the checkpoint.
	Lineage wal.ID
	// ConvertedFrom names the sibling object of which this is a copy under another compression.
	ConvertedFrom string
	// Moving marks a copy that will be written again without ConvertedFrom once its original is deleted. The first
	// release did not do that, so its copies lack the mark.
	Moving bool

	// storedHash is what the header says of the body, if it says anything.
	storedHash string
	// isSerialized is set if the body is known to come from upstream's types, and so to parse.
	isSerialized bool

	hash      once[string]
	parsed    once[*apitype.CheckpointV3]
	canonical once[*Summary]
	// verdict is that of the integrity check, once any parse has made it.
	verdict atomic.Pointer[error]
}

// once is a value that is worked out when it is first needed.
type once[T any] struct {
	sync.Once
	value T
	err   error
}

func (o *once[T]) get(work func() (T, error)) (T, error) {
	o.Do(func() { o.value, o.err = work() })
	return o.value, o.err
}

// GuardError is a guard that does not hold together. Checkpoint has as much of it as could be read.
type GuardError struct {
	Reason     string
	Checkpoint *Checkpoint
}

func (e *GuardError) Error() string { return e.Reason }

type header struct {
	Version       int             `json:"version"`
	Features      []string        `json:"features,omitempty"`
	Guard         json.RawMessage `json:"unfinishedJournal,omitempty"`
	Consumed      wal.ID          `json:"consumedJournal,omitzero"`
	Entries       int             `json:"consumedEntries,omitempty"`
	Lineage       wal.ID          `json:"lineage,omitzero"`
	BodySHA256    string          `json:"bodySha256,omitempty"`
	ConvertedFrom string          `json:"convertedFrom,omitempty"`
	Moving        bool            `json:"moving,omitempty"`
}

// borrowed is a [json.RawMessage] that points into the input of [json.Unmarshal], and saves a copy of the state.
type borrowed []byte

func (b *borrowed) UnmarshalJSON(data []byte) error {
	*b = slices.Clip(data)
	return nil
}

// Decode reads a stored checkpoint, compressed or not. The result may share the bytes of stored.
func Decode(stored []byte) (*Checkpoint, error) {
	data, err := Decompress(stored)
	if err != nil {
		return nil, err
	}
	if own := decodeOwn(data); own != nil {
		return own, nil
	}
	var envelope struct {
		header
		Body borrowed `json:"checkpoint"`
	}
	if err := json.Unmarshal(data, &envelope); err != nil {
		return nil, err
	}
	guarded := slices.ContainsFunc(envelope.Features, func(f string) bool {
		return strings.HasPrefix(f, guardFeaturePrefix)
	})
	switch {
	case slices.Contains(envelope.Features, foreignFeature):
		return nil, ErrForeignGuard
	case guarded || envelope.Guard != nil:
		return decodeGuard(envelope.header, json.RawMessage(envelope.Body))
	case envelope.Version < apitype.DeploymentSchemaVersionCurrent:
		return decodeOutdated(data)
	}
	return envelope.clean(envelope.Body), nil
}

func (h header) clean(body []byte) *Checkpoint {
	return &Checkpoint{
		Version: h.Version, Features: h.Features, Body: body, Consumed: h.Consumed, ConsumedEntries: h.Entries,
		ConvertedFrom: h.ConvertedFrom, Moving: h.Moving, Lineage: h.Lineage, storedHash: h.BodySHA256,
	}
}

// decodeOwn spares two passes over a clean checkpoint of ours, whose hash shows where its body ends and that it is JSON.
// It returns nil for any other.
func decodeOwn(data []byte) *Checkpoint {
	const longestHeader = 1 << 10
	front, _, found := bytes.Cut(data[:min(len(data), longestHeader)], []byte(bodyField))
	var h header
	if !found || json.Unmarshal(append(slices.Clip(front), '}'), &h) != nil || h.BodySHA256 == "" || h.Guard != nil ||
		h.Version < apitype.DeploymentSchemaVersionCurrent || supported(h.Version, h.Features) != nil {
		return nil
	}
	body, ends := bytes.CutSuffix(data[len(front)+len(bodyField):], []byte("}"))
	if c := h.clean(slices.Clip(body)); ends && c.Hash() == h.BodySHA256 {
		return c
	}
	return nil
}

func decodeGuard(h header, body json.RawMessage) (*Checkpoint, error) {
	guard := &Guard{}
	err := json.Unmarshal(h.Guard, guard)
	c := &Checkpoint{Version: guard.Version, Features: guard.Features, Body: body, Guard: guard, Lineage: guard.Lineage}
	switch {
	// A later format names itself in both places. In one alone, it is damage.
	case guard.Format > Format && !slices.Contains(h.Features, guardFeature):
		return nil, fmt.Errorf("%w (it is in format %d)", ErrNewerFormat, guard.Format)
	case err != nil || guard.Format != Format || guard.Epoch.IsZero() ||
		h.Version != guardVersion || !slices.Equal(h.Features, []string{guardFeature}):
		return nil, &GuardError{Reason: "the record of its unfinished update is not readable", Checkpoint: c}
	case c.Hash() != guard.BodySHA256:
		return nil, &GuardError{Reason: "the state in it does not match its hash", Checkpoint: c}
	}
	return c, nil
}

// decodeOutdated has upstream bring a schema of long ago up to date, so that every body has one shape.
func decodeOutdated(data []byte) (*Checkpoint, error) {
	state, version, features, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(encoding.JSON, data)
	if err != nil {
		return nil, err
	}
	return New(state.Stack, apitype.TypedDeployment{Deployment: state.Latest, Version: version, Features: features})
}

// New returns a clean checkpoint of a deployment.
func New(name tokens.QName, deployment apitype.TypedDeployment) (*Checkpoint, error) {
	body, err := Marshal(apitype.CheckpointV3{Stack: name, Latest: deployment.Deployment})
	if err != nil {
		return nil, fmt.Errorf("serializing the checkpoint: %w", err)
	}
	c := &Checkpoint{Version: deployment.Version, Features: deployment.Features, Body: body, isSerialized: true}
	c.canonical.Do(func() { c.canonical.value = summaryOf(deployment.Deployment) })
	c.judge(deployment.Deployment)
	return c, nil
}

// Serialized returns a clean checkpoint of what upstream has serialized.
func Serialized(state *apitype.VersionedCheckpoint) *Checkpoint {
	return &Checkpoint{Version: state.Version, Features: state.Features, Body: state.Checkpoint, isSerialized: true}
}

// Enclose makes a checkpoint of a deployment, without the passes and copies with which upstream would compact it. It
// returns nil unless that is on one line, as all are that the CLI serializes.
func Enclose(name tokens.QName, deployment *apitype.UntypedDeployment) *apitype.VersionedCheckpoint {
	if bytes.ContainsRune(deployment.Deployment, '\n') || !skimmer.Valid(deployment.Deployment) {
		return nil
	}
	body, _ := Marshal(apitype.CheckpointV3{Stack: name}) // It is a string.
	body = slices.Concat(body[:len(body)-1], []byte(`,"latest":`), deployment.Deployment, []byte("}"))
	return &apitype.VersionedCheckpoint{Version: deployment.Version, Features: deployment.Features, Checkpoint: body}
}

func (c *Checkpoint) judge(state *apitype.DeploymentV3) {
	if c.verdict.Load() == nil {
		c.verdict.Store(new(snapshot.VerifyIntegrity(state)))
	}
}

// Unguarded returns the state and its lineage alone. If damage has taken its version, it gets the oldest that can hold it.
func (c *Checkpoint) Unguarded() *Checkpoint {
	return &Checkpoint{Version: max(c.Version, apitype.DeploymentSchemaVersionCurrent), Features: c.Features, Body: c.Body, Lineage: c.Lineage}
}

// Holding gives a state the version and features of c, and those of another from which it has taken parts.
func (c *Checkpoint) Holding(state *apitype.DeploymentV3, version int, features []string) apitype.TypedDeployment {
	return apitype.TypedDeployment{
		Deployment: state, Version: max(c.Unguarded().Version, version),
		Features: slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Features, features)))),
	}
}

// Clone is Unguarded with the marks of the write that made it.
func (c *Checkpoint) Clone() *Checkpoint {
	clone := c.Unguarded()
	clone.Consumed, clone.ConsumedEntries = c.Consumed, c.ConsumedEntries
	return clone
}

// Hash identifies the body.
func (c *Checkpoint) Hash() string {
	hash, _ := c.hash.get(func() (string, error) { return hashOf(c.Body), nil })
	return hash
}

func hashOf(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// ChangedOutside reports a body that is no longer the one that this CLI wrote under the same header. White space does
// not count.
func (c *Checkpoint) ChangedOutside() bool {
	if c.storedHash == "" || c.storedHash == c.Hash() {
		return false
	}
	var compact bytes.Buffer
	return json.Compact(&compact, c.Body) != nil || c.storedHash != hashOf(compact.Bytes())
}

// Integrity returns why the body does not parse, or fails upstream's integrity check.
func (c *Checkpoint) Integrity() error {
	if c.verdict.Load() == nil {
		if c.isSerialized || c.storedHash == c.Hash() {
			outline, err := c.Outline()
			if err != nil {
				return err
			}
			c.judge(outline)
		} else if _, err := c.Parsed(); err != nil {
			return err
		}
	}
	return *c.verdict.Load()
}

// MayHavePending is false, with no parsing, for nearly every state that has no pending operation.
func (c *Checkpoint) MayHavePending() bool {
	return bytes.Contains(c.Body, []byte(`"pending_operations"`))
}

// Parsed parses the body once for all who only look at it. The result must not be changed.
func (c *Checkpoint) Parsed() (*apitype.CheckpointV3, error) {
	return c.parsed.get(c.State)
}

// State parses the body afresh, so that the caller may change what it gets.
func (c *Checkpoint) State() (*apitype.CheckpointV3, error) {
	if err := supported(c.Version, c.Features); err != nil {
		return nil, err
	}
	state := &apitype.CheckpointV3{}
	if err := json.Unmarshal(c.Body, state); err != nil {
		return nil, err
	}
	c.judge(state.Latest)
	return state, nil
}

// supported has upstream judge a version and features on an empty body, which saves two passes over the real one.
func supported(version int, features []string) error {
	probe := Checkpoint{Version: version, Features: features, Body: []byte("{}")}
	_, _, _, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(encoding.JSON, probe.plain())
	return err
}

// Encode returns the bytes to store.
func (c *Checkpoint) Encode(compression encoding.Compression) ([]byte, error) {
	return Compress(c.plain(), compression)
}

// plain splices the body in as it is, since its hash must survive.
func (c *Checkpoint) plain() []byte {
	h := header{
		Version: c.Version, Features: c.Features,
		Consumed: c.Consumed, Entries: c.ConsumedEntries, ConvertedFrom: c.ConvertedFrom, Moving: c.Moving, Lineage: c.Lineage,
	}
	if !c.Consumed.IsZero() {
		h.BodySHA256 = c.Hash()
	}
	if c.Guard != nil {
		h = header{Version: guardVersion, Features: []string{guardFeature}}
		h.Guard, _ = Marshal(c.Guard) // Strings, numbers and the present time always marshal.
	}
	fields, _ := Marshal(h)
	return slices.Concat(fields[:len(fields)-1], []byte(bodyField), c.Body, []byte("}"))
}

// Marshal writes JSON as upstream's backend does: compact, and with no HTML escapes.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}
