package pending

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const (
	// maxLeafLength leaves out documents and scripts, which are no part of a name or an id.
	maxLeafLength = 512
	maxLeafDepth  = 3
	secretMask    = "[secret]"
)

// leaf is a short input that is not secret: a string or a number, in no list.
type leaf struct {
	path  resource.PropertyPath
	value string
}

func (l leaf) name() string { return l.path.String() }

func (l leaf) key() string { return strings.ToLower(l.path[len(l.path)-1].(string)) }

// isInternal finds a provider's own book-keeping, such as __defaults and __provider.
func isInternal(key string) bool { return strings.HasPrefix(key, "__") }

// leaves lists a stored resource's leaves, in a fixed order.
func leaves(inputs map[string]any) []leaf { return appendLeaves(nil, nil, inputs) }

func appendLeaves(found []leaf, parent resource.PropertyPath, object map[string]any) []leaf {
	if _, isSpecial := object[resource.SigKey]; isSpecial || len(parent) == maxLeafDepth {
		return found
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if isInternal(key) {
			continue
		}
		path := append(slices.Clone(parent), key)
		switch value := object[key].(type) {
		case string:
			if value != "" && len(value) <= maxLeafLength {
				found = append(found, leaf{path, value})
			}
		case float64:
			found = append(found, leaf{path, strconv.FormatFloat(value, 'f', -1, 64)})
		case map[string]any:
			found = appendLeaves(found, path, value)
		}
	}
	return found
}

// nameRank orders leaves by how likely each is to be the resource's own name. It is 0 for one that is not.
func nameRank(state apitype.ResourceV3, l leaf) int {
	kind := strings.ToLower(string(state.Type[strings.LastIndex(string(state.Type), ":")+1:]))
	kind = strings.TrimSuffix(kind, "v2")
	stem := strings.TrimSuffix(strings.TrimSuffix(l.key(), "name"), "id")
	switch isTop := len(l.path) == 1; {
	case l.name() == "name", l.name() == "metadata.name":
		return 1
	case isTop && len(stem) > 2 && strings.HasSuffix(kind, stem): // bucket, bucketName, or accountName of a StorageAccount
		return 2
	case isTop && slices.Contains([]string{"id", "identifier", "path", "key"}, l.key()):
		return 3
	case state.URN.IsValid() && strings.HasPrefix(strings.ToLower(l.value), strings.ToLower(state.URN.Name())):
		return 4
	default:
		return 0
	}
}

// names lists the leaves that may be the resource's own name, the likeliest first.
func names(state apitype.ResourceV3) []leaf {
	const maxNames = 4
	found := slices.DeleteFunc(leaves(state.Inputs), func(l leaf) bool { return nameRank(state, l) == 0 })
	slices.SortStableFunc(found, func(a, b leaf) int { return cmp.Compare(nameRank(state, a), nameRank(state, b)) })
	return found[:min(len(found), maxNames)]
}

// isScope finds an input that says where a resource is, and so may be a part of its id.
func isScope(key string) bool {
	return slices.ContainsFunc(
		[]string{"namespace", "project", "region", "location", "zone", "path", "parent", "scope", "prefix", "group", "account"},
		func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}

// landmarks lists names first, then places, then the rest.
func landmarks(state apitype.ResourceV3) []leaf {
	found := names(state)
	for _, scopes := range []bool{true, false} {
		for _, l := range leaves(state.Inputs) {
			if isScope(l.key()) == scopes && !slices.ContainsFunc(found, func(other leaf) bool { return other.name() == l.name() }) {
				found = append(found, l)
			}
		}
	}
	return found
}

// masked copies stored inputs, without secrets and a provider's book-keeping.
func masked(inputs map[string]any) map[string]any {
	shown := map[string]any{}
	for key, value := range inputs {
		if !isInternal(key) {
			shown[key] = maskedValue(value)
		}
	}
	return shown
}

func maskedValue(value any) any {
	switch value := value.(type) {
	case *apitype.SecretV1:
		return secretMask
	case map[string]any:
		if signature, _ := value[resource.SigKey].(string); signature == resource.SecretSig {
			return secretMask
		}
		return masked(value)
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = maskedValue(item)
		}
		return shown
	default:
		return value
	}
}
