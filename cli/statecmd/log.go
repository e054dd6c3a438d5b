package statecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// logBatch is how many entries are read side by side.
const logBatch = 20

type logFlags struct {
	since, urn, version string
	limit               int
	keys                func() (*keyring.Keyring, error)
}

type versionJSON struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time,omitzero"`
	history.Origin
	Commit  string                  `json:"commit,omitempty"`
	CIJob   string                  `json:"ciJob,omitempty"`
	Kind    string                  `json:"kind"`
	Message string                  `json:"message,omitempty"`
	Result  string                  `json:"result"`
	Counts  display.ResourceChanges `json:"resourceChanges,omitempty"`
	// Problem is set if the entry cannot be read.
	Problem string `json:"problem,omitempty"`
	// Changes are those to the resource of --urn, or with --version those of a version that recorded no steps.
	Changes []statediff.Change `json:"changes,omitempty"`

	// The rest is for --version.
	Steps     []replay.Step     `json:"steps,omitempty"`
	MoreSteps int               `json:"moreSteps,omitempty"`
	Timing    *history.Timing   `json:"timing,omitempty"`
	Errors    []history.Failure `json:"errors,omitempty"`
	// ErrorsLocked says why errors that were kept cannot be shown.
	ErrorsLocked string `json:"errorsLocked,omitempty"`

	details history.Details
}

func newLog() *cobra.Command {
	var flags logFlags
	in := newInvocation(&cobra.Command{
		Use:   "log",
		Short: "List a stack's versions, and who made them",
		Long: "List a stack's versions, newest first: when, by whom and where each was made, and what it changed.\n\n" +
			"With --version, show one version's steps, a timeline of where its time went and, if it failed\n" +
			"and its key is at hand, its errors.",
		Example: "  pulumi state log --since 7d\n  pulumi state log --urn my-bucket\n  pulumi state log --version 12",
	}, func(in *invocation) error { return runLog(in, flags) })
	in.Flags().StringVar(&flags.since, "since", "", "Show only what is newer than an age or a date, such as 7d or 2026-01-31")
	in.Flags().StringVar(&flags.urn, "urn", "", "Show only the versions that changed the resource with this URN or name")
	in.Flags().StringVar(&flags.version, "version", "", "Show one version in full")
	in.Flags().IntVarP(&flags.limit, "limit", "n", logBatch, "Show at most this many versions, or with 0 all. With --since it is 0 by default")
	flags.keys = in.offerKeys(true)
	for _, other := range []string{"since", "urn", "limit"} {
		in.MarkFlagsMutuallyExclusive("version", other)
	}
	return in.Command
}

func parseSince(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.TrimSpace(text), time.Local); err == nil {
			return at, nil
		}
	}
	age, err := settings.ParseDuration(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--since is %q: give an age such as 12h or 7d, or a date such as 2026-01-31", text)
	}
	return time.Now().Add(-age), nil
}

func runLog(in *invocation, flags logFlags) (err error) {
	var since time.Time
	if in.Flags().Changed("since") {
		if since, err = parseSince(flags.since); err != nil {
			return err
		}
		if !in.Flags().Changed("limit") {
			flags.limit = 0
		}
	}
	if flags.limit < 0 {
		return fmt.Errorf("--limit is %d: use 0 or more", flags.limit)
	}
	keys, err := flags.keys()
	if err != nil {
		return err
	}
	stack, err := in.stack()
	if err != nil {
		return err
	}
	past, err := stack.History(in.Context())
	if err != nil {
		return err
	}
	if in.Flags().Changed("version") {
		return showVersion(in, past, flags.version, keys)
	}

	// An entry is stamped when it ends or later, so this drops nothing that is new enough.
	var places []int
	for at, v := range slices.Backward(past.Versions) {
		if since.IsZero() || v.Stamp == 0 || time.Unix(0, v.Stamp).After(since) {
			places = append(places, at)
		}
	}
	var changes map[int][]statediff.Change
	if flags.urn != "" {
		story := statediff.Story{Resource: resource.URN(strings.TrimSpace(flags.urn)), Keys: keys.Keys(in.Context())}
		if places, changes, err = follow(in, stack.Warn, past, places, flags.limit, story); err != nil {
			return err
		}
	}
	more := flags.limit > 0 && len(places) > flags.limit
	if more {
		places = places[:flags.limit]
	}
	versions, err := readVersions(in, past, places)
	if err != nil {
		return err
	}
	for i, at := range places {
		versions[i].Changes = changes[at]
	}
	versions = slices.DeleteFunc(versions, func(v *versionJSON) bool { return v.Problem == "" && v.Time.Before(since) })
	return in.emit(versions, logTable(versions, more))
}

