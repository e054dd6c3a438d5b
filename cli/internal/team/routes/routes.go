// Package routes reads from a project's file where each stack lives.
package routes

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
)

const (
	stackVariable, projectVariable = "${stack}", "${project}"
	// OnlyTheMap is the backend.url of a project whose rules are all under `backends`. Upstream's CLI cannot open it.
	OnlyTheMap = "file:///${backends}"
	// anyName stands for a part of a name that is not known, and can be in no real one.
	anyName = "~any~"
)

// Rule gives the URL of the stacks that it matches.
type Rule struct {
	// Key is as the file has it, and Line is where.
	Key  string
	Line int
	// URL may have the variables. The path of a file:// URL is absolute.
	URL string

	project, stack string
}

// Map is the rules of one project.
type Map struct {
	// File is the project's file, and Project its name.
	File, Project string
	// URL is backend.url, as the file has it.
	URL   string
	Rules []Rule
}

// Route is where one stack lives, and why.
type Route struct {
	Rule
	// Backend is the URL with its variables filled in.
	Backend string
}

// Where names a rule, as in "Pulumi.yaml:7 (prod)".
func (m *Map) Where(r Rule) string {
	return fmt.Sprintf("%s:%d (%s)", filepath.Base(m.File), r.Line, r.Key)
}

// Matching returns the route that each rule would give a stack.
func (m *Map) Matching(stack keys.Layout) (found []Route) {
	fill := strings.NewReplacer(stackVariable, stack.Name, projectVariable, stack.Project)
	for _, r := range m.Rules {
		// A rule's pattern has been checked, and only a star is special in it.
		inProject, _ := path.Match(r.project, stack.Project)
		if isStack, _ := path.Match(r.stack, stack.Name); isStack && inProject {
			found = append(found, Route{r, fill.Replace(r.URL)})
		}
	}
	return found
}

// Route takes the most specific rule. The order of the file does not count, since tools that rewrite it do not keep that.
func (m *Map) Route(stack keys.Layout) (Route, error) {
	if !stack.HasOwnFolders() {
		return Route{}, fmt.Errorf("%q cannot be a stack's name", stack.FullName())
	}
	matching := m.Matching(stack)
	best := slices.DeleteFunc(slices.Clone(matching), func(r Route) bool {
		return slices.ContainsFunc(matching, func(other Route) bool { return other.beats(r.Rule) })
	})
	if len(best) == 0 {
		return Route{}, fmt.Errorf("%s says where each stack lives, and has no rule for %s/%s. Check the name, or add one under `backends`",
			filepath.Base(m.File), stack.Project, stack.Name)
	}
	for _, other := range best {
		if other.Backend != best[0].Backend {
			return Route{}, fmt.Errorf("%s and %s both match %s/%s, and neither is more specific. Add a rule for %[3]s/%[4]s",
				m.Where(best[0].Rule), m.Where(other.Rule), stack.Project, stack.Name)
		}
	}
	return best[0], nil
}

// beats reports whether a rule is more specific than another in one part of the name, and no less in the other.
func (r Rule) beats(other Rule) bool {
	byProject, byStack := cmp.Compare(specificity(r.project), specificity(other.project)), cmp.Compare(specificity(r.stack), specificity(other.stack))
	return min(byProject, byStack) >= 0 && byProject+byStack > 0
}

func specificity(pattern string) int {
	if !isPattern(pattern) {
		return math.MaxInt
	}
	return len(strings.ReplaceAll(pattern, "*", ""))
}

func isPattern(text string) bool { return strings.Contains(text, "*") }

// Backends returns each URL that a rule gives to any combination of some names, and of those that the rules have.
func (m *Map) Backends(known []keys.Layout) (urls []string) {
	projects, stacks := []string{m.Project}, []string{}
	for _, r := range m.Rules {
		projects, stacks = append(projects, r.project), append(stacks, r.stack)
		if !strings.Contains(r.URL, "${") {
			urls = append(urls, r.URL)
		}
	}
	for _, r := range m.Rules {
		// Any name that the pattern matches will do for a part that the URL does not have.
		fits := func(names []string, pattern, variable string) []string {
			if !isPattern(pattern) || !strings.Contains(r.URL, variable) {
				return []string{strings.ReplaceAll(pattern, "*", anyName)}
			}
			return slices.DeleteFunc(slices.Clone(names), isPattern)
		}
		candidates := slices.Clone(known)
		for _, project := range fits(projects, r.project, projectVariable) {
			for _, stack := range fits(stacks, r.stack, stackVariable) {
				candidates = append(candidates, keys.Layout{Project: project, Name: stack})
			}
		}
		for _, stack := range candidates {
			if route, err := m.Route(stack); err == nil && !strings.Contains(route.Backend, anyName) {
				urls = append(urls, route.Backend)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(urls)))
}
