package search

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
)

// schema keeps types and functions unparsed until they are needed, since a schema may be tens of megabytes.
type schema struct {
	Resources, Functions map[string]json.RawMessage
	Attribution          string
	Parameterization     struct{ BaseProvider struct{ Name string } }
}

type propertySchema struct {
	Type   string
	Secret bool
}

type objectSchema struct {
	Properties map[string]propertySchema
	Required   []string
}

type typeSchema struct {
	Properties, InputProperties map[string]propertySchema
	ListInputs                  *objectSchema
}

// schema is empty for a provider that has none, which then has nothing to list or look up with.
func (c *Cloud) schema(ctx context.Context, about *State) (*schema, error) {
	return c.schemas.get(struct{}{}, func() (*schema, error) {
		response, err := ask(ctx, c, about, func(ctx context.Context) (plugin.GetSchemaResponse, error) {
			return c.provider.GetSchema(ctx, plugin.GetSchemaRequest{})
		})
		parsed := &schema{}
		if isUnimplemented(err) || err == nil && len(response.Schema) == 0 {
			return parsed, nil
		} else if err == nil {
			err = json.Unmarshal(response.Schema, parsed)
		}
		return parsed, err
	})
}

// isBridged reports a provider that is made from one of Terraform's.
func (s *schema) isBridged() bool {
	return strings.Contains(s.Attribution, "Terraform") || s.Parameterization.BaseProvider.Name == "terraform-provider"
}

func (s *schema) typeOf(state *State) (parsed typeSchema) {
	_ = json.Unmarshal(s.Resources[string(state.Type)], &parsed) // A type that is not described has nothing to offer.
	return parsed
}

// function finds one in a type's own module, which is `pkg:module:Type` or `pkg:module/file:Type`.
func (s *schema) function(beside *State, name string) (token string, inputs objectSchema) {
	module := strings.TrimSuffix(string(beside.Type), ":"+typeName(beside))
	folder, _, _ := strings.Cut(module, "/")
	for _, token := range []string{module + ":" + name, folder + "/" + name + ":" + name} {
		var parsed struct{ Inputs objectSchema }
		if json.Unmarshal(s.Functions[token], &parsed) == nil {
			return token, parsed.Inputs
		}
	}
	return "", inputs
}
