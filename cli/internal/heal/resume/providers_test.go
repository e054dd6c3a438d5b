package resume_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each test here gives the provider a manner that a real one has.

func kubernetes(t *testing.T, program ...wanted) *world {
	w := newWorld(t, "kubernetes:core/v1:ConfigMap", program...)
	w.overwrites = true
	w.check = func(inputs values, drawn string) {
		if metadata, _ := inputs["metadata"].(values); metadata["name"] == nil {
			inputs["metadata"] = values{"name": drawn, "annotations": values{"pulumi.com/autonamed": "true"}}
		}
	}
	w.idOf = func(inputs values) string { return fmt.Sprint("default/", inputs["metadata"].(values)["name"]) }
	w.onCreate = func(thing values) values {
		maps.Copy(thing["metadata"].(values), values{"namespace": "default", "managedFields": []any{
			values{"manager": "kube-controller-manager", "operation": "Update"}, values{"manager": "pulumi-kubernetes-0a1b", "operation": "Apply"},
		}})
		return nil
	}
	w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) { // A bare name is found too, and kept as the id.
		thing := maps.Clone(w.things["default/"+strings.TrimPrefix(string(r.ID), "default/")])
		if thing != nil {
			thing["__fieldManager"] = "pulumi-kubernetes-invented"
		}
		return shown(r.ID, thing), nil
	}
	return w
}

func TestAKubernetesObjectKeepsItsManagerAndIsAwaited(t *testing.T) {
	for _, isNoted := range []bool{true, false} {
		w := kubernetes(t, web(values{"data": "a"}), wanted{name: "user", inputs: values{"address": "@web.address"}})
		w.onUpdate = func(r plugin.UpdateRequest) { w.things[string(r.ID)]["address"] = "10.0.0.1" }
		w.kill("web", landed)
		if !isNoted {
			w.state.PendingOperations[0].Resource.Outputs = nil
		}
		w.heals()
		assert.Equal(t, "pulumi-kubernetes-0a1b", w.resource("web").Outputs["__fieldManager"])
		assert.Equal(t, "10.0.0.1", w.thing("user")["address"])
	}
}

func TestTheFirstKubernetesObjectOfATypeCanBeAbsent(t *testing.T) {
	w := kubernetes(t, web(values{"metadata": values{"name": "site"}}))
	w.kill("web", w.lost)
	w.heals()
}

func TestAKubernetesObjectThatMayBeAnothersIsNotAppliedOver(t *testing.T) {
	w := kubernetes(t, web(values{"metadata": values{"name": "site"}}))
	w.kill("web", landed)
	w.stops("may be older")
}

func TestAStuckHelmReleaseGetsItsOwnAdvice(t *testing.T) {
	w := newWorld(t, "kubernetes:helm.sh/v3:Release", web(values{"namespace": "apps"}))
	w.idOf = func(inputs values) string { return fmt.Sprint("apps/", inputs["name"]) }
	w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) {
		return shown(r.ID, w.things[w.idOf(plain(r.State))]), nil
	}
	w.kill("web", func(id string) { w.things[id]["status"] = values{"status": "pending-install"} })
	name := strings.TrimPrefix(w.ids()[0], "apps/")
	assert.Equal(t, []string{"helm", "uninstall", name, "--namespace", "apps"}, w.stops("cut short").Stops[0].Command)
	clear(w.things)
	w.heals()
}

// bridged has a schema with a type's inputs, and with functions that take some strings.
func bridged(t *testing.T, kind tokens.Type, inputs []string, functions map[string][]string, program ...wanted) *world {
	object := func(names []string) values {
		properties := values{}
		for _, name := range names {
			properties[name] = values{"type": "string"}
		}
		return properties
	}
	described := values{}
	for name, arguments := range functions {
		described["aws:index/"+name+":"+name] = values{"inputs": values{"properties": object(arguments)}}
	}
	w := newWorld(t, kind, program...)
	w.schema = values{
		"attribution": "based on the aws Terraform Provider", "functions": described,
		"resources": values{string(kind): values{"inputProperties": object(inputs), "properties": values{"unset": values{}}}},
	}
	return w
}

// lookUp is a function for one resource, or with an `s` for many.
func (w *world) lookUp(name string, arguments values) (values, error) {
	var ids []any
	for _, id := range w.ids() {
		isMatch := true
		for key, value := range arguments {
			isMatch = isMatch && (w.things[id][key] == value || key == "routeTableId" && id == value)
		}
		if isMatch {
			ids = append(ids, id)
		}
	}
	switch {
	case strings.HasSuffix(name, "s"):
		return values{"ids": ids}, nil
	case len(ids) == 0:
		return nil, errors.New("no matching EC2 Thing found")
	case len(ids) > 1:
		return nil, errors.New("multiple EC2 Things matched")
	}
	result := maps.Clone(w.things[ids[0].(string)])
	result["id"] = ids[0]
	return result, nil
}

