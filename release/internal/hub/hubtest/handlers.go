package hubtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Every tag is annotated, so its commit takes a second request.
const tagObject = "annotated-"

func (s *Server) getRef(w http.ResponseWriter, r *http.Request) {
	commit, ok := s.tags[r.PathValue("tag")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	reply(w, map[string]any{"object": map[string]string{"type": "tag", "sha": tagObject + commit}})
}

func (s *Server) getTag(w http.ResponseWriter, r *http.Request) {
	commit := strings.TrimPrefix(r.PathValue("object"), tagObject)
	reply(w, map[string]any{"object": map[string]string{"type": "commit", "sha": commit}})
}

func (s *Server) listReleases(w http.ResponseWriter, r *http.Request) {
	if page := r.URL.Query().Get("page"); s.staleFor > 0 && (page == "" || page == "1") {
		s.staleFor--
	}
	if s.staleFor > 0 {
		replyPage(w, r, visibleOf(s.stale, r))
	} else {
		replyPage(w, r, s.visible(r))
	}
}

func (s *Server) getRelease(w http.ResponseWriter, r *http.Request) {
	if rel := byID(s.visible(r), r.PathValue("id")); rel != nil {
		reply(w, rel)
	} else {
		http.NotFound(w, r)
	}
}

func (s *Server) createRelease(w http.ResponseWriter, r *http.Request) {
	var asked release
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.beforeChange()
	w.WriteHeader(http.StatusCreated)
	reply(w, s.add(asked.Tag, asked.Draft))
}

func (s *Server) editRelease(w http.ResponseWriter, r *http.Request) {
	rel := byID(s.releases, r.PathValue("id"))
	if rel == nil {
		http.NotFound(w, r)
		return
	}
	edited := *rel
	if rel.Draft {
		edited.Tag = fmt.Sprintf("untagged-%d", rel.ID)
	}
	if err := json.NewDecoder(r.Body).Decode(&edited); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.beforeChange()
	*rel = edited
	reply(w, rel)
}

// getBelowReleases serves three patterns that overlap, which ServeMux would refuse.
func (s *Server) getBelowReleases(w http.ResponseWriter, r *http.Request) {
	a, b := r.PathValue("a"), r.PathValue("b")
	if rel := byID(s.visible(r), a); rel != nil && b == "assets" {
		replyPage(w, r, rel.assets)
	} else if rel := byTag(s.releases, b); a == "tags" && rel != nil && !rel.Draft {
		reply(w, rel)
	} else if _, found := findAsset(s.visible(r), b); a == "assets" && found != nil {
		s.redirect(w, r, found)
	} else {
		http.NotFound(w, r)
	}
}

func (s *Server) redirect(w http.ResponseWriter, r *http.Request, a *asset) {
	http.Redirect(w, r, fmt.Sprintf("%s/blobs/%d?signature=secret", s.storage, a.ID), http.StatusFound)
}

func (s *Server) getBlob(w http.ResponseWriter, r *http.Request) {
	_, a := findAsset(s.releases, r.PathValue("id"))
	if a == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(a.data)))
	_, _ = w.Write(a.data)
}

func (s *Server) publicDownload(w http.ResponseWriter, r *http.Request) {
	rel := byTag(s.visible(r), r.PathValue("tag"))
	if rel == nil || rel.named(r.PathValue("name")) == nil {
		http.NotFound(w, r)
		return
	}
	s.redirect(w, r, rel.named(r.PathValue("name")))
}

func (s *Server) deleteAsset(w http.ResponseWriter, r *http.Request) {
	rel, a := findAsset(s.releases, r.PathValue("id"))
	if a == nil {
		http.NotFound(w, r)
		return
	}
	rel.remove(a.Name)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	rel, name := byID(s.releases, r.PathValue("id")), r.URL.Query().Get("name")
	data, err := io.ReadAll(r.Body)
	if err != nil || rel == nil || !rel.Draft || rel.named(name) != nil {
		http.Error(w, `{"message": "Validation Failed"}`, http.StatusUnprocessableEntity)
		return
	}
	w.WriteHeader(http.StatusCreated)
	reply(w, s.store(rel, name, "uploaded", data))
}
