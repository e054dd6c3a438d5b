package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// measureLook measures a command that only reads. Its digest is of what the command printed, or the program received.
func (b *bench) measureLook(ctx context.Context, c benchCase, who contender) (row, error) {
	r := newRow(c, who)
	s, err := b.fleetSite(ctx, c)
	if err != nil {
		return r, fmt.Errorf("setting up: %w", err)
	}
	args, named := slices.Concat(c.reading.args, who.flags), c.fleet.stacks
	switch c.reading.name {
	case output.name, export.name:
		args, named = append(args, "--stack", b.member(0)), 1
	case following.name:
		args, named = append(args, "--stack", b.member(0)), 0
	case copyAgain.name:
		args = append(args, "--to", s.others[0].backend.URL())
	case referring.name:
		s.Program = testbed.Program{Resources: testbed.Resources(5, nil)}
		for i := range c.fleet.stacks {
			s.Program.References = append(s.Program.References, "organization/"+s.Project+"/"+b.member(i))
		}
	}
	cli := who.cli.With(fmt.Sprintf("PULUMI_DIY_BACKEND_GZIP=%t", c.fleet.isGzipped))
	if c.fleet.backends > 0 {
		cli = cli.With("PULUMI_BACKEND_URL=")
	}
	result, err := b.runMeasured(ctx, s, cli, args, &r)
	if err != nil {
		return r, err
	}
	answer := result.Stdout
	if c.reading.name == referring.name {
		answer = fmt.Sprint(result.Referred)
	}
	if c.reading.name == following.name && !strings.Contains(answer, `"op": "create"`) || c.reading.name == copyAgain.name && strings.Contains(answer, "copied") {
		return r, fmt.Errorf("%s did other work than the case's:\n%s", who.label, answer)
	}
	for i := range named {
		if !strings.Contains(answer, b.member(i)) {
			return r, fmt.Errorf("%s said nothing of the stack %s", who.label, b.member(i))
		}
	}
	sum := sha256.Sum256([]byte(answer))
	r.digest = hex.EncodeToString(sum[:8])
	return r, nil
}
