package statediff

import (
	"encoding/json"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Keys decrypts one secret of a state, or fails if that state's key is not at hand.
type Keys func(provider *apitype.SecretsProvidersV1, ciphertext string) (string, error)

// IsSecret reports whether a stored value is a secret.
func IsSecret(value map[string]any) bool { return value[resource.SigKey] == resource.SecretSig }

// EachSecret visits the secrets in a stored value, and may change them.
func EachSecret(value any, visit func(secret map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			EachSecret(item, visit)
		}
	case map[string]any:
		if IsSecret(value) {
			visit(value)
			return
		}
		for _, item := range value {
			EachSecret(item, visit)
		}
	}
}

// setToken leaves nothing of a secret that any display could show.
func setToken(secret map[string]any, token int) {
	delete(secret, "ciphertext")
	secret["plaintext"] = strconv.Itoa(token)
}

func blind(fields map[string]any) map[string]any {
	EachSecret(fields, func(secret map[string]any) { setToken(secret, 0) })
	return fields
}

type tokens struct {
	keys   Keys
	unsure bool
}

// mask gives the secrets of two records of one resource the same token where they are the same.
func (t *tokens) mask(before, after map[string]any, old, current *apitype.SecretsProvidersV1) {
	if t.keys != nil {
		t.pair(before, after, old, current)
	}
	for _, fields := range []map[string]any{before, after} {
		EachSecret(fields, func(secret map[string]any) {
			token := 0
			if secret[changed] == true {
				token = 1
			}
			delete(secret, changed)
			setToken(secret, token)
		})
	}
	hideCounterparts(before, after)
	hideCounterparts(after, before)
}

// hideCounterparts masks what stands in the place of a secret on the other side. A value that has been made secret,
// or has stopped being one, is usually the same value.
func hideCounterparts(value, other any) any {
	switch other := other.(type) {
	case []any:
		list, _ := value.([]any)
		for i := range min(len(list), len(other)) {
			list[i] = hideCounterparts(list[i], other[i])
		}
	case map[string]any:
		fields, _ := value.(map[string]any)
		switch {
		case !IsSecret(other) && !IsSecret(fields):
			for key, item := range fields {
				fields[key] = hideCounterparts(item, other[key])
			}
		case value != nil && !IsSecret(fields):
			const unlikeAnySecret = 2
			hidden := map[string]any{resource.SigKey: resource.SecretSig}
			setToken(hidden, unlikeAnySecret)
			return hidden
		}
	}
	return value
}

// changed marks a secret that differs from the one that was in its place.
const changed = "changed"

func (t *tokens) pair(before, after any, old, current *apitype.SecretsProvidersV1) {
	switch after := after.(type) {
	case []any:
		list, _ := before.([]any)
		for i := range min(len(list), len(after)) {
			t.pair(list[i], after[i], old, current)
		}
	case map[string]any:
		fields, _ := before.(map[string]any)
		if IsSecret(fields) && IsSecret(after) {
			after[changed] = !t.same(fields, after, old, current)
			return
		}
		for key, item := range after {
			t.pair(fields[key], item, old, current)
		}
	}
}

func (t *tokens) same(before, after map[string]any, old, current *apitype.SecretsProvidersV1) bool {
	if text, _ := before["ciphertext"].(string); text != "" && text == after["ciphertext"] {
		return true
	}
	was, wasErr := t.reveal(before, old)
	is, isErr := t.reveal(after, current)
	if wasErr != nil || isErr != nil {
		t.unsure = true
		return false
	}
	return was == is
}

// reveal returns a secret's value as JSON in one spelling.
func (t *tokens) reveal(secret map[string]any, provider *apitype.SecretsProvidersV1) (text string, err error) {
	text, _ = secret["plaintext"].(string)
	if ciphertext, isEncrypted := secret["ciphertext"].(string); isEncrypted {
		if text, err = t.keys(provider, ciphertext); err != nil {
			return "", err
		}
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return "", err
	}
	spelled, err := json.Marshal(value)
	return string(spelled), err
}
