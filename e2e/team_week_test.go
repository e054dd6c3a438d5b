package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The page is played as a reader types it, and again with production where a real team has it.
func TestATeamsWeek(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]bool{"on folders": false, "on S3 and PostgreSQL": true}, func(t *testing.T, isOnServers bool) {
		sh, days := newShell(t), manualPages(t)[teamsPage]
		sh.play(teamsPage, days[0])
		if isOnServers {
			moveProductionToServers(sh)
		}
		for _, day := range days[1:] {
			sh.play(teamsPage, day)
		}
		for file, want := range map[string]string{"server": "second edition, in 10.0.2.0/24", "login": "an example"} {
			deployed, err := os.ReadFile(filepath.Join(sh.clone, "build/team/app/cloud/prod", file))
			require.NoError(t, err)
			assert.Equal(t, want, string(deployed))
		}
		if isOnServers {
			assert.NoDirExists(t, filepath.Join(sh.clone, "build/team/state/app-prod"))
			output, exitCode := sh.run("pulumi state lock --reason mine --stack organization/network/prod")
			assert.Contains(t, output, "access denied")
			assert.Equal(t, 1, exitCode)
		}
	})
}

// moveProductionToServers gives each project a role that changes its own state, and one that only reads the other's.
func moveProductionToServers(sh *shell) {
	t := sh.t
	network := &stack{t: t, backend: newMinIO(t, servers.Options{})}
	var profiles strings.Builder
	for name, word := range map[string]string{"network": "ChangeState", "app": "ReadState"} {
		fmt.Fprintf(&profiles, "[%s]\n", name)
		for _, variable := range network.assume(documentedJSON(t, "s3.md", word)) {
			key, value, _ := strings.Cut(variable, "=")
			fmt.Fprintf(&profiles, "%s=%s\n", strings.ToLower(key), value)
		}
	}
	credentials := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(credentials, []byte(profiles.String()), 0o600))
	sh.prepare("unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; export PGPASSWORD=secret AWS_SHARED_CREDENTIALS_FILE='" + credentials + "'")

	app := &stack{t: t, backend: newBackend(t, servers.Postgres, servers.Options{})}
	app.executeAsAdmin(`CREATE ROLE app_TABLE_NAME LOGIN PASSWORD 'secret'; GRANT SELECT, INSERT, UPDATE, DELETE ON TABLE_NAME TO app_TABLE_NAME;
		CREATE ROLE network_TABLE_NAME LOGIN PASSWORD 'secret'; GRANT SELECT ON TABLE_NAME TO network_TABLE_NAME`)
	_, table, _ := strings.Cut(app.backend.URL(), "&table=")

	for _, project := range []string{"network", "app"} {
		file := filepath.Join(sh.clone, "build/team", project, "Pulumi.yaml")
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, []byte(strings.NewReplacer(
			"file://../state/network-prod?create_dir=true", network.backend.URL()+"&profile="+project,
			"file://../state/app-prod?create_dir=true", regexp.MustCompile(`//.*@`).ReplaceAllString(app.backend.URL(), "//"+project+"_"+table+"@"),
		).Replace(string(text))), 0o600))
	}
}
