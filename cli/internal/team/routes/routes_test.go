package routes

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
)

const onlyTheMap = "name: app\nbackend:\n  url: file:///${backends}\nbackends:\n"

func parse(text string) (*Map, error) { return Parse("/src/app/Pulumi.yaml", "app", []byte(text)) }

func TestAProjectWithNeitherHasNoRules(t *testing.T) {
	for _, text := range []string{"name: app\n", "backend: {url: s3://state}\nconfig: {a: '${b}'}\n", "{\n\t\"name\": \"app\"\n}"} {
		m, err := parse(text)
		require.NoError(t, err)
		assert.Nil(t, m)
	}
}

func TestTheMostSpecificRuleWinsInAnyOrder(t *testing.T) {
	rules := []string{
		`  "*": file://state/${project}/${stack}`, `  prod: s3://prod`, `  "pr-*": s3://reviews/${stack}?region=x`,
		`  network/prod: postgres://db/state`, `  "organization/data/*": gs://data`, `  data/prod: gs://data`,
	}
	for range 2 {
		slices.Reverse(rules)
		m, err := parse(onlyTheMap + strings.Join(rules, "\n"))
		require.NoError(t, err)
		for name, want := range map[string]string{
			"app/dev": "file:///src/app/state/app/dev", "app/prod": "s3://prod", "web/prod": "s3://prod", "app/pr-7": "s3://reviews/pr-7?region=x",
			"network/prod": "postgres://db/state", "data/dev": "gs://data", "data/prod": "gs://data",
		} {
			route, err := m.Route(keys.Named("organization/"+name, ""))
			require.NoError(t, err)
			assert.Equal(t, want, route.Backend, name)
		}
		_, err = m.Route(keys.Layout{Project: "data", Name: "pr-7"})
		require.ErrorContains(t, err, "Add a rule for data/pr-7")
		_, err = m.Route(keys.Layout{Project: "app", Name: ".."})
		require.ErrorContains(t, err, "cannot be a stack's name")
	}
}

func TestAMistakeNamesItsLineAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"Backends:\n  prod: s3://prod\n":                                     "Pulumi.yaml:2: spell the key",
		"backends:\n  prod: s3://prod\n":                                     "Pulumi.yaml:2: with `backends`, upstream's CLI must fail",
		"backend: {url: s3://all}\nbackends:\n  prod: s3://prod\n":           "Pulumi.yaml:3: with `backends`, upstream's CLI must fail",
		"backend:\n  url: file:///${backends}\nbakends: {prod: s3://prod}\n": "Pulumi.yaml:2: backend.url refers to `backends`",
		"backend:\n  url: s3://state/${Stack}\n":                             "Pulumi.yaml:2: a URL's only variables",
		onlyTheMap:                                                           "Pulumi.yaml:4: `backends` must map",
		onlyTheMap + "  - prod: s3://prod\n":                                 "Pulumi.yaml:5: `backends` must map",
		onlyTheMap + "  prod:\n":                                             "Pulumi.yaml:5: give a URL",
		onlyTheMap + "  prod: {url: s3://prod}\n":                            "Pulumi.yaml:5: give a URL",
		onlyTheMap + "  prod: https://api.pulumi.com\n":                      "Pulumi.yaml:5: give a URL",
		onlyTheMap + "  prod: s3://state/$stack\n":                           "Pulumi.yaml:5: a URL's only variables",
		onlyTheMap + "  prod: s3://state/{{ stack }}\n":                      "Pulumi.yaml:5: a URL's only variables",
		onlyTheMap + "  prod: postgres://u:swordfish%@db/x\n":                "Pulumi.yaml:5: the URL does not parse",
		onlyTheMap + "  prod, staging: s3://prod\n":                          `Pulumi.yaml:5: "prod, staging" is not STACK`,
		onlyTheMap + "  acme/app/prod: s3://prod\n":                          `Pulumi.yaml:5: "acme/app/prod" is not STACK`,
		onlyTheMap + "  prod: s3://a\n  \"*/prod\": s3://other\n":            "Pulumi.yaml:6: this matches the same stacks as line 5",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "swordfish")
	}
}

func TestAFileAsEditorsSaveItGivesTheSameRules(t *testing.T) {
	clean := onlyTheMap + "  prod: s3://prod\n  staging: s3://prod\n"
	want, err := parse(clean)
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean),
		onlyTheMap + "  'prod' : &same \"s3://prod \" # the real one\n  staging: *same\n",
	} {
		got, err := parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestBackendsAreThoseOfTheRulesAndOfTheKnownStacks(t *testing.T) {
	m, err := parse("backend:\n  url: s3://state-${stack}\nbackends:\n  prod: s3://prod\n  \"ops/*\": gs://${project}\n  qa: s3://${project}-qa\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"gs://ops", "s3://app-qa", "s3://prod", "s3://state-dev"}, m.Backends([]keys.Layout{{Project: "app", Name: "dev"}}))
}

func TestWhereUpstreamWouldTakeAVariableToTheLetter(t *testing.T) {
	for url, opens := range map[string]bool{
		"s3://state/${stack}": true, "file://./${stack}?create_dir=true": true, "postgres://db/state?table=${stack}": true,
		"s3://state-${stack}": false, "file://./${stack}": false, "postgres://db/${stack}": false, OnlyTheMap: false,
	} {
		assert.Equal(t, opens, (&Map{URL: url}).UpstreamOpens(), url)
	}
}
