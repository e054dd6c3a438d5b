package servers

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
)

// S3Quirks are the ways in which real services depart from Amazon S3, as switches for the kind S3.
type S3Quirks uint

// The switches.
const (
	// IgnoresIfNoneMatch lets a create overwrite a key.
	IgnoresIfNoneMatch S3Quirks = 1 << iota
	// IgnoresIfMatch lets a replace or a delete go ahead at any version.
	IgnoresIfMatch
	// IgnoresIfMatchOnAbsentKey lets a replace make a key, as MinIO of January 2025 does.
	IgnoresIfMatchOnAbsentKey
	// FailsEveryIfMatch refuses a replace at the right version too.
	FailsEveryIfMatch
	// MatchesOnlyBareETags refuses an If-Match with quotes, as some versions of Ceph do.
	MatchesOnlyBareETags
	// RejectsConditions answers 501 to a conditional write, as Backblaze B2 and Alibaba OSS do.
	RejectsConditions
	// RejectsConditionalDeletes answers 501 to a delete with If-Match, and takes the conditions of uploads.
	RejectsConditionalDeletes
	// IgnoresCopyCondition copies a source at any version, as Ceph does.
	IgnoresCopyCondition
	// RejectsCopies answers 501 to CopyObject.
	RejectsCopies
	// RejectsBatchDeletes answers 501 to DeleteObjects.
	RejectsBatchDeletes
	// ThrottlesEachKey answers 429 to an upload within a second of the key's last, as Cloudflare R2 does.
	ThrottlesEachKey
	// WeakensETags marks the ETags of reads as weak, as a proxy that compresses does.
	WeakensETags
	// RequiresChecksums refuses an upload with no checksum, as a bucket with Object Lock does.
	RequiresChecksums
	// ReportsVersioning says that the bucket is versioned. It keeps no versions.
	ReportsVersioning
	// RemembersDeletedKeys answers 412 to the create of a key that a single delete has removed, as RustFS does.
	RemembersDeletedKeys

	// IgnoresConditions is Garage.
	IgnoresConditions = IgnoresIfNoneMatch | IgnoresIfMatch
	// VersionedCeph16 is Ceph 16 on a bucket with versioning.
	VersionedCeph16 = IgnoresIfNoneMatch | FailsEveryIfMatch | IgnoresCopyCondition | ReportsVersioning
)

// Intercept is for [Options.Intercept].
func (q S3Quirks) Intercept(next http.Handler) http.Handler {
	return &quirkyS3{quirks: q, next: next, written: map[string]time.Time{}}
}

type quirkyS3 struct {
	quirks S3Quirks
	next   http.Handler

	// uploading admits one upload at a time where an answer depends on the last.
	uploading sync.Mutex
	written   map[string]time.Time
	deleted   sync.Map
}

func (s *quirkyS3) has(quirk S3Quirks) bool { return s.quirks&quirk != 0 }

func (s *quirkyS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isCopy := r.Header.Get("X-Amz-Copy-Source") != ""
	switch {
	case r.URL.Query().Has("versioning") && s.has(ReportsVersioning):
		fmt.Fprint(w, "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
	case r.URL.Query().Has("delete") && s.has(RejectsBatchDeletes), isCopy && s.has(RejectsCopies):
		WriteS3Error(w, http.StatusNotImplemented, "NotImplemented")
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		s.read(w, r)
	case r.Method == http.MethodPut && !isCopy:
		s.upload(w, r)
	default:
		if s.has(IgnoresCopyCondition) {
			r.Header.Del("X-Amz-Copy-Source-If-Match")
		}
		s.write(w, r)
	}
}

func (s *quirkyS3) read(w http.ResponseWriter, r *http.Request) {
	reply := s.ask(r)
	if etag := reply.Header().Get("ETag"); etag != "" && s.has(WeakensETags) {
		reply.Header().Set("ETag", "W/"+etag)
	}
	pass(w, reply)
}

func (s *quirkyS3) upload(w http.ResponseWriter, r *http.Request) {
	if s.has(RequiresChecksums) && r.Header.Get("Content-Md5")+r.Header.Get("X-Amz-Checksum-Crc32") == "" {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<Error><Code>InvalidRequest</Code><Message>Content-MD5 OR x-amz-checksum- HTTP header is required "+
			"for Put Object requests with Object Lock parameters</Message></Error>")
		return
	}
	s.uploading.Lock()
	defer s.uploading.Unlock()
	if s.has(ThrottlesEachKey) && time.Since(s.written[r.URL.Path]) < time.Second {
		WriteS3Error(w, http.StatusTooManyRequests, "TooManyRequests")
		return
	}
	if s.has(IgnoresIfMatchOnAbsentKey) &&
		s.ask(httptest.NewRequest(http.MethodHead, r.URL.EscapedPath(), nil)).Code == http.StatusNotFound {
		r.Header.Del("If-Match")
	}
	reply := httptest.NewRecorder()
	s.write(reply, r)
	if reply.Code == http.StatusOK {
		s.written[r.URL.Path] = time.Now()
	}
	pass(w, reply)
}

func (s *quirkyS3) write(w http.ResponseWriter, r *http.Request) {
	if s.has(IgnoresIfNoneMatch) {
		r.Header.Del("If-None-Match")
	}
	if s.has(IgnoresIfMatch) {
		r.Header.Del("If-Match")
	}
	if r.Method == http.MethodDelete {
		s.deleted.Store(r.URL.Path, true)
	}
	_, wasDeleted := s.deleted.Load(r.URL.Path)
	switch etag := r.Header.Get("If-Match"); {
	case s.has(RejectsConditions) && etag+r.Header.Get("If-None-Match") != "",
		s.has(RejectsConditionalDeletes) && etag != "" && r.Method == http.MethodDelete:
		WriteS3Error(w, http.StatusNotImplemented, "NotImplemented")
	case s.has(FailsEveryIfMatch) && etag != "", s.has(MatchesOnlyBareETags) && strings.Contains(etag, `"`),
		s.has(RemembersDeletedKeys) && wasDeleted && r.Header.Get("If-None-Match") != "":
		WriteS3Error(w, http.StatusPreconditionFailed, "PreconditionFailed")
	default:
		if s.has(MatchesOnlyBareETags) && etag != "" {
			r.Header.Set("If-Match", `"`+etag+`"`)
		}
		s.next.ServeHTTP(w, r)
	}
}

func (s *quirkyS3) ask(r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.next.ServeHTTP(reply, r)
	return reply
}

func pass(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}
