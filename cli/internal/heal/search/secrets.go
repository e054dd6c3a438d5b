package search

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// SecretMask is shown in place of a secret.
const SecretMask = "[secret]"

func secretTexts(value resource.PropertyValue, isSecret bool, found []string) []string {
	isSecret = isSecret || value.IsSecret()
	value = revealed(value)
	for _, item := range children(value) {
		found = secretTexts(item, isSecret, found)
	}
	if text, _ := scalar(value); isSecret && text != "" {
		found = append(found, text)
	}
	return found
}

// KeepSecret marks, as the engine does, the properties that the program made secret or that had a secret before.
// It also marks any that shows such a secret, since a Read may give one back elsewhere than a Create would.
func KeepSecret(properties, before resource.PropertyMap, also []resource.PropertyKey) resource.PropertyMap {
	all := resource.NewProperty(before)
	secrets := slices.DeleteFunc(secretTexts(all, false, nil), func(text string) bool { return shows(all, text) })
	properties = maps.Clone(properties)
	for key, value := range properties {
		wasSecret := before[key].IsSecret() || slices.Contains(also, key) || before[key].ContainsSecrets() && !value.ContainsSecrets()
		if !value.IsSecret() && (wasSecret || slices.ContainsFunc(secrets, func(text string) bool { return shows(value, text) })) {
			properties[key] = resource.MakeSecret(value)
		}
	}
	return properties
}

// shows reports whether a value holds a string outside any secret.
func shows(value resource.PropertyValue, text string) bool {
	return value.IsString() && value.StringValue() == text ||
		slices.ContainsFunc(children(value), func(item resource.PropertyValue) bool { return shows(item, text) })
}
