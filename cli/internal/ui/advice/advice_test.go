package advice

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

func TestEachConditionGetsTheRouteThatLosesLeast(t *testing.T) {
	stack, damage := keys.Layout{Project: "app", Name: "dev"}, errors.New("damaged")
	const flag = " --stack organization/app/dev"
	upstreams, hold := lease.Holder{File: &lease.File{PID: 7}}, lease.Holder{File: &lease.File{Reason: "moving"}}
	unfinished := journal.Inspection{Recovery: &journal.Recovery{}}
	for name, c := range map[string]struct {
		facts     Facts
		found     journal.Inspection
		condition Condition
		next      string
	}{
		"at rest":                    {condition: Clean},
		"pending operations":         {Facts{Pending: make([]apitype.OperationV2, 1)}, journal.Inspection{}, Clean, "pulumi state pending resolve --yes" + flag},
		"unfinished":                 {Facts{}, unfinished, Interrupted, "pulumi state journal recover" + flag},
		"a holder that may be alive": {Facts{Holders: []lease.Holder{upstreams}}, unfinished, Running, ""},
		"someone's hold":             {Facts{Holders: []lease.Holder{hold}}, journal.Inspection{}, Held, ""},
		"unfinished, under that":     {Facts{Holders: []lease.Holder{hold}}, unfinished, Interrupted, ""},
		"unfinished, under our own":  {Facts{Holders: []lease.Holder{hold}, HasOwnHold: true}, unfinished, Interrupted, "pulumi state journal recover" + flag},
		"a rescue file with an odd name": {
			Facts{Rescued: &journal.Rescued{File: "a b;$(c)"}}, journal.Inspection{}, Interrupted,
			"pulumi state journal recover --rescue-file 'a b;$(c)'" + flag,
		},
		"damage, with a copy": {
			Facts{}, journal.Inspection{Problem: damage, CanDiscard: true, Source: &journal.Source{}}, Damaged, "pulumi state journal recover --from-backup" + flag,
		},
		"damage, with none":     {Facts{}, journal.Inspection{Problem: damage, CanDiscard: true}, Damaged, "pulumi state journal discard --salvage --yes" + flag},
		"damage, with no route": {Facts{}, journal.Inspection{Problem: damage}, Damaged, ""},
		"a rename that was cut short": {
			Facts{}, journal.Inspection{Problem: &versions.MarkedError{Stack: stack, Mark: versions.Mark{From: stack, To: keys.Layout{Project: "app", Name: "prod"}}}},
			Interrupted, "pulumi stack rename organization/app/prod" + flag,
		},
	} {
		c.facts.Stack, c.facts.Inspection = stack, &c.found
		advised := For(c.facts)
		assert.Equal(t, c.condition, advised.Condition, name)
		assert.Equal(t, c.next, strings.Join(advised.Next, "\n"), name)
	}
}
