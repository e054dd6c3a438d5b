package e2e

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// executeAsAdmin runs SQL in which TABLE_NAME stands for the backend's table.
func (s *stack) executeAsAdmin(sql string) {
	s.t.Helper()
	address, table, _ := strings.Cut(s.backend.URL(), "&table=")
	conn, err := pgx.Connect(s.t.Context(), address)
	require.NoError(s.t, err)
	defer conn.Close(s.t.Context())
	_, err = conn.Exec(s.t.Context(), strings.ReplaceAll(sql, "TABLE_NAME", table))
	require.NoError(s.t, err)
}

func TestAPostgresPasswordIsNeverPrinted(t *testing.T) {
	t.Parallel()
	const password = "swordfish@/ swordfish"
	subtests(t, map[string]bool{"before the host": false, "as a parameter": true}, func(t *testing.T, inQuery bool) {
		s := stage(t, servers.Postgres, deployed)
		s.executeAsAdmin(`CREATE ROLE TABLE_NAME LOGIN PASSWORD '` + password + `'; GRANT ALL ON TABLE_NAME TO PUBLIC`)
		u, err := url.Parse(s.backend.URL())
		require.NoError(t, err)
		role := u.Query().Get("table")
		if u.User = url.UserPassword(role, password); inQuery {
			u.User, u.RawQuery = url.User(role), u.RawQuery+"&password="+url.QueryEscape(password)
		}
		right, wrong := u.String(), strings.ReplaceAll(u.String(), "swordfish", "swordfishes")
		hidesIt := func(output string) {
			t.Helper()
			assert.Contains(t, output, "xxxxx")
			assert.NotContains(t, output, "swordfish")
		}

		loggedIn := ours.With("PULUMI_BACKEND_URL=")
		hidesIt(s.fail(loggedIn, "login", wrong).Output())
		hidesIt(s.succeed(ours.With("PULUMI_BACKEND_URL="+wrong), "login", right).Output())
		hidesIt(s.succeed(loggedIn, "whoami", "--verbose").Output())
		hidesIt(s.succeed(loggedIn, "stack", "ls", "--logtostderr", "-v=11").Output())
		hidesIt(s.succeed(loggedIn, "about", "--json").Output())

		// The login and the selected stack are kept under the whole URL, where upstream looks for them.
		env := loggedIn
		env.Path = "/usr/bin/env"
		s.succeed(loggedIn, "stack", "select", "dev")
		assert.Contains(t, s.succeed(env, "-u", "PULUMI_STACK", upstream.Path, "stack", "--show-name").Stdout, "dev")
		hidesIt(s.converse(loggedIn, "choose an account", "\r", "login", "--interactive").Output())
		hidesIt(s.succeed(loggedIn, "logout").Output())
	})
}

func TestTheDoctorsGrantsCureAPostgresRole(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Postgres, deployed)
	s.executeAsAdmin(`CREATE ROLE "TABLE_NAME-CI" LOGIN PASSWORD 'swordfish'`)
	u, err := url.Parse(s.backend.URL())
	require.NoError(t, err)
	u.User = url.UserPassword(u.Query().Get("table")+"-CI", "swordfish")
	cli := ours.With("PULUMI_BACKEND_URL=" + u.String())
	for _, verdict := range []string{"unusable", "no-updates"} {
		printed := s.fail(cli, "state", "doctor").Stdout
		require.Contains(t, printed, "Verdict: "+verdict)
		s.executeAsAdmin(regexp.MustCompile(`GRANT .*`).FindString(printed))
	}
	assert.Empty(t, s.diagnose(cli).faults())
	s.assertUpBearsOut(cli, "ready")
}

func TestTheDoctorTellsOfATableThatItMade(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Postgres, deployed)
	mistyped := s.backend.URL() + "_mistyped"
	assert.Equal(t, []string{"create the table"}, s.diagnose(ours, mistyped).faults())
	assert.Empty(t, s.diagnose(ours, mistyped).faults())
}

func TestADatabaseWithoutXminWorksOnlyWithJournalingOff(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Postgres, deployed)
	// A view can be written as its table can, and has no xmin.
	s.executeAsAdmin(`ALTER TABLE TABLE_NAME RENAME TO TABLE_NAME_rows; CREATE VIEW TABLE_NAME AS SELECT * FROM TABLE_NAME_rows`)
	defer s.executeAsAdmin(`DROP VIEW TABLE_NAME; ALTER TABLE TABLE_NAME_rows RENAME TO TABLE_NAME`)
	s.Program = sceneProgram(3)

	assert.Equal(t, "journaling-off", s.diagnose(ours).Verdict)
	refusal := s.fail(ours, "up").Stderr
	assert.Contains(t, refusal, "no xmin column")
	assert.Contains(t, refusal, "PULUMI_DIY_BACKEND_JOURNALING=false")
	s.assertAtRest("r0", "r1")
	assert.Empty(t, s.keys(s.JournalPrefix()))

	s.succeed(ours.WithoutJournal(), "up")
	s.assertAtRest("r0", "r1", "r2")
}
