package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The contenders.
const (
	upstreamRole = "upstream"
	skippingRole = "skipping"
	oursRole     = "ours"
)

var allRoles = []string{upstreamRole, skippingRole, oursRole}

// rapidWriteInterval is the limit that GCS documents for writes to one object name.
const rapidWriteInterval = time.Second

type options struct {
	roles              []string
	runs               int
	backendURL         string
	oursFlags, oursEnv []string
	showStderr         bool
	progress           io.Writer
}

func (o options) validate() error {
	if o.runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	for _, role := range o.roles {
		if !slices.Contains(allRoles, role) {
			return fmt.Errorf("--contender %q is none of %s", role, strings.Join(allRoles, ", "))
		}
	}
	for _, variable := range o.oursEnv {
		if !strings.Contains(variable, "=") {
			return fmt.Errorf("--ours-env %q is not NAME=value", variable)
		}
	}
	return nil
}

// bench is one invocation.
type bench struct {
	options
	ours, upstream testbed.CLI
	pool           testbed.Pool
	// stack has a random name, so that it is nobody else's.
	stack testbed.StackOptions
	// deployed has stacks to start from, by their size.
	deployed map[int]seed
	// fleetFolders has the fleets that upstream has deployed, and lastFleet is the one that is in a bucket.
	fleetFolders map[fleet]*site
	lastFleet    struct {
		fleet fleet
		suite string
		site  *site
	}
}

// measureAll measures each case, and hands its rows to save.
func measureAll(ctx context.Context, cases []benchCase, options options, save func([]row) error) (err error) {
	b := &bench{options: options, deployed: map[int]seed{}, fleetFolders: map[fleet]*site{}, stack: testbed.StackOptions{
		Project:       "journaling-bench",
		Name:          "bench-" + strings.ToLower(rand.Text()[:10]),
		UsePassphrase: true,
	}}
	b.pool.Rapid.WriteInterval = rapidWriteInterval
	if b.ours, err = testbed.Ours(); err != nil {
		return err
	}
	if b.upstream, err = testbed.Upstream(); err != nil {
		return err
	}
	defer func() {
		for _, folder := range b.fleetFolders {
			err = errors.Join(err, folder.close())
		}
		err = errors.Join(err, b.closeFleet(), b.pool.Stop())
	}()

	for i, c := range cases {
		fmt.Fprintf(b.progress, "[%d/%d] %s\n", i+1, len(cases), c.id())
		rows, err := b.measureCase(ctx, c)
		if ctx.Err() != nil {
			return errors.Join(errors.New("interrupted"), err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.id(), err)
		}
		if err := save(rows); err != nil {
			return err
		}
	}
	return nil
}

// measureCase lets the contenders take turns, so that a slow minute of the machine falls on all of them.
func (b *bench) measureCase(ctx context.Context, c benchCase) ([]row, error) {
	contenders := b.contenders(c)
	if len(contenders) == 0 {
		fmt.Fprintf(b.progress, "  not run: this case is only for %s\n", strings.Join(c.roles, ", "))
		return nil, nil
	}
	start, err := b.seedFor(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("setting up: %w", err)
	}
	runs := make([][]row, len(contenders))
	for run := range b.runs {
		for i, who := range contenders {
			fmt.Fprintf(b.progress, "  run %d of %d, %s: ", run+1, b.runs, who.label)
			r, err := b.measureRun(ctx, c, who, start)
			fmt.Fprintln(b.progress, seconds.format(r.seconds))
			if err != nil {
				return nil, err
			}
			if runs[i] = append(runs[i], r); r.digest != runs[i][0].digest {
				return nil, fmt.Errorf("two runs of %s ended with different states", who.label)
			}
		}
	}
	var rows []row
	for _, own := range runs {
		rows = append(rows, medians(own))
	}
	return rows, nil
}

type contender struct {
	role, label string
	cli         testbed.CLI
	flags       []string
}

func (b *bench) contenders(c benchCase) []contender {
	all := []contender{
		{role: upstreamRole, label: "upstream", cli: b.upstream},
		{role: skippingRole, label: "skipping", cli: b.upstream.SkippingCheckpoints()},
		{role: oursRole, label: "ours", cli: b.ours.With(b.oursEnv...), flags: b.oursFlags},
	}
	if c.store == servers.Rapid || strings.Contains(b.backendURL, "gcs_api=rapid") {
		all[0].label, all[0].cli = "ours, journaling off", b.ours.WithoutJournal()
		all[1].label, all[1].cli = "ours, off and skipping", b.ours.WithoutJournal().SkippingCheckpoints()
	}
	return slices.DeleteFunc(all, func(who contender) bool {
		return !slices.Contains(b.roles, who.role) || !slices.Contains(c.roles, who.role)
	})
}