func TestALookupFunctionFindsAnIDThatTheCloudAssigns(t *testing.T) {
	for _, hasLanded := range []bool{true, false} {
		w := bridged(t, "aws:index/group:Group", nil, map[string][]string{"getGroup": {"name", "description"}}, web(values{"description": "x"}))
		w.idOf, w.onInvoke, w.things["theirs"] = w.assigned, w.lookUp, values{"name": "web-0a0a0a0", "description": "x"}
		w.kill("web", func(id string) {
			if delete(w.things[id], "description"); !hasLanded {
				w.lost(id)
			}
		})
		w.heals("theirs")
	}
}

func TestALookupIsGivenANameThatItCallsAfterTheType(t *testing.T) {
	w := bridged(t, "aws:index/iamUser:IamUser", nil, map[string][]string{"getIamUser": {"userName"}}, web(nil))
	w.things["theirs"] = values{"name": "theirs"}
	w.onInvoke = func(name string, arguments values) (values, error) {
		require.Contains(t, arguments, "userName")
		return w.lookUp(name, values{"name": arguments["userName"]})
	}
	w.kill("web", w.lost)
	w.heals("theirs")
}

func TestALookupThatIsRefusedIsNotAbsence(t *testing.T) {
	w := bridged(t, "aws:index/group:Group", nil, map[string][]string{"getGroup": {"name"}}, web(nil))
	w.idOf = w.assigned
	w.onInvoke = func(string, values) (values, error) { return nil, errors.New("403 AccessDenied: policy not found") }
	w.kill("web", landed)
	w.stops("AccessDenied")
}

func TestAVPCsMainRouteTableIsNotTakenForOurs(t *testing.T) {
	functions := map[string][]string{"getRouteTable": {"vpcId", "routeTableId"}, "getRouteTables": {"vpcId"}}
	for _, hasLanded := range []bool{true, false} {
		w := bridged(t, "aws:index/routeTable:RouteTable", nil, functions, wanted{name: "vpc", kind: "aws:index/vpc:Vpc"}, web(values{"vpcId": "@vpc"}))
		w.check, w.idOf, w.onInvoke = nameless, w.assigned, w.lookUp
		w.kill("web", func(id string) {
			if w.things["main"] = (values{"vpcId": w.things[id]["vpcId"], "associations": []any{values{"main": true}}}); !hasLanded {
				w.lost(id)
			}
		})
		w.heals("main")
	}
}

func TestARefusedPlainReadIsNotAbsence(t *testing.T) {
	w := bridged(t, "aws:index/table:Table", nil, nil, db, web(nil))
	w.kill("web", landed)
	w.program = w.program[:1]
	w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) {
		if r.URN.Name() == "web" && r.State.Len() == 0 {
			return nil, errors.New("403 Forbidden")
		} else if r.URN.Name() == "web" {
			return shown("", nil), nil
		}
		return nil, nil
	}
	outcome, err := w.up()
	require.NoError(t, err)
	require.Len(t, outcome.Leftovers, 1)
	assert.Contains(t, fmt.Sprint(outcome.Leftovers[0].Evidence), "403")
}

func TestASlowResourceIsAwaited(t *testing.T) {
	w := bridged(t, "aws:index/cluster:Cluster", nil, nil, web(nil), wanted{name: "user", inputs: values{"endpoint": "@web.endpoint"}})
	reads := 0
	w.kill("web", func(id string) {
		maps.Copy(w.things[id], values{"status": "CREATING", "endpoint": ""})
		w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) {
			if reads++; reads > 3 {
				maps.Copy(w.things[id], values{"status": "ACTIVE", "endpoint": "https://ready"})
			}
			return nil, nil
		}
	})
	w.heals()
	assert.Equal(t, "https://ready", w.thing("user")["endpoint"])
}

func TestATypeThatRepeatsAnyIDIsTakenOnlyUnderItsRealOne(t *testing.T) {
	for _, program := range [][]wanted{{db, web(nil)}, {web(nil)}} {
		w := bridged(t, "gcp:pubsub/topic:Topic", nil, nil, program...)
		w.idOf = func(inputs values) string { return fmt.Sprint("projects/p/topics/", inputs["name"]) }
		w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) { // It takes its id from the state, too.
			return shown(resource.ID(fmt.Sprint(plain(r.State)["id"])), w.things[w.idOf(plain(r.State))]), nil
		}
		if w.kill("web", landed); len(program) == 1 {
			w.stops("no way to search") // With none of its type to go by, no state is made up.
		} else {
			w.heals()
		}
	}
}

func TestAProviderThatFindsAnythingProvesNothing(t *testing.T) {
	w := newWorld(t, "pulumi-python:dynamic:Resource", web(values{"__provider": "code"}))
	w.idOf = func(inputs values) string { return fmt.Sprint(inputs["name"]) }
	w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) { return shown(r.ID, plain(r.State)), nil }
	w.kill("web", w.lost)
	w.heals()
	assert.Contains(t, w.calls, "create")
}