func readVersions(in *invocation, past *history.History, places []int) ([]*versionJSON, error) {
	versions, progress := make([]*versionJSON, len(places)), in.progress()
	for start := 0; start < len(places); start += logBatch {
		batch := places[start:min(start+logBatch, len(places))]
		if err := parallel.Each(in.Context(), logBatch, batch, func(ctx context.Context, i, at int) (err error) {
			versions[start+i], err = readVersion(ctx, past, past.Versions[at])
			return err
		}); err != nil {
			return nil, err
		}
		progress("Reading versions", start+len(batch), len(places))
	}
	return versions, nil
}

func readVersion(ctx context.Context, past *history.History, v history.Version) (*versionJSON, error) {
	entry, err := past.Read(ctx, v)
	if err != nil && bridge.IsOneStacksFault(err) {
		return &versionJSON{Version: v.Number, Result: "unreadable", Problem: err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	env := entry.Environment
	job := strings.TrimSpace(env[backend.CISystem] + " " + cmp.Or(env[backend.CIBuildNumer], env[backend.CIBuildID]))
	return &versionJSON{
		Version: v.Number, Time: time.Unix(max(entry.EndTime, entry.StartTime), 0).UTC(), Origin: entry.Details.Origin,
		Commit: env[backend.GitHead], CIJob: cmp.Or(env[backend.CIBuildURL], job),
		Kind: string(entry.Kind), Message: entry.Message, Result: string(entry.Result), Counts: entry.ResourceChanges,
		details: entry.Details,
	}, nil
}

func (v *versionJSON) who() string {
	if v.User == "" {
		return ""
	}
	return v.User + "@" + v.Host
}

// logTable fits 80 columns: what is long or rare goes on a line of its own.
func logTable(versions []*versionJSON, more bool) string {
	if len(versions) == 0 {
		return "No version matches.\n"
	}
	const shortCommit, indent, width = 8, "    ", 75
	var rows strings.Builder
	table := tabwriter.NewWriter(&rows, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "VERSION\tTIME\tCOMMAND\tRESULT\tCHANGES")
	for _, v := range versions {
		when, changes := "", spellCounts(v.Counts)
		if !v.Time.IsZero() {
			when = v.Time.Local().Format(time.DateTime)
		}
		if len(v.Changes) > 0 {
			changes = spellChanges(v.Changes)
		}
		cells := []string{fmt.Sprint(v.Version), when, cmp.Or(strings.TrimPrefix(v.Command, "pulumi "), v.Kind), v.Result, changes}
		for i, cell := range cells {
			cells[i] = terminal.Text(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // It writes to memory.
	lines := strings.SplitAfter(rows.String(), "\n")
	for i, v := range versions {
		message, _, _ := strings.Cut(cmp.Or(v.Problem, v.Message), "\n")
		if message == v.Command {
			message = ""
		}
		about := slices.DeleteFunc([]string{v.who(), fmt.Sprintf("%.*s", shortCommit, v.Commit), message}, func(part string) bool { return part == "" })
		if len(about) > 0 {
			lines[i+1] += indent + runewidth.Truncate(terminal.Text(strings.Join(about, "  ")), width, "..") + "\n"
		}
		if v.CIJob != "" {
			lines[i+1] += indent + terminal.Text(v.CIJob) + "\n"
		}
	}
	if more {
		lines = append(lines, "There are older versions: --limit 0 shows all.\n")
	}
	return strings.Join(lines, "")
}

func spellChanges(changes []statediff.Change) string {
	var parts []string
	for _, change := range changes {
		parts = append(parts, strings.TrimSpace(string(change.Op)+" "+strings.Join(change.Fields, ",")))
	}
	return strings.Join(parts, "; ")
}

// follow keeps the places of the versions that changed one resource. It stops once it has more than limit.
func follow(
	in *invocation, warn func(string), past *history.History, newestFirst []int, limit int, story statediff.Story,
) (places []int, changes map[int][]statediff.Change, err error) {
	changes = map[int][]statediff.Change{}
	ctx, cancel := context.WithCancel(in.Context())
	defer cancel()
	parts, progress := map[int]func() (*apitype.DeploymentV3, error){}, in.progress()
	part := func(at int) func() (*apitype.DeploymentV3, error) {
		if parts[at] == nil {
			parts[at] = parallel.Start(func() (*apitype.DeploymentV3, error) { return past.PartAt(ctx, at, story.IsAbout) })
		}
		return parts[at]
	}
	for done, at := range newestFirst {
		if limit > 0 && len(places) > limit {
			break
		}
		for _, soon := range newestFirst[done:min(done+head.AtOnce, len(newestFirst))] {
			part(soon)
		}
		var before *apitype.DeploymentV3
		after, afterErr := part(at)()
		earlier, beforeErr := past.Before(at)
		if beforeErr == nil {
			before, beforeErr = part(earlier)()
		}
		if err := cmp.Or(afterErr, beforeErr); err != nil && !bridge.IsOneStacksFault(err) {
			return nil, nil, err
		} else if errors.Is(err, history.ErrNoVersion) {
			continue // What the oldest version changed is not known once the one before it is pruned.
		} else if err != nil {
			warn(fmt.Sprintf("version %d is left out: %v", past.Versions[at].Number, err))
			continue
		}
		if found := statediff.Compare(before, after, story.Keys).Changes; len(found) > 0 {
			places, changes[at] = append(places, at), found
		}
		progress("Reading versions", done+1, len(newestFirst))
	}
	return places, changes, nil
}

func showVersion(in *invocation, past *history.History, typed string, keys *keyring.Keyring) error {
	ctx := in.Context()
	number, err := history.ParseNumber(typed)
	if err != nil {
		return err
	}
	at, err := past.Find(number)
	if err != nil {
		return err
	}
	v, err := readVersion(ctx, past, past.Versions[at])
	if err != nil {
		return err
	}
	if v.Problem != "" {
		return errors.New(v.Problem)
	}
	var out strings.Builder
	for _, line := range [][2]string{
		{"Version", fmt.Sprint(v.Version)}, {"Time", v.Time.Local().Format(time.RFC3339)}, {"Who", v.who()}, {"Commit", v.Commit},
		{"CI job", v.CIJob}, {"Command", cmp.Or(v.Command, v.Kind)}, {"Message", v.Message}, {"Result", v.Result},
		{"Changes", spellCounts(v.Counts)},
	} {
		if line[1] != "" {
			fmt.Fprintf(&out, "%-8s %s\n", line[0]+":", terminal.Text(line[1]))
		}
	}
	if v.Steps, v.MoreSteps = v.details.Steps, v.details.MoreSteps; len(v.Steps) > 0 {
		out.WriteString("\n" + report.Steps(v.Steps))
	}
	// An edit, another CLI's update and the rest of a long run have only their states to tell what they did.
	if len(v.Steps) == 0 || v.MoreSteps > 0 {
		var before *apitype.DeploymentV3
		all := func(resource.URN) bool { return true }
		after, afterErr := past.PartAt(ctx, at, all)
		earlier, beforeErr := past.Before(at)
		if beforeErr == nil {
			before, beforeErr = past.PartAt(ctx, earlier, all)
		}
		if err := cmp.Or(afterErr, beforeErr); err != nil {
			fmt.Fprintf(&out, "\nIts state cannot be compared with the one before: %s\n", terminal.Text(err.Error()))
		} else {
			diff := statediff.Compare(before, after, keys.Keys(ctx))
			_, text := describeDiff(diff, false)
			v.Changes = diff.Changes
			out.WriteString("\nCompared with the version before:\n" + text)
		}
	}
	if timeline := report.Timeline(v.Steps, v.details.Timing); timeline != "" {
		v.Timing = &v.details.Timing
		out.WriteString("\n" + timeline)
	}
	return in.emit(v, out.String()+v.openErrors(keys.Keys(ctx)))
}

func (v *versionJSON) openErrors(decrypt statediff.Keys) string {
	sealed := v.details.Errors
	if sealed == nil {
		return ""
	}
	text, err := decrypt(&sealed.Provider, sealed.Ciphertext)
	if err == nil {
		err = json.Unmarshal([]byte(text), &v.Errors)
	}
	if err != nil {
		v.ErrorsLocked = err.Error()
		return "\nIts errors are encrypted, and the key is not at hand: " + terminal.Text(v.ErrorsLocked) + "\n"
	}
	var out strings.Builder
	out.WriteString("\nErrors:\n")
	for _, failure := range v.Errors {
		if failure.URN != "" {
			fmt.Fprintf(&out, "  %s\n", terminal.Text(failure.URN))
		}
		fmt.Fprintf(&out, "    %s\n", strings.ReplaceAll(terminal.Lines(failure.Message), "\n", "\n    "))
	}
	return out.String()
}
