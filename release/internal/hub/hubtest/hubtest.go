// Package hubtest is a loopback GitHub with the habits that trip clients: it pages its lists, lists releases
// as they were before a change, hides drafts from lookups by tag and from strangers, drops the tag of a draft that is
// edited without it, and redirects downloads to another host.
package hubtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// Token may write to the repository.
const Token = "loopback-token"

const (
	pageSize = 3
	// lag is how many readings of the list of releases miss a change.
	lag = 2
)

type release struct {
	ID        int64  `json:"id"`
	Tag       string `json:"tag_name"`
	Draft     bool   `json:"draft"`
	URL       string `json:"html_url"`
	UploadURL string `json:"upload_url"`
	assets    []*asset
}

type asset struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Size  int    `json:"size"`
	State string `json:"state"`
	data  []byte
}

// A Server holds one repository.
type Server struct {
	API string // the value for GITHUB_API_URL

	t                    testing.TB
	repository           string
	uploads, storage, ui string

	mu       sync.Mutex
	lastID   int64
	releases []*release
	// stale is the list of releases from before a change, for staleFor more readings.
	stale    []*release
	staleFor int
	tags     map[string]string
	writes   []string
	hook     func(*http.Request) (status int)
}

// New starts a server whose repository has enough old releases to fill pages.
func New(t testing.TB, repository string) *Server {
	s := &Server{t: t, repository: repository, tags: map[string]string{}}
	repo := "/repos/" + repository
	s.API = s.serve(true, map[string]http.HandlerFunc{
		"GET " + repo + "/git/ref/tags/{tag}":      s.getRef,
		"GET " + repo + "/git/tags/{object}":       s.getTag,
		"GET " + repo + "/releases":                s.listReleases,
		"POST " + repo + "/releases":               s.createRelease,
		"GET " + repo + "/releases/{id}":           s.getRelease,
		"PATCH " + repo + "/releases/{id}":         s.editRelease,
		"GET " + repo + "/releases/{a}/{b}":        s.getBelowReleases,
		"DELETE " + repo + "/releases/assets/{id}": s.deleteAsset,
	})
	s.uploads = s.serve(true, map[string]http.HandlerFunc{"POST " + repo + "/releases/{id}/assets": s.upload})
	s.storage = s.serve(false, map[string]http.HandlerFunc{"GET /blobs/{id}": s.getBlob})
	s.ui = s.serve(false, map[string]http.HandlerFunc{"GET /" + repository + "/releases/download/{tag}/{name}": s.publicDownload})
	for i := range 2*pageSize + 1 {
		s.add(fmt.Sprintf("v0.0.%d", i), false)
	}
	return s
}

func (s *Server) serve(takesToken bool, routes map[string]http.HandlerFunc) string {
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.HandleFunc(pattern, handler)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !takesToken && r.Header.Get("Authorization") != "" {
			s.t.Errorf("the token followed a redirect to %s", r.URL)
		}
		s.mu.Lock()
		hook := s.hook
		s.mu.Unlock()
		if hook != nil {
			if status := hook(r); status != 0 {
				_, _ = io.Copy(io.Discard, r.Body)
				w.WriteHeader(status)
				return
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.Method != http.MethodGet {
			if !trusted(r) {
				http.NotFound(w, r)
				return
			}
			s.writes = append(s.writes, r.Method+" "+r.URL.Query().Get("name"))
		}
		mux.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return server.URL
}

func trusted(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+Token }

func reply(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func replyPage[T any](w http.ResponseWriter, r *http.Request, all []T) {
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	start := min((max(page, 1)-1)*pageSize, len(all))
	end := min(start+pageSize, len(all))
	if end < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, max(page, 1)+1))
	}
	reply(w, all[start:end])
}

func (s *Server) add(tag string, draft bool) *release {
	s.lastID++
	r := &release{
		ID: s.lastID, Tag: tag, Draft: draft, URL: s.ui + "/tag/" + tag,
		UploadURL: fmt.Sprintf("%s/repos/%s/releases/%d/assets{?name,label}", s.uploads, s.repository, s.lastID),
	}
	s.releases = append(s.releases, r)
	return r
}

// beforeChange makes the list of releases lag.
func (s *Server) beforeChange() {
	s.stale, s.staleFor = nil, lag+1
	for _, r := range s.releases {
		s.stale = append(s.stale, new(*r))
	}
}

func (s *Server) visible(r *http.Request) []*release { return visibleOf(s.releases, r) }

func visibleOf(all []*release, r *http.Request) []*release {
	return slices.DeleteFunc(slices.Clone(all), func(rel *release) bool { return rel.Draft && !trusted(r) })
}

func byID(all []*release, id string) *release {
	for _, r := range all {
		if strconv.FormatInt(r.ID, 10) == id {
			return r
		}
	}
	return nil
}

func byTag(all []*release, tag string) *release {
	for _, r := range all {
		if r.Tag == tag {
			return r
		}
	}
	return nil
}

func findAsset(all []*release, id string) (*release, *asset) {
	for _, r := range all {
		for _, a := range r.assets {
			if strconv.FormatInt(a.ID, 10) == id {
				return r, a
			}
		}
	}
	return nil, nil
}

func (r *release) named(name string) *asset {
	for _, a := range r.assets {
		if a.Name == name {
			return a
		}
	}
	return nil
}

func (r *release) remove(name string) {
	r.assets = slices.DeleteFunc(r.assets, func(a *asset) bool { return a.Name == name })
}

func (s *Server) store(r *release, name, state string, data []byte) *asset {
	r.remove(name)
	s.lastID++
	a := &asset{ID: s.lastID, Name: name, Size: len(data), State: state, data: data}
	r.assets = append(r.assets, a)
	return a
}