func TestAListMayKeepOneToken(t *testing.T) {
	w := newWorld(t, thingType, db, web(nil))
	w.idOf, w.schema = w.assigned, listable(thingType)
	var strangers []string
	for i := range 250 {
		strangers = append(strangers, fmt.Sprint("other-", i))
		w.things[strangers[i]] = values{"name": strangers[i]}
	}
	var left []string
	w.onList = func(r plugin.ListRequest) *plugin.ListStream {
		if r.ContinuationToken == "" {
			left = w.ids()
		}
		page := left[:min(len(left), 100)]
		if left = left[len(page):]; len(left) == 0 {
			return listOf(page, "")
		}
		return listOf(page, "the-same")
	}
	w.kill("web", landed)
	w.heals(strangers...)
}

func TestAListThatMayBePartialIsNoProof(t *testing.T) {
	for evidence, program := range map[string][]wanted{
		"may be partial":       {db, web(values{"size": "large"})},
		"not cover its region": {web(values{"region": "eu-west-1"})},
	} {
		w := opaque(t, program...)
		w.schema, w.onList = listable(thingType), func(plugin.ListRequest) *plugin.ListStream { return listOf(nil, "") }
		w.kill("web", landed)
		w.stops(evidence)
	}
}

func TestAnOptionalInputMayChangeTheFormOfAnID(t *testing.T) {
	w := bridged(t, "aws:index/rule:Rule", []string{"name", "namePrefix"}, nil, db, web(values{"eventBusName": "orders"}))
	w.overwrites = true
	w.idOf = func(inputs values) string {
		return strings.TrimPrefix(fmt.Sprint(inputs["eventBusName"], "/", inputs["name"]), "<nil>/")
	}
	w.kill("web", landed)
	w.heals()
	assert.NotContains(t, w.calls, "create")
}

func TestASecretsIDIsItsARN(t *testing.T) {
	w := bridged(t, "aws:secretsmanager/secret:Secret", nil, nil, web(nil))
	w.idOf = func(inputs values) string { return fmt.Sprint("arn:secret:", inputs["name"], "-Ab1") }
	w.onCreate = func(thing values) values { thing["arn"] = w.idOf(thing); return nil }
	w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) {
		if thing := w.things[w.idOf(values{"name": r.ID})]; thing != nil {
			return shown(r.ID, thing), nil
		}
		return nil, nil
	}
	w.kill("web", landed)
	w.heals()
}

func TestAWriteOnlyInputDoesNotGetAResourceReplaced(t *testing.T) {
	for _, kind := range []tokens.Type{"aws-native:rds:Database", thingType} {
		w := newWorld(t, kind, web(values{"fixed": "write-only"}))
		w.kill("web", func(id string) { delete(w.things[id], "fixed") })
		made := w.ids()
		w.heals()
		assert.Equal(t, made, w.held())
		assert.Equal(t, "write-only", w.resource("web").Inputs["fixed"])
		assert.Equal(t, kind != thingType, w.resource("web").Outputs["__inputs"] != nil)
	}
}

func TestAzureMayRespellAndAUUIDIsOursOnlyByItsMark(t *testing.T) {
	const uuid = "5f2b8c1e-0d4a-4e7b-9c3f-1a2b3c4d5e6f"
	for _, inputs := range []values{{"fixed": "West US 2"}, {"fixed": "West US 2", "name": uuid}} {
		w := newWorld(t, "azure-native:storage:Account", web(inputs))
		w.check = func(inputs values, drawn string) {
			if inputs["name"] == nil {
				inputs["name"], inputs["__createBeforeDelete"] = drawn, true
			}
		}
		w.kill("web", func(id string) { w.things[id]["fixed"] = "westus2" })
		if w.state.PendingOperations[0].Resource.Outputs = nil; inputs["name"] == uuid {
			w.stops("may be older")
		} else {
			w.heals()
		}
	}
}

func TestACommandIsRunAgain(t *testing.T) {
	w := newWorld(t, "command:local:Command", web(values{"create": "make"}))
	w.check, w.idOf = nameless, w.assigned
	w.kill("web", w.lost)
	w.heals()
	assert.Equal(t, []string{"check", "create"}, w.calls)
}

func TestTwoProvidersMayEachHaveAnID(t *testing.T) {
	w := kubernetes(t, web(values{"metadata": values{"name": "aws-auth"}}))
	w.options.TakesMatches = true
	w.kill("web", landed)
	provider, twin := w.state.Resources[0], w.state.PendingOperations[0].Resource
	provider.URN, provider.ID = provider.URN.Rename("other"), "other"
	twin.URN, twin.ID, twin.Provider, twin.RetainOnDelete = twin.URN+"-other", "default/aws-auth", string(provider.URN)+"::other", true
	w.state.Resources = append(w.state.Resources, provider, twin)
	w.heals()
	assert.NotContains(t, w.calls, "create")
}
