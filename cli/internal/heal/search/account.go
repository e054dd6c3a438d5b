package search

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"go.yaml.in/yaml/v3"
)

// ambient is one way in which the environment chooses a provider's account. Its value must be no secret.
type ambient struct {
	packages *regexp.Regexp
	label    string
	value    func() string
	// overruledBy are the keys of a configuration that makes the choice itself.
	overruledBy []resource.PropertyKey
}

var (
	awsPackages = regexp.MustCompile(`^aws(-native)?$`)
	awsIdentity = []resource.PropertyKey{"profile", "accessKey", "assumeRole", "assumeRoles", "assumeRoleWithWebIdentity"}
)

var ambients = []ambient{
	{awsPackages, "account", awsAccount, awsIdentity},
	{awsPackages, "profile", variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), awsIdentity},
	{awsPackages, "region", variable("AWS_REGION", "AWS_DEFAULT_REGION"), []resource.PropertyKey{"region"}},
	{regexp.MustCompile(`^azure(-native)?$`), "subscription", variable("ARM_SUBSCRIPTION_ID"), []resource.PropertyKey{"subscriptionId"}},
	{
		regexp.MustCompile(`^(gcp|google-native)$`), "project",
		variable("GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"), []resource.PropertyKey{"project"},
	},
	{regexp.MustCompile(`^kubernetes$`), "cluster", currentCluster, []resource.PropertyKey{"kubeconfig", "context", "cluster"}},
}

// Account says in words where the environment points a provider, with no call to it. It is empty if that is not known.
func Account(pkg tokens.Package, config resource.PropertyMap) string {
	var parts []string
	var account string
	for _, a := range ambients {
		if a.packages.MatchString(string(pkg)) && !slices.ContainsFunc(a.overruledBy, config.HasValue) {
			if value := a.value(); value != "" {
				parts = append(parts, a.label+" "+value)
			}
			account = cmp.Or(strings.Join(parts, ", "), "the default credentials")
		}
	}
	return account
}

func variable(names ...string) func() string {
	return func() (value string) {
		for _, name := range names {
			value = cmp.Or(value, os.Getenv(name))
		}
		return value
	}
}

// awsAccount does not go by the key itself, since CI gets another for each job. A key's id holds the account's number,
// after a bit that is set in those made since 2019.
func awsAccount() string {
	if id := os.Getenv("AWS_ACCESS_KEY_ID"); len(id) == 20 {
		if bits, err := base32.StdEncoding.DecodeString(id[4:]); err == nil && len(bits) == 10 && bits[0] >= 0x80 {
			return fmt.Sprintf("%012d", binary.BigEndian.Uint64(bits)<<1>>24)
		}
	}
	if role := strings.Split(os.Getenv("AWS_ROLE_ARN"), ":"); len(role) > 4 {
		return role[4]
	}
	return ""
}

// currentCluster is the host of the current context. Of several files, the first to have a name counts.
func currentCluster() string {
	type entry struct {
		Name             string
		Context, Cluster struct{ Cluster, Server string }
	}
	var current string
	var contexts, clusters []entry
	home, _ := os.UserHomeDir()
	for _, path := range filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(home, ".kube", "config"))) {
		var file struct {
			Current            string `yaml:"current-context"`
			Contexts, Clusters []entry
		}
		if text, err := os.ReadFile(path); err == nil && yaml.Unmarshal(text, &file) == nil {
			current, contexts, clusters = cmp.Or(current, file.Current), append(contexts, file.Contexts...), append(clusters, file.Clusters...)
		}
	}
	named := func(entries []entry, name string) entry {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); i >= 0 {
			return entries[i]
		}
		return entry{}
	}
	server, err := url.Parse(named(clusters, named(contexts, current).Context.Cluster).Cluster.Server)
	if err != nil {
		return ""
	}
	return server.Host + strings.TrimSuffix(server.Path, "/")
}
