package pending

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const maxListed = 20000

var errNoList = errors.New("the provider cannot list this type")

// listInputs is the part of a schema that says that a type can be listed, and by what.
type listInputs struct {
	Properties map[string]json.RawMessage `json:"properties"`
	Required   []string                   `json:"required"`
}

// listable holds a package's types. It leaves out nearly all of a schema, which may be tens of megabytes.
type listable struct {
	Resources map[string]struct {
		ListInputs *listInputs `json:"listInputs"`
	} `json:"resources"`
}

// query returns the widest query that is sure to take in a resource with the recorded inputs.
func (s *Session) query(ctx context.Context, state *pkgresource.State) (resource.PropertyMap, error) {
	schema, err := s.schemas.get(state.Provider, func() (schema listable, err error) {
		response, err := ask(ctx, s.cloud, state, func(ctx context.Context, p plugin.Provider) (plugin.GetSchemaResponse, error) {
			return p.GetSchema(ctx, plugin.GetSchemaRequest{})
		})
		if err == nil {
			err = json.Unmarshal(response.Schema, &schema)
		}
		return schema, err
	})
	inputs := schema.Resources[string(state.Type)].ListInputs
	if err != nil || inputs == nil {
		return nil, errNoList
	}
	query := resource.PropertyMap{}
	for name := range inputs.Properties {
		value, has := state.Inputs[resource.PropertyKey(name)]
		switch isRequired := slices.Contains(inputs.Required, name); {
		case has && (isRequired || isScope(name)):
			query[resource.PropertyKey(name)] = value
		case isRequired:
			return nil, fmt.Errorf("the provider lists this type only by %s, which is not among the inputs", name)
		}
	}
	return query, nil
}

// list follows a list to its end.
func (c *cloud) list(ctx context.Context, state *pkgresource.State, query resource.PropertyMap) ([]plugin.ListResult, error) {
	request := plugin.ListRequest{Token: state.Type, Query: resource.FromResourcePropertyMap(query)}
	type page struct {
		items []plugin.ListResult
		next  string
	}
	var all []plugin.ListResult
	for {
		got, err := ask(ctx, c, state, func(ctx context.Context, p plugin.Provider) (got page, err error) {
			stream, err := p.List(ctx, request)
			if err != nil {
				return got, err
			}
			for item, err := range stream.Items {
				if got.items = append(got.items, item); err != nil || len(got.items) > maxListed {
					return got, err
				}
			}
			if stream.Computed {
				return got, errors.New("the provider could not work out the list")
			}
			got.next = stream.ContinuationToken
			return got, nil
		})
		switch all = append(all, got.items...); {
		case err != nil:
			return nil, fmt.Errorf("listing failed: %w", err)
		case len(all) > maxListed || got.next != "" && got.next == request.ContinuationToken:
			return nil, fmt.Errorf("the provider's list did not end within %d resources", maxListed)
		case got.next == "":
			return all, nil
		}
		request.ContinuationToken = got.next
	}
}
