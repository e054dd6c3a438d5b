package search

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// family is what is particular to some providers. The zero value assumes nothing.
type family struct {
	types *regexp.Regexp

	// onlyInState: a create makes nothing outside the state.
	onlyInState bool
	// unreadable: there is nothing to look for, and a create is meant to be run again.
	unreadable bool
	// single: the cloud has at most one for the same inputs, so a repeat clashes or overwrites.
	single bool
	// adoptsExisting: a create only takes over what the cloud already had, so its id is no news to anyone.
	adoptsExisting bool
	// id gives the one id that some inputs or outputs can have, or none.
	id func(resource.PropertyMap) resource.ID
	// reads is the one way in which Read is known to work. Such a provider needs no test of that, and no schema.
	reads way
	// keepsInputs: the provider compares with a copy of the inputs in the output __inputs.
	keepsInputs bool
	// applies: Update sends all the inputs and waits until the resource is ready, and a second Create spoils it.
	applies bool
	// sparse: outputs that are not secret are often missing for no reason.
	sparse bool
	// marked lists the inputs that the provider itself has marked as left to it.
	marked func(*State) []string
	// mend corrects what Read gives when it has no earlier outputs to go by.
	mend func(*Reading)
	// implicit knows one that the cloud makes along with its parent.
	implicit func(outputs resource.PropertyMap) bool
	// within gives a lookup function the arguments for looking beneath a parent alone, where no input does that.
	within func(inputs resource.PropertyMap) resource.PropertyMap
	// stuck gives the program and arguments that show a resource which no provider call can finish, and that remove it.
	stuck func(outputs resource.PropertyMap) (show, remove []string)
}

// families is read from the top. A bridged provider is known by its schema, and is in no row for that alone.
var families = []family{
	{types: regexp.MustCompile(`^(pulumi|random|tls|time|null):`), onlyInState: true},
	{types: regexp.MustCompile(`^command:`), unreadable: true},
	{
		types: regexp.MustCompile(`^kubernetes:helm\.sh/v\d+:Release$`),
		id:    namespaced(""), reads: withState, keepsInputs: true, stuck: stuckRelease,
	},
	{
		types: regexp.MustCompile(`^kubernetes:`),
		id:    namespaced("metadata"), reads: withInputs, applies: true, marked: autonamedObject, mend: keepFieldManager,
	},
	{types: regexp.MustCompile(`^aws-native:`), keepsInputs: true, sparse: true},
	{types: regexp.MustCompile(`^azure-native:`), sparse: true, marked: autonamedInAzure},
	{types: regexp.MustCompile(`^aws:.*:Default[A-Z]`), adoptsExisting: true, single: true},
	{types: regexp.MustCompile(`^aws:.*:(Secretsmanager)?Secret$`), mend: func(r *Reading) { r.ID = resource.ID(cmp.Or(text(r.Outputs, "arn"), string(r.ID))) }},
	{types: regexp.MustCompile(`^aws:.*:InternetGateway$`), within: attachedToVPC},
	{types: regexp.MustCompile(`^aws:.*:RouteTable$`), implicit: isMainRouteTable},
	{
		types: regexp.MustCompile(`^aws:.*:(\w*(PolicyAttachment|TableAssociation)|Route|(S3)?Bucket\w+|S3Object|` +
			`(Iam)?(Role|User|Group)Policy|\w*(Topic|Queue|Secret|Repository)Policy)$`),
		single: true,
	},
}

func familyOf(kind tokens.Type) family {
	if i := slices.IndexFunc(families, func(f family) bool { return f.types.MatchString(string(kind)) }); i >= 0 {
		return families[i]
	}
	return family{}
}

// IsOnlyInState reports that a create makes nothing in any cloud, as that of a component, a provider or a password.
func IsOnlyInState(create *State) bool { return !create.Custom || familyOf(create.Type).onlyInState }

// namespaced gives `namespace/name`, from the fields under a key or at the top.
func namespaced(key string) func(resource.PropertyMap) resource.ID {
	return func(properties resource.PropertyMap) resource.ID {
		if within := revealed(properties[resource.PropertyKey(key)]); within.IsObject() {
			properties = within.ObjectValue()
		}
		if text(properties, "name") == "" {
			return ""
		}
		return resource.ID(strings.TrimPrefix(text(properties, "namespace")+"/"+text(properties, "name"), "/"))
	}
}

func autonamedObject(create *State) []string {
	if text(create.Inputs, "metadata", "annotations", "pulumi.com/autonamed") == "true" {
		return []string{"metadata.name", `metadata.annotations["pulumi.com/autonamed"]`}
	}
	return nil
}

func autonamedInAzure(create *State) []string {
	if found := names(create); len(found) > 0 && text(create.Inputs, "__createBeforeDelete") == "true" {
		return []string{found[0].name()}
	}
	return nil
}

// defaulted is the mark of bridged providers.
func defaulted(create *State) (paths []string) {
	for _, key := range items(create.Inputs["__defaults"]) {
		if key.IsString() {
			paths = append(paths, resource.PropertyPath{key.StringValue()}.String(), "__defaults")
		}
	}
	return paths
}

// keepFieldManager undoes the new manager that Read invents. Under that one, a later change would conflict with the
// create's own fields, and a removed field would stay.
func keepFieldManager(r *Reading) {
	for _, entry := range items(at(r.Outputs, resource.PropertyPath{"metadata", "managedFields"})) {
		if entry = revealed(entry); !entry.IsObject() || text(entry.ObjectValue(), "operation") != "Apply" {
			continue
		}
		if manager := text(entry.ObjectValue(), "manager"); strings.HasPrefix(manager, "pulumi-kubernetes") {
			r.Outputs["__fieldManager"] = resource.NewProperty(manager)
			return
		}
	}
}

func stuckRelease(outputs resource.PropertyMap) (show, remove []string) {
	if !strings.HasPrefix(text(outputs, "status", "status"), "pending-") {
		return nil, nil
	}
	release := []string{text(outputs, "name"), "--namespace", cmp.Or(text(outputs, "namespace"), "default")}
	return append([]string{"helm", "history"}, release...), append([]string{"helm", "uninstall"}, release...)
}

func isMainRouteTable(outputs resource.PropertyMap) bool {
	return slices.ContainsFunc(items(outputs["associations"]), func(association resource.PropertyValue) bool {
		return association.IsObject() && text(association.ObjectValue(), "main") == "true"
	})
}

func attachedToVPC(inputs resource.PropertyMap) resource.PropertyMap {
	return resource.NewPropertyMapFromMap(map[string]any{
		"filters": []any{map[string]any{"name": "attachment.vpc-id", "values": []any{text(inputs, "vpcId")}}},
	})
}
