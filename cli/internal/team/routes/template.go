package routes

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
)

// Folders is a URL whose variables are in its path: a place that can be listed, and the names to go down by.
type Folders struct {
	Parent string
	Below  []string
}

// Folders returns false for a rule with no variable in a path of folders, or with one before that.
func (r Rule) Folders() (Folders, bool) {
	address, query, hasQuery := strings.Cut(r.URL, "?")
	scheme, rest, _ := strings.Cut(address, "://")
	parts := strings.Split(strings.TrimRight(rest, "/"), "/")
	first := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(part, "${") })
	if first < 1 || scheme == "postgres" || strings.Contains(query, "${") {
		return Folders{}, false
	}
	f := Folders{Parent: scheme + "://" + strings.Join(parts[:first], "/") + "/", Below: parts[first:]}
	if hasQuery {
		f.Parent += "?" + query
	}
	return f, true
}

// Match fills in the parts of a stack's name that a folder's name gives, if it fits the template.
func Match(template, folder string, known keys.Layout) (keys.Layout, bool) {
	group := func(name, value string) string {
		if value != "" {
			return regexp.QuoteMeta(value)
		}
		return "(?P<" + name + ">.+)"
	}
	pattern := regexp.MustCompile("^" + strings.NewReplacer(
		regexp.QuoteMeta(stackVariable), group("stack", known.Name), regexp.QuoteMeta(projectVariable), group("project", known.Project),
	).Replace(regexp.QuoteMeta(template)) + "$")
	match := pattern.FindStringSubmatch(folder)
	if at := pattern.SubexpIndex("stack"); match != nil && at > 0 {
		known.Name = match[at]
	}
	if at := pattern.SubexpIndex("project"); match != nil && at > 0 {
		known.Project = match[at]
	}
	return known, match != nil
}

// Complete gives a name that was found in part whatever else lets the rule match it.
func (m *Map) Complete(r Rule, found keys.Layout) keys.Layout {
	project := m.Project
	if isOwn, _ := path.Match(r.project, project); !isOwn {
		project = strings.ReplaceAll(r.project, "*", anyName)
	}
	return keys.Layout{Project: cmp.Or(found.Project, project), Name: cmp.Or(found.Name, strings.ReplaceAll(r.stack, "*", anyName))}
}

// UpstreamOpens reports whether upstream's CLI would take backend.url as it stands, variables and all. It cannot where they
// are in a host's name or a database's, or in a folder's that it is not told to make.
func (m *Map) UpstreamOpens() bool {
	u, err := url.Parse(m.URL)
	switch {
	case err != nil:
		return false
	case u.Scheme == "file":
		return u.Query().Has("create_dir")
	default:
		return u.Scheme != "postgres" || !strings.Contains(u.Path, "${")
	}
}
