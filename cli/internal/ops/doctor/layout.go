package doctor

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	legacyFault = "the stacks are in the legacy layout, which Pulumi no longer opens"
	legacyCure  = "Run `pulumi state upgrade` with upstream Pulumi v3.274.1 or earlier."
)

// legacyCheckpoint matches a checkpoint that is in no project's folder.
var legacyCheckpoint = regexp.MustCompile(`^\.pulumi/stacks/[\w.-]+\.(json|ya?ml)(\.gz|\.zst)?$`)

// readLayout does what every command starts with. If that fails, no other request would say more.
func (e *examination) readLayout(ctx context.Context) Check {
	check := Check{Group: Layout, Name: "read " + keys.Meta, Result: OK}
	meta, err := e.store.Read(ctx, keys.Meta)
	switch {
	case err == nil:
		return judgeMeta(check, meta.Data)
	case errors.Is(err, store.ErrNotFound):
		return e.judgeUnmarked(ctx, check)
	case errors.Is(err, store.ErrDenied):
		return check.fail(Reads, err, "Check that the credentials are the ones that you mean, and have not expired. "+
			"If they are:\n"+e.grant(keys.Root, []Right{List, Read}))
	}
	return check.fail(Reads, err, "Check the URL, and that what it names exists.")
}

func judgeMeta(check Check, data []byte) Check {
	var meta struct {
		Version *int `yaml:"version"`
	}
	switch err := encoding.YAML.Unmarshal(data, &meta); {
	case err != nil || meta.Version == nil:
		return check.fault(Reads, "it is damaged, so every command fails",
			"Delete "+keys.Meta+". It holds no state, and the next login writes it again.")
	case *meta.Version == 0:
		return check.fault(Reads, legacyFault, legacyCure)
	case *meta.Version != 1:
		return check.fault(Reads, fmt.Sprintf("the layout's version is %d, which this CLI does not know", *meta.Version),
			"Use a newer CLI.")
	}
	return check
}

// judgeUnmarked looks for stacks of the legacy layout, as a login does before it writes meta.yaml.
func (e *examination) judgeUnmarked(ctx context.Context, check Check) Check {
	entries, err := e.store.List(ctx, keys.Stacks, store.Shallow)
	switch {
	case err != nil:
		check.Detail = "not there yet, and the first login must list " + keys.Stacks
		return check.fail(Reads, err, "Check the URL. If it is right, log in once with a wider role, or:\n"+
			e.grant(keys.Stacks, []Right{List}))
	case slices.ContainsFunc(entries, func(entry store.Entry) bool { return legacyCheckpoint.MatchString(entry.Key) }):
		return check.fault(Reads, legacyFault, legacyCure)
	case len(entries) == 0 && e.ReadOnly:
		return check.fault(Nothing, "there is no backend here yet", "Check the URL. `pulumi login` creates a backend.")
	}
	check.Detail = "not there yet: the first login writes it, which was not tried"
	return check
}

// tableMaker is a store whose first request makes its table.
type tableMaker interface{ MadeTable() (name string) }

// noteNewTable reports a table that the examination has made. It is not removed, since a login may have begun to use
// it.
func (e *examination) noteNewTable() []Check {
	service, ok := e.Service.(tableMaker)
	if !ok || service.MadeTable() == "" {
		return nil
	}
	return []Check{Check{Group: Layout, Name: "create the table"}.fault(Nothing,
		"there was no table "+service.MadeTable()+", so it was made as a login would make it, and stays",
		"If you expected state here, check the URL's database and table.")}
}
