package search

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// A lookup function has only an error to say that nothing is there. Words of a refusal or a broken link overrule it.
var (
	saysNone = regexp.MustCompile(`(?i:no matching|couldn't find|could not find|not ?found|does not exist|empty result|no results)|NoSuch[A-Z]`)
	saysFail = regexp.MustCompile(`(?i)denied|unauthori|forbidden|credential|expired|throttl|timeout|no such host|connection|\b40[13]\b`)
)

// saysNothingMatches passes over the arguments that an error quotes, since a resource may well be named "credentials".
func saysNothingMatches(message string, arguments resource.PropertyMap) bool {
	words := message
	for _, l := range leaves(arguments) {
		if saysFail.MatchString(l.value) && len(saysFail.FindString(l.value)) < len(l.value) {
			words = strings.ReplaceAll(words, l.value, "")
		}
	}
	return saysNone.MatchString(message) && !saysFail.MatchString(words)
}

// lookupArguments returns those of the inputs that a function takes, or false if it needs another. A name is given
// without the rest, which a create that stopped halfway may not have set.
func (q *inquiry) lookupArguments(takes objectSchema) (resource.PropertyMap, bool) {
	isTaken := map[string]bool{}
	for key := range takes.Properties {
		isTaken[q.inputFor(key)] = true
	}
	name := slices.DeleteFunc(q.names(), func(l leaf) bool { return !isTaken[l.name()] })
	arguments := resource.PropertyMap{}
	for key, property := range takes.Properties {
		value, isRequired := q.create.Inputs[resource.PropertyKey(q.inputFor(key))], slices.Contains(takes.Required, key)
		narrows := property.Type == "string" && value.IsString() || key == "tags" && value.IsObject()
		switch {
		case isRequired && value.IsNull():
			return nil, false
		case isRequired, narrows && (len(name) == 0 || q.inputFor(key) == name[0].name() || isScope(key)):
			arguments[resource.PropertyKey(key)] = value
		}
	}
	return arguments, true
}

// inputFor returns the input that a function's argument stands for, since getUser calls a user's name `userName`.
func (q *inquiry) inputFor(argument string) string {
	stem, isName := strings.CutSuffix(argument, "Name")
	if isName && strings.HasSuffix(strings.ToLower(typeName(q.create)), strings.ToLower(stem)) && !q.create.Inputs.HasValue(resource.PropertyKey(argument)) {
		return "name"
	}
	return argument
}

// lookUp calls a function in the type's module. It returns nil if that says that nothing matches.
func (q *inquiry) lookUp(ctx context.Context, token string, arguments resource.PropertyMap) (resource.PropertyMap, error) {
	limit := callTimeout
	if !q.willRepeat || !q.isUnique {
		limit *= 3 // AWS's function for an IAM policy tries for two minutes before it says that there is none.
	}
	return q.lookups.get(fmt.Sprint(token, arguments.Mappable()), func() (resource.PropertyMap, error) {
		result, err := askWithin(ctx, q.Cloud, limit, q.create, func(ctx context.Context) (resource.PropertyMap, error) {
			response, err := q.provider.Invoke(ctx, plugin.InvokeRequest{
				Tok: tokens.ModuleMember(token), Args: resource.FromResourcePropertyMap(arguments),
			})
			for _, failure := range response.Failures {
				err = errors.Join(err, errors.New(failure.Reason))
			}
			return resource.ToResourcePropertyMap(response.Properties), err
		})
		switch {
		case err == nil && len(result) == 0:
			return nil, errors.New("it gave an empty answer")
		case err != nil && saysNothingMatches(err.Error(), arguments):
			return nil, nil
		}
		return result, err
	})
}

