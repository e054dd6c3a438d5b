package statediff

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// shortestSecretText keeps such values as "true" and "80" from being taken for a secret wherever they stand.
const shortestSecretText = 6

// Secrecy is what is a secret in a stack's present state. It finds that in an earlier one, which may have it in plain
// text: by its place, and with the key also by its text.
type Secrecy struct {
	// places has the fields of the present resources that hold a secret, by URN and by ID.
	places map[string][]any
	// texts changes any text that holds a secret's. It is nil if there are none, or with no key.
	texts *strings.Replacer
	// plain are the texts that the present state shows anyway.
	plain map[string]bool
}

// SecrecyOf takes nil for an empty state.
func SecrecyOf(now *apitype.DeploymentV3, keys Keys) *Secrecy {
	s := &Secrecy{places: map[string][]any{}, plain: map[string]bool{}}
	secrets, reader := map[string]bool{}, &tokens{keys: keys}
	for _, r := range recordsOf(orEmpty(now)) {
		fields := map[string]any{"inputs": r.Inputs, "outputs": r.Outputs, "replacementTrigger": r.ReplacementTrigger}
		eachText(fields, func(text string) { s.plain[text] = true })
		if hasSecret(fields) {
			for _, name := range namesOf(r.URN, r.ID) {
				s.places[name] = append(s.places[name], fields)
			}
		}
		EachSecret(fields, func(secret map[string]any) {
			var value any
			if text, err := reader.reveal(secret, now.SecretsProviders); err == nil && json.Unmarshal([]byte(text), &value) == nil {
				eachText(value, func(text string) { secrets[text] = true })
			}
		})
	}
	var pairs []string
	for text := range secrets {
		if len(text) >= shortestSecretText && !s.plain[text] {
			pairs = append(pairs, text, "")
		}
	}
	if len(pairs) > 0 {
		s.texts = strings.NewReplacer(pairs...)
	}
	return s
}

func recordsOf(state *apitype.DeploymentV3) (records []*apitype.ResourceV3) {
	for i := range state.Resources {
		records = append(records, &state.Resources[i])
	}
	for i := range state.PendingOperations {
		records = append(records, &state.PendingOperations[i].Resource)
	}
	return records
}

// namesOf lets a resource be found after it was replaced, and after it was given another name.
func namesOf(urn resource.URN, id resource.ID) []string {
	if id == "" || !urn.IsValid() {
		return []string{string(urn)}
	}
	return []string{string(urn), fmt.Sprint(urn.Type(), " ", id)}
}

func hasSecret(value any) (found bool) {
	EachSecret(value, func(map[string]any) { found = true })
	return found
}

// eachText visits the texts in a stored value, outside its secrets.
func eachText(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case []any:
		for _, item := range value {
			eachText(item, visit)
		}
	case map[string]any:
		for key, item := range value {
			if !IsSecret(value) && key != resource.SigKey {
				eachText(item, visit)
			}
		}
	}
}

// Seal makes the stored form of a secret from its value, as JSON.
type Seal func(plaintext string) map[string]any

// Conceal changes an earlier state, so that all that is a secret now is one there.
func (s *Secrecy) Conceal(state *apitype.DeploymentV3, seal Seal) {
	for _, r := range recordsOf(state) {
		fields := map[string]any{"inputs": r.Inputs, "outputs": r.Outputs, "replacementTrigger": r.ReplacementTrigger}
		s.concealIn(fields, r.URN, r.ID, seal)
		r.ReplacementTrigger = fields["replacementTrigger"]
	}
}

// Hide masks, on both sides of each change, all that is a secret now.
func (d *Diff) Hide(s *Secrecy) {
	digest := func(plaintext string) map[string]any {
		return map[string]any{resource.SigKey: resource.SecretSig, "plaintext": fmt.Sprintf("%x", sha256.Sum256([]byte(plaintext)))}
	}
	for _, change := range d.Changes {
		for _, fields := range []map[string]any{change.before, change.after} {
			id, _ := fields["id"].(string)
			s.concealIn(fields, change.URN, resource.ID(id), digest)
		}
	}
}

func (s *Secrecy) concealIn(fields map[string]any, urn resource.URN, id resource.ID, seal Seal) {
	var present []any
	for _, name := range namesOf(urn, id) {
		present = append(present, s.places[name]...)
	}
	for _, name := range []string{"inputs", "outputs", "replacementTrigger"} {
		if value := fields[name]; value != nil {
			fields[name] = s.conceal(value, fieldIn(present, name), seal)
		}
	}
}

// conceal returns a value with its secrets sealed. present is all that stands in its place now. Items move about in a
// list, so each has the place of them all.
func (s *Secrecy) conceal(value any, present []any, seal Seal) any {
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	if isEmpty(value) || IsSecret(object) || slices.ContainsFunc(present, func(now any) bool { return reflect.DeepEqual(now, value) }) {
		return value
	}
	// An asset or a reference can be a secret only as a whole.
	isObject = isObject && object[resource.SigKey] == nil
	isSecretNow := slices.ContainsFunc(present, func(now any) bool {
		fields, _ := now.(map[string]any)
		return IsSecret(fields) || reflect.TypeOf(now) != reflect.TypeOf(value) && hasSecret(now)
	})
	switch {
	case isSecretNow, !isObject && !isList && s.holdsSecretText(value):
		plaintext, _ := json.Marshal(value) // It came from JSON.
		return seal(string(plaintext))
	case isObject:
		for key, item := range object {
			object[key] = s.conceal(item, fieldIn(present, key), seal)
		}
	case isList:
		var items []any
		for _, now := range present {
			more, _ := now.([]any)
			items = append(items, more...)
		}
		if !hasSecret(items) {
			items = nil
		}
		for i, item := range list {
			list[i] = s.conceal(item, items, seal)
		}
	}
	return value
}

func fieldIn(values []any, key string) (fields []any) {
	for _, value := range values {
		if object, _ := value.(map[string]any); object[key] != nil {
			fields = append(fields, object[key])
		}
	}
	return fields
}

func (s *Secrecy) holdsSecretText(value any) (found bool) {
	if s.texts != nil {
		eachText(value, func(text string) { found = found || !s.plain[text] && s.texts.Replace(text) != text })
	}
	return found
}
