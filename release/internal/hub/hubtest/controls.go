package hubtest

import (
	"net/http"
	"slices"
)

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Tag creates or moves a tag.
func (s *Server) Tag(tag, commit string) { s.locked(func() { s.tags[tag] = commit }) }

// AddDraft adds a draft, even if the tag has one: GitHub allows that.
func (s *Server) AddDraft(tag string) { s.locked(func() { s.add(tag, true) }) }

// DeleteDraft deletes a tag's draft, which stays in the list for a while.
func (s *Server) DeleteDraft(tag string) {
	s.locked(func() {
		s.beforeChange()
		s.releases = slices.DeleteFunc(s.releases, func(r *release) bool { return r.Tag == tag && r.Draft })
	})
}

// Put adds or replaces an asset.
func (s *Server) Put(tag, name string, data []byte) {
	s.locked(func() { s.store(byTag(s.releases, tag), name, "uploaded", data) })
}

// PutUnfinished leaves what a failed upload does.
func (s *Server) PutUnfinished(tag, name string) {
	s.locked(func() { s.store(byTag(s.releases, tag), name, "starter", nil) })
}

// Remove deletes an asset.
func (s *Server) Remove(tag, name string) { s.locked(func() { byTag(s.releases, tag).remove(name) }) }

// Assets returns the bytes of a release's assets.
func (s *Server) Assets(tag string) map[string][]byte {
	all := map[string][]byte{}
	s.locked(func() {
		for _, a := range byTag(s.releases, tag).assets {
			all[a.Name] = a.data
		}
	})
	return all
}

// Public reports whether a tag has a published release.
func (s *Server) Public(tag string) (public bool) {
	s.locked(func() {
		r := byTag(s.releases, tag)
		public = r != nil && !r.Draft
	})
	return public
}

// Site is the value for GITHUB_SERVER_URL.
func (s *Server) Site() string { return s.ui }

// Downloads is the folder from which anybody can get a published release's assets.
func (s *Server) Downloads(tag string) string {
	return s.ui + "/" + s.repository + "/releases/download/" + tag
}

// TakeWrites returns the requests that could change something since the last call, as "METHOD asset".
func (s *Server) TakeWrites() (writes []string) {
	s.locked(func() { writes, s.writes = s.writes, nil })
	return writes
}

// Before runs hook ahead of each request. A status other than 0 becomes the whole reply.
func (s *Server) Before(hook func(*http.Request) (status int)) { s.locked(func() { s.hook = hook }) }
