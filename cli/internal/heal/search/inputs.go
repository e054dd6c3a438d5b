package search

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const (
	// maxLeafLength leaves out documents and scripts, which are no part of a name or an id.
	maxLeafLength = 512
	maxLeafDepth  = 3
)

// leaf is a short input that is not secret: a string or a number, in no list.
type leaf struct {
	path  resource.PropertyPath
	value string
}

func (l leaf) name() string { return l.path.String() }

func (l leaf) key() string { return strings.ToLower(l.path[len(l.path)-1].(string)) }

// isPartOfID leaves out tags, documents and bare punctuation, which can equal a part of an id only by chance.
func (l leaf) isPartOfID() bool {
	isNested := len(l.path) > 1 && l.name() != "metadata.name" && l.name() != "metadata.namespace"
	return !isNested && strings.ContainsFunc(l.value, isWordly) && !strings.ContainsAny(l.value, "{<\"\n")
}

// IsInternal finds a provider's own book-keeping, such as __defaults and __provider.
func IsInternal(key resource.PropertyKey) bool { return strings.HasPrefix(string(key), "__") }

// leaves lists them in a fixed order.
func leaves(inputs resource.PropertyMap) []leaf { return appendLeaves(nil, nil, inputs) }

func appendLeaves(found []leaf, parent resource.PropertyPath, object resource.PropertyMap) []leaf {
	if len(parent) == maxLeafDepth {
		return found
	}
	for _, key := range slices.DeleteFunc(object.StableKeys(), IsInternal) {
		path := append(slices.Clone(parent), string(key))
		switch value := object[key].V.(type) {
		case string:
			if value != "" && len(value) <= maxLeafLength {
				found = append(found, leaf{path, value})
			}
		case float64:
			found = append(found, leaf{path, strconv.FormatFloat(value, 'f', -1, 64)})
		case resource.PropertyMap:
			found = appendLeaves(found, path, value)
		}
	}
	return found
}

// nameRank orders leaves by how likely each is to be the resource's own name. It is 0 for one that is not.
func nameRank(state *State, l leaf) int {
	kind := strings.TrimSuffix(strings.ToLower(typeName(state)), "v2")
	stem := strings.TrimSuffix(strings.TrimSuffix(l.key(), "name"), "id")
	switch {
	case !l.isPartOfID():
		return 0
	case l.key() == "name":
		return 1
	case len(stem) > 2 && strings.HasSuffix(kind, stem): // bucket, bucketName, or accountName of a StorageAccount
		return 2
	case slices.Contains([]string{"id", "identifier", "path", "key"}, l.key()):
		return 3
	default:
		return 0
	}
}

func typeName(state *State) string {
	return string(state.Type[strings.LastIndex(string(state.Type), ":")+1:])
}

// names lists the leaves that may be the resource's own name, the likeliest first.
func names(state *State) []leaf {
	found := slices.DeleteFunc(leaves(state.Inputs), func(l leaf) bool { return nameRank(state, l) == 0 })
	slices.SortStableFunc(found, func(a, b leaf) int { return cmp.Compare(nameRank(state, a), nameRank(state, b)) })
	return found
}

// isScope finds an input that says where a resource is, and so may be a part of its id.
func isScope(key string) bool {
	return slices.ContainsFunc(
		[]string{"namespace", "project", "region", "location", "zone", "parent", "scope", "group", "account"},
		func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}

// refers finds an input that comes from another resource.
func refers(state *State, l leaf) bool {
	return len(state.PropertyDependencies[resource.PropertyKey(l.path[0].(string))]) > 0
}

// Landmarks lists the inputs by which a person would know a resource, as paths and values: names first, then places
// and other resources, then the rest.
func Landmarks(state *State) (landmarks [][2]string) {
	all := leaves(state.Inputs)
	places := slices.DeleteFunc(slices.Clone(all), func(l leaf) bool { return !isScope(l.key()) && !refers(state, l) })
	for _, l := range slices.Concat(names(state), places, all) {
		if landmark := [2]string{l.name(), l.value}; !slices.Contains(landmarks, landmark) {
			landmarks = append(landmarks, landmark)
		}
	}
	return landmarks
}

func scalar(value resource.PropertyValue) (text string, ok bool) {
	switch value = revealed(value); {
	case value.IsString():
		return value.StringValue(), true
	case value.IsNumber():
		return strconv.FormatFloat(value.NumberValue(), 'f', -1, 64), true
	case value.IsBool():
		return strconv.FormatBool(value.BoolValue()), true
	case value.IsResourceReference():
		return scalar(value.ResourceReferenceValue().ID)
	default:
		return "", false
	}
}

func revealed(value resource.PropertyValue) resource.PropertyValue {
	for value.IsSecret() {
		value = value.SecretValue().Element
	}
	return value
}

// at returns the value at a path through objects, or null.
func at(properties resource.PropertyMap, path resource.PropertyPath) resource.PropertyValue {
	value := resource.NewProperty(properties)
	for _, step := range path {
		key, _ := step.(string)
		if value = revealed(value); !value.IsObject() {
			return resource.NewNullProperty()
		}
		value = value.ObjectValue()[resource.PropertyKey(key)]
	}
	return value
}

// text is the scalar at a path, or nothing.
func text(properties resource.PropertyMap, path ...any) string {
	found, _ := scalar(at(properties, path))
	return found
}

func items(list resource.PropertyValue) []resource.PropertyValue {
	found, _ := revealed(list).V.([]resource.PropertyValue)
	return found
}

// children are the values in a list or an object that is not secret.
func children(value resource.PropertyValue) []resource.PropertyValue {
	if value.IsObject() {
		return slices.Collect(maps.Values(value.ObjectValue()))
	}
	found, _ := value.V.([]resource.PropertyValue)
	return found
}

// replaced copies properties with another value at a path through objects, or with none if that is null.
func replaced(properties resource.PropertyMap, path resource.PropertyPath, value resource.PropertyValue) resource.PropertyMap {
	name, _ := path[0].(string)
	properties, key := maps.Clone(properties), resource.PropertyKey(name)
	switch {
	case len(path) > 1 && properties[key].IsObject():
		properties[key] = resource.NewProperty(replaced(properties[key].ObjectValue(), path[1:], value))
	case len(path) > 1:
	case value.IsNull():
		delete(properties, key)
	default:
		properties[key] = value
	}
	return properties
}
