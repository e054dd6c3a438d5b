package routes

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_.*-]+$`)
	// mistyped finds what was meant for a variable, once the real ones are taken out.
	mistyped = regexp.MustCompile(`(?i)\$\{[^}]*\}?|[$%{(<]+ *(stack|project)\b`)
	schemes  = []string{"file", "s3", "gs", "azblob", "postgres"}
)

// Parse returns nil for a project that has no `backends`, and no variable in backend.url. file is absolute.
func Parse(file, project string, text []byte) (*Map, error) {
	var top struct {
		Backend  struct{ URL yaml.Node }
		Backends yaml.Node
		Others   map[string]yaml.Node `yaml:",inline"`
	}
	if err := yaml.Unmarshal(text, &top); err != nil {
		if !bytes.Contains(text, []byte("backends")) && !bytes.Contains(text, []byte("${")) {
			return nil, nil // Upstream has read it, as JSON that is no YAML.
		}
		return nil, fmt.Errorf("%s: %w", filepath.Base(file), err)
	}
	fallback, rules := resolved(&top.Backend.URL), resolved(&top.Backends)
	m := &Map{File: file, Project: project, URL: fallback.Value}
	for key, value := range top.Others {
		if strings.EqualFold(key, "backends") {
			return nil, m.errorAt(&value, "spell the key above `backends`, in lower case")
		}
	}
	isOnlyTheMap := m.URL == OnlyTheMap || m.URL == "file://${backends}"
	switch hasVariable := strings.Contains(m.URL, "${"); {
	case rules.IsZero() && !hasVariable:
		return nil, nil
	case rules.IsZero() && isOnlyTheMap:
		return nil, m.errorAt(fallback, "backend.url refers to `backends`, which the file does not have at its top level")
	case rules.IsZero():
	case rules.Kind != yaml.MappingNode || len(rules.Content) == 0:
		return nil, m.errorAt(rules, "`backends` must map names or patterns to URLs, as in `prod: s3://my-bucket`")
	case !hasVariable:
		return nil, m.errorAt(rules, "with `backends`, upstream's CLI must fail on this project, or it would make a second copy of a stack in "+
			"the wrong place. Set\n  backend:\n    url: "+OnlyTheMap+"\nand give any URL for all other stacks as the rule \"*\" under `backends`")
	}
	for pair := range slices.Chunk(rules.Content, 2) {
		if err := m.add(resolved(pair[0]), resolved(pair[1])); err != nil {
			return nil, err
		}
	}
	if isOnlyTheMap {
		return m, nil
	}
	err := m.add(&yaml.Node{Value: "*", Line: fallback.Line}, fallback)
	if err == nil {
		m.Rules[len(m.Rules)-1].Key = "backend.url"
	}
	return m, err
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func (m *Map) errorAt(node *yaml.Node, problem string) error {
	return fmt.Errorf("%s:%d: %s", filepath.Base(m.File), node.Line, problem)
}

// add never quotes the URL, which may hold a password.
func (m *Map) add(key, value *yaml.Node) error {
	r := Rule{Key: strings.TrimSpace(key.Value), Line: key.Line, URL: strings.TrimSpace(value.Value), project: "*"}
	parts := strings.Split(r.Key, "/")
	if len(parts) == 3 && parts[0] == "organization" {
		parts = parts[1:]
	}
	if r.stack = parts[len(parts)-1]; len(parts) == 2 {
		r.project = parts[0]
	}
	if len(parts) > 2 || r.project == "organization" || !namePattern.MatchString(r.project) || !namePattern.MatchString(r.stack) {
		return m.errorAt(key, fmt.Sprintf("%q is not STACK or PROJECT/STACK, in which * stands for any characters", r.Key))
	}
	if at := slices.IndexFunc(m.Rules, func(other Rule) bool { return other.project == r.project && other.stack == r.stack }); at >= 0 {
		return m.errorAt(key, fmt.Sprintf("this matches the same stacks as line %d. Remove one of them", m.Rules[at].Line))
	}
	password.Hide(r.URL)
	sample := strings.NewReplacer(stackVariable, "x", projectVariable, "x").Replace(r.URL)
	scheme, rest, _ := strings.Cut(sample, "://")
	_, parseErr := url.Parse(sample)
	switch {
	case value.Kind != yaml.ScalarNode || !slices.Contains(schemes, scheme) || rest == "":
		return m.errorAt(key, "give a URL that starts with file://, s3://, gs://, azblob:// or postgres://")
	case mistyped.MatchString(sample):
		return m.errorAt(key, "a URL's only variables are "+stackVariable+" and "+projectVariable+", spelled just so")
	case parseErr != nil || scheme != "file" && strings.ContainsFunc(sample, unicode.IsSpace):
		return m.errorAt(key, "the URL does not parse. Look for a space, or a special character that needs percent-encoding")
	}
	// The same file must mean the same folder from wherever in the project a command is run.
	if folder, isFile := strings.CutPrefix(r.URL, "file://"); isFile && !filepath.IsAbs(folder) && !strings.HasPrefix(folder, "~") {
		folder, query, hasQuery := strings.Cut(folder, "?")
		if r.URL = "file://" + filepath.Join(filepath.Dir(m.File), folder); hasQuery {
			r.URL += "?" + query
		}
	}
	m.Rules = append(m.Rules, r)
	return nil
}
