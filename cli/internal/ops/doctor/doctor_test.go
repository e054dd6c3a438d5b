package doctor_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/doctor"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

// examine requires that the doctor leaves the store empty.
func examine(t *testing.T, rawURL string, options doctor.Options, hook intercept.Hook) *doctor.Report {
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	raw := memstore.New()
	report := doctor.Examine(t.Context(), doctor.Patient{URL: u, Service: intercept.Wrap(raw, hook), Prefix: "team/"}, options)
	left, err := raw.List(t.Context(), "", store.Deep)
	require.NoError(t, err)
	require.Empty(t, left)
	return report
}

func failures(report *doctor.Report) (names []string) {
	for _, check := range report.Checks {
		if check.Result == doctor.Failed {
			names = append(names, check.Name)
		}
	}
	return names
}

func denying(prefix string, ops ...intercept.Op) intercept.Hook {
	return func(_ context.Context, r intercept.Request) intercept.Reply {
		if strings.HasPrefix(r.Key, "team/.pulumi/"+prefix) && slices.Contains(ops, r.Op) {
			return intercept.Reply{Err: store.ErrDenied}
		}
		return r.Send()
	}
}

func TestACacheIsFound(t *testing.T) {
	for op, name := range map[intercept.Op]string{intercept.Read: "read after write", intercept.List: "list after write"} {
		var cache sync.Map
		report := examine(t, "s3://bucket/team", doctor.Options{}, func(_ context.Context, r intercept.Request) intercept.Reply {
			if r.Op != op || !strings.Contains(r.Key, "series") {
				return r.Send()
			}
			reply, _ := cache.LoadOrStore(r.Key, r.Send())
			return reply.(intercept.Reply)
		})
		assert.Equal(t, doctor.JournalingOff, report.Verdict)
		assert.Equal(t, []string{name}, failures(report))
	}
}

func TestEachStoreGetsACureInItsOwnTerms(t *testing.T) {
	for rawURL, cure := range map[string]string{
		"s3://bucket/team":   `{"Effect":"Allow","Action":["s3:PutObject"],"Resource":"arn:aws:s3:::bucket/team/.pulumi/journal/*"}`,
		"gs://bucket/team":   "Grant storage.objects.create on the bucket bucket",
		"azblob://box/team":  "Storage Blob Data Contributor on the container box",
		"file:///my%20state": "'/my state/team/.pulumi/journal'",

		"postgres://me:hunter2@db/team?table=state&password=hunter2": `GRANT INSERT, UPDATE ON "state" TO "me";`,
	} {
		report := examine(t, rawURL, doctor.Options{}, denying("journal/", intercept.Put))
		assert.Equal(t, doctor.JournalingOff, report.Verdict)
		assert.Contains(t, report.String(), cure)
		assert.NotContains(t, report.String(), "hunter2")
	}
}

func TestTheRightToWriteIsTriedWhereNothingCouldBeRemoved(t *testing.T) {
	report := examine(t, "s3://bucket", doctor.Options{}, denying("history/", intercept.Delete))
	assert.Equal(t, doctor.Ready, report.Verdict)
	report = examine(t, "s3://bucket", doctor.Options{}, denying("history/", intercept.Delete, intercept.Replace))
	assert.Equal(t, []string{"write .pulumi/history/"}, failures(report))
}

func TestDeletingAnAbsentFileShowsNoRight(t *testing.T) {
	report := doctor.Examine(t.Context(), doctor.Patient{
		URL: &url.URL{Scheme: "file"}, Folder: t.TempDir(), Prefix: "team/",
		Service: intercept.Wrap(memstore.New(), denying("history/", intercept.Put)),
	}, doctor.Options{})
	assert.Contains(t, report.Checks, doctor.Check{Group: doctor.Rights, Name: "delete .pulumi/history/", Result: doctor.NotTried})
	assert.Contains(t, report.Checks, doctor.Check{Group: doctor.Rights, Name: "delete .pulumi/backups/", Result: doctor.OK})
}

func TestWhatARightStopsDependsOnTheStoreAndTheSettings(t *testing.T) {
	noDeletes, noBackups := denying("stacks/", intercept.Delete), denying("backups/", intercept.Put)
	assert.Equal(t, doctor.Ready, examine(t, "s3://bucket", doctor.Options{}, noDeletes).Verdict)
	assert.Equal(t, doctor.NoUpdates, examine(t, "gs://bucket", doctor.Options{}, noDeletes).Verdict)
	assert.Equal(t, doctor.NoUpdates, examine(t, "s3://bucket", doctor.Options{}, noBackups).Verdict)
	assert.Equal(t, doctor.Ready, examine(t, "s3://bucket", doctor.Options{NoBackups: true}, noBackups).Verdict)
}

func TestAStoresWordsCannotMoveTheCursor(t *testing.T) {
	report := examine(t, "s3://bucket", doctor.Options{}, func(context.Context, intercept.Request) intercept.Reply {
		return intercept.Reply{Err: fmt.Errorf("%w: \x1b[2J", store.ErrRejected)}
	})
	assert.Contains(t, report.String(), `\x1b[2J`)
}