// throughLookup asks the type's own function, such as getSubnet, and then the one for many, such as getSubnets.
func (q *inquiry) throughLookup(ctx context.Context, s *schema) {
	one := "get" + typeName(q.create)
	for _, name := range []string{one, one + "s", one + "es", strings.TrimSuffix(one, "y") + "ies"} {
		token, takes := s.function(q.create, name)
		arguments, ok := q.lookupArguments(takes)
		if token == "" || !ok {
			continue
		}
		result, err := q.lookUp(ctx, token, arguments)
		if err != nil && q.family.within != nil {
			// Finding none there shows nothing, since joining the parent is a second call.
			if one, _ := q.lookUp(ctx, token, q.family.within(q.create.Inputs)); one != nil {
				result, err = one, nil
			}
		}
		switch {
		case err != nil:
			q.tell("%s failed: %v", name, err)
			continue
		case result == nil:
			q.tell("%s finds nothing", name)
			q.isComplete = true
		case name != one:
			ids, isList := idsAmong(result, typeName(q.create))
			q.tell("%s finds %d", name, len(ids))
			ids, err = q.withoutImplicit(ctx, s, ids)
			q.isComplete = isList && err == nil && q.readFound(ctx, ids)
		case q.family.implicit != nil && q.family.implicit(result):
			q.tell("%s finds only the one that the cloud made itself", name)
			q.isComplete = true
		default:
			q.readOneOf(ctx, name, idsOfOne(result, arguments))
		}
		return
	}
}

// withoutImplicit asks the function for one about each id, since a Read does not show who made a resource.
func (q *inquiry) withoutImplicit(ctx context.Context, s *schema, ids []resource.ID) (_ []resource.ID, failure error) {
	name := typeName(q.create)
	token, _ := s.function(q.create, "get"+name)
	key := resource.PropertyKey(strings.ToLower(name[:1]) + name[1:] + "Id")
	ids = slices.DeleteFunc(ids, func(id resource.ID) bool {
		if q.family.implicit == nil || q.Has(q.create, id) {
			return false
		}
		result, err := q.lookUp(ctx, token, resource.PropertyMap{key: resource.NewProperty(string(id))})
		failure = errors.Join(failure, err)
		return q.family.implicit(result)
	})
	return ids, failure
}

// readOneOf reads what a function has found. That is not the function's only match unless it can be read.
func (q *inquiry) readOneOf(ctx context.Context, function string, ids []resource.ID) {
	for _, id := range ids {
		if q.Has(q.create, id) {
			q.seen, q.isComplete = append(q.seen, id), true
			return
		}
		if found, _ := q.readListed(ctx, id); found != nil && q.consider(ctx, found, false) {
			q.isComplete = true
			return
		}
	}
	q.tell("%s finds one, but not under an id that can be read", function)
	q.isSomethingThere = true
}

// idsOfOne lists what may be the resource's id. A function's own `id` is often another, as with a secret's version.
func idsOfOne(result, arguments resource.PropertyMap) []resource.ID {
	ids := []resource.ID{resource.ID(text(result, "id")), resource.ID(text(result, "arn")), resource.ID(text(result, "name"))}
	for _, l := range leaves(result) {
		if len(l.path) > 1 || l.key() == "id" || !strings.HasSuffix(l.key(), "id") || arguments.HasValue(resource.PropertyKey(l.name())) {
			continue
		}
		for _, argument := range leaves(arguments) {
			// The function's id shows how the provider joins things.
			if rest, ok := strings.CutPrefix(string(ids[0]), argument.value); ok && rest != "" {
				ids = append(ids, resource.ID(argument.value+rest[:1]+l.value))
			}
		}
	}
	return distinct(ids)
}

// idsAmong takes a result's `ids`, or else the ids of the items in its lists. It is false if it has neither.
func idsAmong(result resource.PropertyMap, kind string) (ids []resource.ID, isList bool) {
	for _, key := range result.StableKeys() {
		stem := strings.ToLower(strings.TrimSuffix(string(key), "s"))
		if !revealed(result[key]).IsArray() || key != "ids" && !strings.HasSuffix(strings.ToLower(kind), stem) {
			continue
		}
		for _, item := range items(result[key]) {
			id, _ := scalar(item)
			if item.IsObject() {
				id = text(item.ObjectValue(), strings.TrimSuffix(string(key), "s")+"Id") + text(item.ObjectValue(), "id")
			}
			if ids = append(ids, resource.ID(id)); id == "" {
				return nil, false
			}
		}
		return ids, true
	}
	return nil, false
}
