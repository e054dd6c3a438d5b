package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const (
	maxListed = 20000
	// maxStrangers is how many listed resources are read, of those that the stack does not have.
	maxStrangers = 500
)

// listQuery returns the widest query that is sure to take in a resource with the recorded inputs, and an input that
// says where it is which the list does not take.
func listQuery(create *State, takes objectSchema) (query resource.PropertyMap, beyond string, err error) {
	query = resource.PropertyMap{}
	for name := range takes.Properties {
		value, has := create.Inputs[resource.PropertyKey(name)]
		switch isRequired := slices.Contains(takes.Required, name); {
		case has && (isRequired || isScope(name)):
			query[resource.PropertyKey(name)] = value
		case isRequired:
			return nil, "", fmt.Errorf("the provider lists this type only by %s, which is not among the inputs", name)
		}
	}
	for _, key := range []resource.PropertyKey{"region", "location", "project", "zone", "namespace"} {
		if create.Inputs.HasValue(key) && !query.HasValue(key) {
			beyond = string(key)
		}
	}
	return query, beyond, nil
}

// list follows a list to its end. Some providers keep one continuation token for all of it.
func (c *Cloud) list(ctx context.Context, about *State, query resource.PropertyMap) (all []plugin.ListResult, _ error) {
	request := plugin.ListRequest{Token: about.Type, Query: resource.FromResourcePropertyMap(query)}
	type page struct {
		items []plugin.ListResult
		next  string
	}
	for pages := 0; len(all)+pages <= maxListed; pages++ {
		got, err := ask(ctx, c, about, func(ctx context.Context) (got page, err error) {
			stream, err := c.provider.List(ctx, request)
			if err != nil {
				return got, err
			}
			for item, err := range stream.Items {
				if got.items = append(got.items, item); err != nil || len(got.items) > maxListed {
					return got, err
				}
			}
			if got.next = stream.ContinuationToken; stream.Computed {
				return got, errors.New("the provider could not work out the list")
			}
			return got, nil
		})
		if err != nil {
			return nil, fmt.Errorf("listing failed: %w", err)
		}
		if all = append(all, got.items...); got.next == "" && len(all) <= maxListed {
			return all, nil
		}
		request.ContinuationToken = got.next
	}
	return nil, fmt.Errorf("the provider's list did not end within %d resources", maxListed)
}

// throughList reads what the provider lists of the type.
func (q *inquiry) throughList(ctx context.Context, takes objectSchema) {
	query, beyond, err := listQuery(q.create, takes)
	var listed []plugin.ListResult
	if err == nil {
		listed, err = q.lists.get(fmt.Sprint(q.create.Type, query.Mappable()), func() ([]plugin.ListResult, error) {
			return q.list(ctx, q.create, query)
		})
	}
	if err != nil {
		q.tell("%v", err)
		return
	}

	var named, all []resource.ID
	for _, item := range listed {
		all = append(all, item.ID)
		if slices.ContainsFunc(q.names(), func(l leaf) bool { return strings.Contains(item.Name+" "+string(item.ID), l.value) }) {
			named = append(named, item.ID)
		}
	}
	if q.readFound(ctx, named); q.isSettled() {
		return
	}
	// A list may leave out what it fails to read, or cover only a default scope. The stack's own show how far it reaches.
	siblings := slices.DeleteFunc(q.siblings(q.create), func(sibling *State) bool {
		theirs, _, _ := listQuery(sibling, takes)
		return !theirs.DeepEquals(query) || beyond != "" && !sibling.Inputs[resource.PropertyKey(beyond)].DeepEquals(q.create.Inputs[resource.PropertyKey(beyond)])
	})
	switch isRead := q.readFound(ctx, all); {
	case !isRead:
	case slices.ContainsFunc(siblings, func(sibling *State) bool { return !slices.Contains(all, sibling.ID) }):
		q.tell("the provider's list lacks resources that the stack has, so it may be partial")
	case beyond != "" && len(siblings) == 0:
		q.tell("the provider's list may not cover its %s", beyond)
	default:
		q.isComplete = true
		q.tell("the provider lists %d of this type", len(all))
	}
}
