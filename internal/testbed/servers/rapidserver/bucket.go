package rapidserver

import (
	"bytes"
	"context"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Options are fixed for a bucket's life.
type Options struct {
	// WriteInterval is the least time between two creations or replacements of one object name. An earlier one
	// is refused as the service's 429 is. Appends and deletions are not limited.
	WriteInterval time.Duration
	// OnRequest is called before each round trip, with the bytes that it uploads.
	OnRequest func(uploaded int64)
	// Redirect sends each stream that comes without a routing token away to fetch one.
	Redirect bool
	// NoFinalizeTime leaves that time out of a stream's last reply, as Google's storage-testbench does.
	NoFinalizeTime bool
}

// Request describes one round trip: a call, or the messages of a write stream up to one that is answered.
type Request struct {
	// Method is the gRPC method, such as MoveObject.
	Method string
	// Object is the name or prefix that the request is about. For a move it is the destination.
	Object   string
	Uploaded int64
	// Takeover marks the opening of a stream on an existing object, and Finalize the end of one.
	Takeover, Finalize bool
	// HasHandle marks a Takeover that is only the reconnection of an earlier writer.
	HasHandle bool
}

// Faults fail round trips with the gRPC status errors that they return. They may block, and may use the bucket.
type Faults struct {
	// Before refuses a request.
	Before func(Request) error
	// After loses the reply to a request that has taken effect.
	After func(Request) error
	// Damage may change an upload's bytes once their checksums for the journey have been checked.
	Damage func(data []byte)
}

// Object is the durable state of an object.
type Object struct {
	Data      []byte
	Updated   time.Time
	Finalized bool
}

type object struct {
	Object
	generation int64
	checksum   uint32
	// writer is the one stream that may append.
	writer *writeStream
}

// Bucket is a zonal bucket. Its exported methods bypass Options and Faults.
type Bucket struct {
	Name    string
	options Options
	faults  atomic.Pointer[Faults]

	mu         sync.Mutex
	objects    map[string]*object
	folders    map[string]bool
	written    map[string]time.Time
	streams    map[*writeStream]context.CancelFunc
	generation int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func newBucket(name string, options Options) *Bucket {
	b := &Bucket{
		Name: name, options: options, objects: map[string]*object{}, folders: map[string]bool{},
		written: map[string]time.Time{}, streams: map[*writeStream]context.CancelFunc{},
	}
	b.SetFaults(Faults{})
	return b
}

// SetFaults replaces the bucket's faults.
func (b *Bucket) SetFaults(faults Faults) { b.faults.Store(&faults) }

// KillStreams breaks every open write stream as a lost connection would, and returns how many there were.
func (b *Bucket) KillStreams() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, kill := range b.streams {
		kill()
	}
	return len(b.streams)
}

// Names returns the names of all objects, sorted.
func (b *Bucket) Names() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.objects))
}

// Folders returns the names of all folders, sorted. Each ends in a slash.
func (b *Bucket) Folders() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.folders))
}

// Get returns a copy of an object.
func (b *Bucket) Get(name string) (Object, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o, ok := b.objects[name]
	if !ok {
		return Object{}, false
	}
	return Object{Data: append([]byte{}, o.Data...), Updated: o.Updated, Finalized: o.Finalized}, true
}

// Put creates or replaces an object.
func (b *Bucket) Put(name string, state Object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state.Data = bytes.Clone(state.Data)
	b.place(name, &object{Object: state, checksum: crc32.Checksum(state.Data, castagnoli)})
}

// Delete removes an object if it exists.
func (b *Bucket) Delete(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.objects, name)
}

// roundTrip runs apply atomically, between the hooks. The methods below it need the lock that it takes.
func (b *Bucket) roundTrip(request Request, apply func() error) error {
	if b.options.OnRequest != nil {
		b.options.OnRequest(request.Uploaded)
	}
	faults := b.faults.Load()
	if faults.Before != nil {
		if err := faults.Before(request); err != nil {
			return err
		}
	}
	b.mu.Lock()
	err := apply()
	b.mu.Unlock()
	if err == nil && faults.After != nil {
		return faults.After(request)
	}
	return err
}

func (b *Bucket) place(name string, o *object) {
	b.generation++
	o.generation = b.generation
	b.objects[name] = o
	for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
		b.folders[folder+"/"] = true
	}
}

// find returns the object of that name. A generation of zero matches any.
func (b *Bucket) find(name string, generation int64) (*object, error) {
	if o, ok := b.objects[name]; ok && (generation == 0 || generation == o.generation) {
		return o, nil
	}
	return nil, status.Errorf(codes.NotFound, "No such object: %s/%s", b.Name, name)
}

// checkGeneration tests the condition in a request's field, if it is set. An absent object has generation zero.
func (b *Bucket) checkGeneration(name string, request message, field string) error {
	var generation int64
	if o, ok := b.objects[name]; ok {
		generation = o.generation
	}
	if request.has(field) && request.number(field) != generation {
		return status.Error(codes.FailedPrecondition, "At least one of the pre-conditions you specified did not hold.")
	}
	return nil
}

// admitWrite counts a write against its name's rate.
func (b *Bucket) admitWrite(name string) error {
	if b.options.WriteInterval == 0 {
		return nil
	}
	if time.Since(b.written[name]) < b.options.WriteInterval {
		return status.Errorf(codes.ResourceExhausted, "The object %s exceeded the rate limit for mutations.", name)
	}
	b.written[name] = time.Now()
	return nil
}

func (b *Bucket) describe(name string, o *object) message {
	resource := newMessage(api+"Object", fields{
		"bucket": bucketPrefix + b.Name, "name": name, "generation": o.generation, "metageneration": int64(1),
		"storage_class": "RAPID", "create_time": o.Updated, "update_time": o.Updated,
	})
	if o.Finalized {
		resource.set(fields{
			"size": int64(len(o.Data)), "finalize_time": o.Updated,
			"checksums": newMessage(api+"ObjectChecksums", fields{"crc32c": o.checksum}),
		})
	}
	return resource
}
