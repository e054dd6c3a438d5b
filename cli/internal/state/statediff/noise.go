package statediff

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// dynamicProviderCode is the one internal property that a program writes.
const dynamicProviderCode = "__provider"

// kubernetesBookkeeping are the outputs that the API server and its controllers change by themselves.
var kubernetesBookkeeping = [][]string{
	{"metadata", "managedFields"}, {"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "creationTimestamp"},
	{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"},
	{"metadata", "annotations", "deployment.kubernetes.io/revision"},
	{"status", "conditions"}, {"status", "observedGeneration"},
}

// fieldsOf goes through JSON, so that a field which upstream adds is compared too. It leaves out what names the
// resource, what changes when a program's lines move, and what the engine, providers and servers note for themselves.
func fieldsOf(r apitype.ResourceV3) (fields map[string]any) {
	r.Dependencies = slices.Sorted(slices.Values(r.Dependencies))
	r.AdditionalSecretOutputs = slices.Sorted(slices.Values(r.AdditionalSecretOutputs))
	dependencies := map[resource.PropertyKey][]resource.URN{}
	for name, urns := range r.PropertyDependencies {
		if len(urns) > 0 {
			dependencies[name] = slices.Sorted(slices.Values(urns))
		}
	}
	r.PropertyDependencies = dependencies

	data, _ := json.Marshal(r) // It came from JSON.
	_ = json.Unmarshal(data, &fields)
	for _, name := range []string{"urn", "type", "created", "modified", "sourcePosition", "stackTrace"} {
		delete(fields, name)
	}
	if strings.HasPrefix(string(r.Type), "kubernetes:") {
		for _, path := range kubernetesBookkeeping {
			dropPath(fields["outputs"], path)
		}
	}
	if isFromProvider(r) {
		for _, name := range []string{"inputs", "outputs"} {
			properties, _ := fields[name].(map[string]any)
			maps.DeleteFunc(properties, func(key string, _ any) bool {
				return resource.IsInternalPropertyKey(resource.PropertyKey(key)) && key != dynamicProviderCode
			})
			dropEverywhere(properties, "__defaults")
		}
	}
	return fields
}

// isFromProvider is false for a stack, a component and a provider, whose properties are all the program's.
func isFromProvider(r apitype.ResourceV3) bool {
	return r.Custom && !strings.HasPrefix(string(r.Type), "pulumi:")
}

func dropPath(value any, path []string) {
	if object, _ := value.(map[string]any); len(path) == 1 {
		delete(object, path[0])
	} else {
		dropPath(object[path[0]], path[1:])
	}
}

func dropEverywhere(value any, key string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropEverywhere(item, key)
		}
	case map[string]any:
		delete(value, key)
		for _, item := range value {
			dropEverywhere(item, key)
		}
	}
}

// eachPair visits the fields that two values have in one place, the innermost first. Either may lack the key.
func eachPair(before, after any, visit func(before, after map[string]any, key string)) {
	switch after := after.(type) {
	case []any:
		list, _ := before.([]any)
		for i := range min(len(list), len(after)) {
			eachPair(list[i], after[i], visit)
		}
	case map[string]any:
		if old, isObject := before.(map[string]any); isObject && !IsSecret(old) && !IsSecret(after) {
			for _, key := range keysOf(old, after) {
				eachPair(old[key], after[key], visit)
				visit(old, after, key)
			}
		}
	}
}

// dropRespelled removes what a provider has only spelled in another way. One that reads a resource back
// often gives an empty value for one that it had left out, and a policy with other spacing.
func dropRespelled(before, after map[string]any) {
	for _, fields := range []map[string]any{before, after} {
		if fields["outputs"] == nil {
			fields["outputs"] = map[string]any{}
		}
	}
	// An input's spelling counts, as in a file's content, unless the output shows that the cloud has its own.
	fieldsIn := func(fields map[string]any, name string) map[string]any {
		properties, _ := fields[name].(map[string]any)
		return properties
	}
	oldInputs, inputs, oldOutputs, outputs :=
		fieldsIn(before, "inputs"), fieldsIn(after, "inputs"), fieldsIn(before, "outputs"), fieldsIn(after, "outputs")
	for key, input := range inputs {
		if outputs[key] != nil && isOneDocument(oldInputs[key], input) && reflect.DeepEqual(oldOutputs[key], outputs[key]) {
			oldInputs[key] = input
		}
	}
	eachPair(before["outputs"], after["outputs"], func(before, after map[string]any, key string) {
		old, current := before[key], after[key]
		if old == nil && isEmpty(current) || current == nil && isEmpty(old) || isOneDocument(old, current) {
			delete(before, key)
			delete(after, key)
		}
	})
}

func isEmpty(value any) bool { return nameOfEmpty(value) != "" }

func nameOfEmpty(value any) string {
	list, isList := value.([]any)
	object, isObject := value.(map[string]any)
	switch {
	case value == nil:
		return "(null)"
	case value == "":
		return "(empty text)"
	case isList && len(list) == 0:
		return "(empty list)"
	case isObject && len(object) == 0:
		return "(empty object)"
	}
	return ""
}

// isOneDocument reports whether two texts differ, and are the same JSON object.
func isOneDocument(before, after any) bool {
	parse := func(value any) (document map[string]any) {
		if text, _ := value.(string); json.Valid([]byte(text)) {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			_ = decoder.Decode(&document) // Other JSON is no document.
		}
		return document
	}
	if text, isText := before.(string); !isText || text == after {
		return false
	}
	old := parse(before)
	return old != nil && reflect.DeepEqual(old, parse(after))
}
