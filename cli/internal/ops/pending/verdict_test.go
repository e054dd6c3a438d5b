package pending

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const drawn = "web-3fa91c0"

func named(name string, more ...any) values {
	inputs := values{"name": name, "size": 1.0}
	for i := 0; i < len(more); i += 2 {
		inputs[more[i].(string)] = more[i+1]
	}
	return inputs
}

// withSibling shows that the type's id is its name.
func withSibling(w *world) { w.has("db", "db-77c01ab", named("db-77c01ab")) }

func made(w *world, name string, id resource.ID, inputs values) {
	w.creating(name, inputs)
	w.exists(id, inputs)
}

func echo(r plugin.ReadRequest) values { return resource.ToResourcePropertyMap(r.State).Mappable() }

func TestVerdicts(t *testing.T) {
	address := values{"zone": "a", "size": 1.0, "label": "web"}
	// want is the verdict on each operation, with "+" if creating it again cannot make a second copy.
	for name, c := range map[string]struct {
		want  string
		stage func(*world)
	}{
		"a generated name":         {"own", func(w *world) { made(w, "web", drawn, named(drawn)) }},
		"a generated name, absent": {"absent", func(w *world) { withSibling(w); w.creating("web", named(drawn)) }},
		"absent, with no example":  {"unknown", func(w *world) { w.creating("web", named(drawn)) }},
		"absent, with an example among the pending": {"own absent", func(w *world) {
			made(w, "db", "db-77c01ab", named("db-77c01ab"))
			w.creating("web", named(drawn))
		}},
		"a generated name, nearly": {"unknown", func(w *world) {
			w.creating("web", named(drawn))
			w.exists(drawn, named(drawn, "size", 2.0))
		}},
		"a generated name, as the cloud respells it": {"own", func(w *world) {
			w.creating("web", named(drawn, "ports", []any{1.0, 2.0}, "policy", `{"a":1}`, "password", secret("x"), "writeOnly", true))
			w.exists(drawn, named(drawn, "ports", []any{"2", "1"}, "policy", `{ "a": 1 }`, "added", "by the cloud"))
		}},
		"a fixed name":                {"match+", func(w *world) { made(w, "web", "site", named("site")) }},
		"a fixed name of that length": {"match+", func(w *world) { made(w, "web", "web-staging", named("web-staging")) }},
		"a fixed name, absent":        {"absent+", func(w *world) { withSibling(w); w.creating("web", named("site")) }},
		"a fixed name, nearly": {"unknown+", func(w *world) {
			w.creating("web", named("site"))
			w.exists("site", named("site", "size", 2.0))
		}},
		"a fixed name that another resource has": {"unknown+", func(w *world) {
			w.has("other", "site", named("site"))
			w.creating("web", named("site"))
		}},
		"one fixed name for two": {"unknown+ unknown+", func(w *world) {
			made(w, "web", "site", named("site"))
			w.creating("other", named("site"))
		}},
		"a name that only looks generated, where none is": {"match+", func(w *world) { w.name = nil; made(w, "web", drawn, named(drawn)) }},
		"a name that the provider did not fill in": {"match+", func(w *world) {
			made(w, "web", drawn, named(drawn, "__defaults", []any{"size"}))
		}},
		"a name without the provider's mark": {"match+", func(w *world) {
			w.name = func(r plugin.CheckRequest) values { return values{"name": drawHex(r)["name"], "autonamed": true} }
			made(w, "web", drawn, named(drawn))
		}},
		"a name that ends in a commit's hash": {"match", func(w *world) {
			w.has("db", "db-3fa91c0", named("db-3fa91c0"))
			made(w, "web", drawn, named(drawn))
		}},
		"a name that was generated in another shape": {"match", func(w *world) {
			made(w, "web", "prod-web-x", named("prod-web-x", "__defaults", []any{"name"}))
		}},
		"a name that holds the time": {"match", func(w *world) {
			w.name = func(plugin.CheckRequest) values { return values{"name": "web-20260102"} }
			made(w, "web", "web-20251231", named("web-20251231"))
		}},
		"a generated name, where the first draws are all digits": {"own", func(w *world) {
			w.name = drawInTurn("web-1234567", "web-7654321", "web-2468013", "web-abcdef0")
			made(w, "web", drawn, named(drawn))
		}},
		"a generated name that is shorter than most": {"match", func(w *world) {
			w.name = drawInTurn("web-123456", "web-765432", "web-246801")
			made(w, "web", "web-98765", named("web-98765"))
		}},
		"a generated name, where Check fails once": {"own", func(w *world) {
			var calls atomic.Int64
			w.onCheck = func(plugin.CheckRequest) error { return map[int64]error{1: errors.New("throttled")}[calls.Add(1)] }
			made(w, "web", drawn, named(drawn))
		}},
		"a name that Check requires": {"match+", func(w *world) {
			w.onCheck = func(r plugin.CheckRequest) error {
				return map[bool]error{true: errors.New("give a name")}[r.NewInputs.Get("name").IsNull()]
			}
			made(w, "web", drawn, named(drawn))
		}},
		"a fixed word, where letters are drawn": {"match", func(w *world) {
			w.name = drawInTurn("web-x7k2mq9", "web-p0zr4ta", "web-3hw8uy1")
			made(w, "web", "web-staging", named("web-staging"))
		}},
		"a generated name, where letters are drawn": {"own", func(w *world) {
			w.name = drawInTurn("web-x7k2mq9", "web-p0zr4ta", "web-3hw8uy1")
			made(w, "web", "web-st4ging", named("web-st4ging"))
		}},
		"a fixed name that is only as long as a generated one": {"match+", func(w *world) { made(w, "web", "the-website", named("the-website")) }},
		"an id that upstream recorded before it was killed": {"own", func(w *world) {
			w.creating("ip", address).ID = "i-1"
			w.exists("i-1", address)
		}},
		"a recorded id that the state has by now": {"moot", func(w *world) {
			w.has("ip", "i-1", address)
			w.creating("ip", address).ID = "i-1"
		}},
		"a list with one that the cloud has respelled": {"unknown", func(w *world) {
			w.canList = true
			w.creating("ip", values{"location": "West US", "network": "main", "groups": []any{"a"}})
			w.exists("i-1", values{"location": "westus", "network": "https://cloud.test/networks/main", "groups": []any{"A", "default"}})
		}},
		"a list with its name respelled": {"unknown", func(w *world) {
			w.canList = true
			w.creating("web", named("my_site"))
			w.exists("i-1", named("my-site"))
		}},
		"a list with only others": {"absent", func(w *world) {
			w.canList = true
			w.creating("ip", address)
			w.exists("i-1", values{"zone": "b", "size": 21.0, "label": "web"})
		}},
		"a Read that works only as an import, and fails": {"unknown", func(w *world) {
			withSibling(w)
			w.creating("web", named(drawn))
			clear(w.things)
			w.onRead = func(r plugin.ReadRequest) (values, error) {
				switch {
				case r.State.Len() > 0:
					return nil, nil
				case r.ID == drawn:
					return nil, errors.New("throttled")
				}
				return named(string(r.ID)), nil
			}
		}},
		"the replacement of an imported one, since refreshed": {"unknown", func(w *world) {
			old := w.has("web", "site", named("site"))
			old.ImportID, old.Modified = "site", new(time.Now())
			w.replacing("web", named(drawn))
			w.exists(drawn, named(drawn))
		}},
		"one in whose place another has been imported": {"own", func(w *world) {
			w.has("web", "site", named("site")).ImportID = "site"
			made(w, "web", drawn, named(drawn))
		}},
		"one that a later provider has made again under its name": {"unknown+", func(w *world) {
			w.has("web", "site", named("site"))
			w.creating("web", named("site")).Provider += "0"
		}},
		"an id of several inputs": {"own absent", func(w *world) {
			for _, name := range []string{"a-0000001", "b-0000002"} {
				w.has(name[:1], resource.ID("/subs/9f1/groups/g/things/"+name), named(name, "group", "g"))
			}
			made(w, "web", "/subs/9f1/groups/h/things/"+drawn, named(drawn, "group", "h"))
			w.creating("api", named("api-00ff123", "group", "h"))
		}},
		"an id with a random part": {"unknown", func(w *world) {
			w.has("db", "secret:db-77c01ab-QwErTy", named("db-77c01ab"))
			made(w, "web", "secret:"+drawn+"-AsDfGh", named(drawn))
		}},
		"an id with a revision": {"unknown", func(w *world) {
			w.has("a", "a:1", named("a"))
			w.has("b", "b:1", named("b"))
			made(w, "web", "site:2", named("site"))
		}},
		"an id in a place that no example is in": {"unknown", func(w *world) {
			withSibling(w)
			made(w, "web", "team/"+drawn, named(drawn, "namespace", "team"))
		}},
		"an example with the same dynamic provider": {"absent", func(w *world) {
			w.has("db", "db-77c01ab", named("db-77c01ab", codeInput, secret("by name")))
			w.creating("web", named(drawn, codeInput, "by name"))
		}},
		"an example with another dynamic provider": {"unknown", func(w *world) {
			w.has("db", "db-77c01ab", named("db-77c01ab", codeInput, secret("by name")))
			made(w, "web", "i-1", named(drawn, codeInput, secret("by number")))
		}},
		"an assigned id, with no list": {"unknown", func(w *world) { made(w, "web", "i-1", named(drawn)) }},
		"an assigned id and a generated name": {"own absent", func(w *world) {
			w.canList = true
			w.exists("i-0", named("web-0000000"))
			made(w, "web", "i-1", named(drawn))
			w.creating("api", named("api-00ff123"))
		}},
		"the only match in a list": {"match", func(w *world) { w.canList = true; made(w, "ip", "i-1", address) }},
		"twins in a list": {"unknown", func(w *world) {
			w.canList = true
			made(w, "ip", "i-1", address)
			w.exists("i-2", address)
		}},
		"one match in a list for two": {"unknown unknown", func(w *world) {
			w.canList = true
			made(w, "ip", "i-1", address)
			w.creating("other", address)
		}},
		"a list with only the stack's own": {"absent", func(w *world) {
			w.canList = true
			w.has("other", "i-1", address)
			w.creating("ip", address)
		}},
		"a list with one that is half made": {"unknown", func(w *world) {
			w.canList = true
			w.creating("ip", address)
			w.exists("i-1", values{"zone": "a", "size": 1.0})
		}},
		"a list with one that cannot be read": {"unknown", func(w *world) {
			w.canList = true
			made(w, "ip", "i-1", address)
			w.onRead = func(plugin.ReadRequest) (values, error) { return nil, errors.New("throttled") }
		}},
		"a Read that repeats what it is told": {"absent", func(w *world) {
			w.canList = true
			w.creating("web", named(drawn))
			w.exists("i-0", named("web-0000000"))
			w.onRead = func(r plugin.ReadRequest) (values, error) {
				if r.ID == "i-0" && r.State.Len() > 0 {
					return echo(r), nil
				}
				return nil, nil
			}
		}},
		"a Read that finds anything": {"unknown", func(w *world) {
			w.creating("web", named(drawn))
			w.onRead = func(r plugin.ReadRequest) (values, error) { return echo(r), nil }
		}},
		"a Read that fails": {"unknown", func(w *world) {
			withSibling(w)
			w.creating("web", named(drawn))
			w.onRead = func(r plugin.ReadRequest) (values, error) {
				if r.ID == drawn {
					return nil, errors.New("throttled")
				}
				return nil, nil
			}
		}},
		"a Read that hangs": {"unknown", func(w *world) {
			made(w, "web", drawn, named(drawn))
			w.options.CallTimeout = time.Millisecond
			w.onRead = func(plugin.ReadRequest) (values, error) { <-w.t.Context().Done(); return nil, nil }
		}},
		"another account's credentials": {"unknown", func(w *world) {
			withSibling(w)
			w.creating("web", named(drawn))
			clear(w.things)
		}},
		"a cloud that is slow to show it": {"own", func(w *world) {
			withSibling(w)
			w.creating("web", named(drawn))
			w.options.Wait = time.Millisecond
			w.options.Progress = func(line string) {
				if strings.Contains(line, "giving the cloud") {
					w.exists(drawn, named(drawn))
				}
			}
		}},
		"a provider that has left the state": {"unknown", func(w *world) { w.creating("web", named(drawn)).Provider += "0" }},
		"what exists only in the state": {"moot moot", func(w *world) {
			w.creating("component", nil).Custom = false
			w.creating("password", nil).Type = "random:index/randomPassword:RandomPassword"
		}},
		"one that has since been imported": {"moot", func(w *world) {
			w.has("ip", "i-1", address).ImportID = "i-1"
			w.creating("ip", address)
		}},
		"one that a later run has made again under its name": {"moot+", func(w *world) {
			w.has("web", "site", named("site"))
			w.creating("web", named("site"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c.stage(w)
			findings, after := w.resolve()
			var got []string
			left, adopted := 0, 0
			for _, f := range findings {
				got = append(got, string(f.Verdict)+map[bool]string{true: "+"}[f.Repeatable])
				assert.NotEmpty(t, f.Evidence)
				left += map[Verdict]int{Match: 1, Unknown: 1}[f.Verdict]
				adopted += map[Verdict]int{Own: 1}[f.Verdict]
			}
			assert.Equal(t, c.want, strings.Join(got, " "))
			assert.Len(t, after.PendingOperations, left)
			assert.Len(t, after.Resources, len(w.state.Resources)+adopted)
		})
	}
}

func TestCallsAreBounded(t *testing.T) {
	w := newWorld(t)
	var now, most atomic.Int64
	full := make(chan struct{})
	w.onRead = func(plugin.ReadRequest) (values, error) {
		defer now.Add(-1)
		if count := now.Add(1); count > maxCalls {
			most.Store(count)
		} else if count == maxCalls && most.CompareAndSwap(0, count) {
			close(full)
		}
		<-full
		return nil, nil
	}
	for i := range 3 * maxCalls {
		w.creating(fmt.Sprint("r", i), named(fmt.Sprint("n", i)))
	}
	w.resolve()
	assert.EqualValues(t, maxCalls, most.Load())
}

func TestNoSecretIsShown(t *testing.T) {
	w := newWorld(t)
	w.state.Resources[0].Inputs = values{"token": secret("the-token")}
	w.creating("web", named(drawn, "key", secret("the-key"), "list", []any{values{"p": secret("the-key")}}, "__provider", "the-code"))
	w.onRead = func(plugin.ReadRequest) (values, error) { return nil, errors.New("the-token may not read the-key") }

	findings, _ := w.resolve()
	require.Contains(t, Explain(findings), "[secret] may not read [secret]")
	listed := List(&w.state)
	assert.NotContains(t, fmt.Sprint(findings[0].Evidence, listed, Describe(listed)), "the-")
	assert.Equal(t, []resource.ID{drawn}, listed[0].Candidates)
}

func TestCandidatesFollowCustom(t *testing.T) {
	for want, state := range map[resource.ID]struct {
		kind   string
		inputs values
	}{
		"logs":     {"aws:s3/bucketV2:BucketV2", values{"bucket": "logs", "acl": "private"}},
		"team/api": {"kubernetes:core/v1:Service", values{"metadata": values{"name": "api", "namespace": "team"}}},
		"store1":   {"azure-native:storage:StorageAccount", values{"accountName": "store1", "resourceGroupName": "g"}},
	} {
		w := newWorld(t)
		pending := w.creating("x", state.inputs)
		pending.URN = resource.URN("urn:pulumi:dev::p::" + state.kind + "::x")
		pending.Type = pending.URN.Type()
		assert.Equal(t, want, List(&w.state)[0].Candidates[0])
	}
}
