package doctor

import (
	"context"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/s3store"
)

// versioner is a store whose service can keep old versions. fresh is a key that was just written, or "".
type versioner interface {
	KeepsVersions(ctx context.Context, fresh string) (bool, error)
}

func (e *examination) seeVersioning(ctx context.Context, fresh string) []Check {
	service, ok := e.Service.(versioner)
	if !ok {
		return nil
	}
	if fresh != "" {
		fresh = e.Prefix + fresh
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	check := Check{Group: Behaviour, Name: "versioning", Result: OK, Detail: "off"}
	switch on, err := service.KeepsVersions(ctx, fresh); {
	case err != nil:
		check.Result, check.Detail = NotTried, "it cannot be seen with these credentials"
	case on:
		check = check.fault(Nothing, "on, so each deleted journal segment and lock stays as an old version",
			"Unless a lifecycle rule does so already, expire the noncurrent versions under "+
				e.Prefix+".pulumi/journal/ and "+e.Prefix+".pulumi/locks/. docs/stores/README.md has rules to paste.")
	}
	return []Check{check}
}

// noteNeeds reports the ways in which the CLI has adapted to the server. None of them costs any safety.
func (e *examination) noteNeeds() (checks []Check) {
	service, ok := e.Service.(*s3store.Store)
	if !ok {
		return nil
	}
	note := func(needed bool, name, detail string) {
		if needed {
			checks = append(checks, Check{Group: Behaviour, Name: name, Result: OK, Detail: detail})
		}
	}
	needs := service.Needs()
	note(needs.SingleDeletes, "DeleteObjects", "rejected, so keys are deleted one by one")
	note(needs.BareETags, "ETags", "matched only without quotes, so they are sent that way")
	note(needs.Checksums, "checksums", "required, as with Object Lock, so uploads carry Content-MD5")
	return checks
}
