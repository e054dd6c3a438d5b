package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance/signtest"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
)

// A job is a CI runner that has another fork's CLI, the real gh and a few common tools, and reaches only a candidate's GitHub.
type job struct {
	*candidate
	dir   string
	shell run.Cmd
}

func newJob(r *candidate) *job {
	j := &job{candidate: r, dir: filepath.Join(r.t.TempDir(), "a runner")}
	tools := &checkout{t: r.t, root: filepath.Join(j.dir, "bin")}
	gh := must(filepath.Abs("../build/tools/gh/bin/gh"))
	require.FileExists(r.t, gh, "run `make test-release`")
	for name, script := range (texts{
		"pulumi": `case "$*" in *--require) exit 1 ;; *) echo v3.999.0+journaling.3 ;; esac`,
		"gh":     fmt.Sprintf(`exec '%s' "$@" --custom-trusted-root '%s'`, gh, r.sigstore.RootFile),
	}) {
		tools.write(name, "#!/bin/sh\n"+script+"\n")
		require.NoError(r.t, os.Chmod(tools.path(name), 0o755))
	}
	for name := range strings.FieldsSeq("awk bash cp curl cut dirname grep gzip mkdir mktemp rm sha256sum tar tr uname") {
		require.NoError(r.t, os.Symlink(must(exec.LookPath(name)), tools.path(name)))
	}
	j.shell = run.Cmd{Program: tools.path("bash"), Dir: j.dir, Env: []string{
		"PATH=" + tools.root, "HOME=" + j.dir, "TMPDIR=" + j.dir, "RUNNER_TEMP=" + j.dir, "GITHUB_ACTION_PATH=" + r.root,
		"GITHUB_SERVER_URL=" + r.github.Site(), "PULUMI_JOURNALING_REPOSITORY=" + repository,
		"CI=true", "GITHUB_ACTIONS=true", "HTTPS_PROXY=http://127.0.0.1:1", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0", "DO_NOT_TRACK=1",
	}}
	for _, name := range []string{"GITHUB_PATH", "GITHUB_ENV", "GITHUB_OUTPUT"} {
		j.shell = j.shell.With(name + "=" + filepath.Join(j.dir, name))
	}
	r.write("action/install.sh", ours("action/install.sh"))
	return j
}

// publishedJob has a public release, whose CLI prints its version, or else its arguments and whether it would journal.
func publishedJob(t *testing.T, spoil func(*candidate)) *job {
	r := newRelease(t)
	r.files[bundle.Name(r.lock(), host)] = bundleOf(r.tag)
	r.reseal(nil)
	if spoil != nil {
		spoil(r)
	}
	r.upload()
	r.publishByHand()
	return newJob(r)
}

func bundleOf(version string) []byte {
	script := "#!/bin/sh\nif [ $1 = version ]; then echo " + version + "; else echo \"$* $PULUMI_DIY_BACKEND_JOURNALING\"; fi\n"
	return pack(bundle.Files{bundle.CLIName: {Data: []byte(script), Executable: true}})
}

func (j *job) bundleName() string { return bundle.Name(j.lock(), host) }

func (j *job) checksum() string {
	return must(assets.Hash(bytes.NewReader(j.files[j.bundleName()]))).SHA256
}

// install runs the action's one step.
func (j *job) install(env ...string) error {
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	require.NoError(j.t, yaml.Unmarshal([]byte(ours("action.yml")), &action))
	require.Len(j.t, action.Runs.Steps, 1)
	return j.shell.With(env...).Run(j.t.Context(), "-c", action.Runs.Steps[0].Run)
}

// file returns what a step left for the runner.
func (j *job) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(j.dir, name))
	return strings.TrimSpace(string(data))
}

// nextStep runs a script as the runner would after the action.
func (j *job) nextStep(script string) (string, error) {
	return j.shell.With(strings.Fields(j.file("GITHUB_ENV"))...).With("ADDED="+j.file("GITHUB_PATH")).
		Line(j.t.Context(), "-ec", `PATH=${ADDED:+$ADDED:}$PATH; `+script)
}

func (j *job) assertRefuses(want string, env ...string) {
	j.t.Helper()
	err := j.install(env...)
	require.ErrorContains(j.t, err, want)
	assert.NotContains(j.t, err.Error(), "hunter2")
	assert.Empty(j.t, j.file("GITHUB_PATH")+j.file("GITHUB_ENV"))
	assert.Empty(j.t, must(filepath.Glob(filepath.Join(j.dir, "pulumi-journaling.*"))))
}

func TestTheGitHubRecipeDeploysWithOurCLIOrNotAtAll(t *testing.T) {
	j := publishedJob(t, nil)
	var recipe workflow
	require.NoError(t, yaml.Unmarshal([]byte(codeBlocks("docs/ci.md", "## GitHub Actions", "yaml")[0]), &recipe))
	deploy := recipe.Jobs["deploy"].script()
	_, err := j.nextStep(deploy)
	require.Error(t, err, "another CLI deployed")

	var requests atomic.Int64
	j.github.Before(func(*http.Request) int { return map[int64]int{1: http.StatusBadGateway}[requests.Add(1)] })
	require.NoError(t, j.install())
	assert.Equal(t, "state journal --require true\nup --yes --stack prod true", must(j.nextStep(deploy)))
	assert.Equal(t, "version="+j.tag, j.file("GITHUB_OUTPUT"))
}

func TestNoRecipePublishesState(t *testing.T) {
	var github workflow
	require.NoError(t, yaml.Unmarshal([]byte(codeBlocks("docs/ci.md", "## GitHub Actions", "yaml")[0]), &github))
	var conditions []string
	for _, step := range github.Jobs["deploy"].Steps {
		if strings.Contains(step.Uses, "upload-artifact") {
			conditions = append(conditions, step.If)
		}
	}
	assert.Equal(t, []string{"(failure() || cancelled()) && github.event.repository.private"}, conditions)

	var gitlab struct {
		Deploy struct{ Artifacts struct{ Access string } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(codeBlocks("docs/ci.md", "## GitLab", "yaml")[0]), &gitlab))
	assert.Equal(t, "developer", gitlab.Deploy.Artifacts.Access)
}

func TestTheActionLeavesAJobsOwnSettingAlone(t *testing.T) {
	j := publishedJob(t, nil)
	require.NoError(t, j.install("PULUMI_DIY_BACKEND_JOURNALING=false"))
	assert.Empty(t, j.file("GITHUB_ENV"))
}

func TestTheActionRefusesWhatItCannotVouchFor(t *testing.T) {
	attested := func(change func(*signtest.Claim)) func(*candidate) { return func(r *candidate) { r.attest(change) } }
	for name, c := range map[string]struct {
		want  string
		spoil func(*candidate)
	}{
		"swapped bundle":   {"gh did not confirm", func(r *candidate) { r.files[bundle.Name(r.lock(), host)] = bundleOf(r.tag + " ") }},
		"another workflow": {"gh did not confirm", attested(func(c *signtest.Claim) { c.Workflow = "validate.yml" })},
		"a branch":         {"gh did not confirm", attested(func(c *signtest.Claim) { c.Ref = "refs/heads/main" })},
		"no attestation":   {"set the input sha256", func(r *candidate) { delete(r.files, r.names.Attestation) }},
		"another version": {"holds v3.0.2, not", func(r *candidate) {
			r.files[bundle.Name(r.lock(), host)] = bundleOf("v3.0.2")
			r.reseal(nil)
		}},
	} {
		t.Run(name, func(t *testing.T) { publishedJob(t, c.spoil).assertRefuses(c.want) })
	}
}

func TestTheActionNeedsNoGhWithAKnownChecksum(t *testing.T) {
	j := publishedJob(t, nil)
	require.NoError(t, os.Remove(filepath.Join(j.dir, "bin/gh")))
	j.assertRefuses("needs GitHub's CLI")
	j.assertRefuses("wrong checksum", "PULUMI_JOURNALING_SHA256="+strings.Repeat("0", 64))
	j.write("checksums/3.0.2.post3.json", strings.Replace(string(j.files[j.names.Manifest]), j.checksum(), strings.Repeat("0", 64), 1))
	j.assertRefuses("wrong checksum")
	j.assertRefuses("cannot get", "PULUMI_JOURNALING_MIRROR="+strings.Replace(j.github.API, "//", "//user:hunter2@", 1)+"?hunter2")

	require.NoError(t, j.install("PULUMI_JOURNALING_SHA256= "+strings.ToUpper(j.checksum())+"  "+j.bundleName()+"\n"))
	j.write("checksums/3.0.2.post3.json", string(j.files[j.names.Manifest]))
	j.save()
	for _, mirror := range []string{"", j.path(defaultAssets), j.github.Downloads(j.tag) + "/?key=value"} {
		require.NoError(t, j.install("PULUMI_JOURNALING_MIRROR="+mirror), mirror)
	}
}

func TestTheActionReadsEveryLockThatTheToolDoes(t *testing.T) {
	j := publishedJob(t, nil)
	plain := j.read(lock.FileName)
	for _, text := range []string{
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))),
		"# caf\xe9\n" + strings.Replace(plain, "version v3.0.2", "version\tV3.0.2 # ours", 1),
		"\xef\xbb\xbf" + strings.ReplaceAll(plain[strings.Index(plain, "version v"):], "\n", "\r"),
	} {
		j.write(lock.FileName, text)
		require.Equal(t, j.tag, j.lock().CLIVersion())
		require.NoError(t, j.install("PULUMI_JOURNALING_SHA256="+j.checksum()))
	}
}

func TestTheGitLabRecipe(t *testing.T) {
	j := publishedJob(t, nil)
	var recipe struct {
		Deploy struct {
			Variables texts
			Script    []string
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(codeBlocks("docs/ci.md", "## GitLab", "yaml")[0]), &recipe))
	for name, value := range recipe.Deploy.Variables {
		j.shell = j.shell.With(name + "=" + value)
	}
	j.shell = j.shell.With("RELEASE="+j.github.Downloads(j.tag), "BUNDLE="+j.bundleName(), "BUNDLE_SHA256="+strings.Repeat("0", 64))
	script := strings.Join(recipe.Deploy.Script, "\n")
	_, err := j.nextStep(script)
	require.ErrorContains(t, err, "did NOT match")
	j.shell = j.shell.With("BUNDLE_SHA256=" + j.checksum())
	assert.Contains(t, must(j.nextStep(script)), "state journal --require true\nup --yes --stack prod true")
}

// installWithoutPython runs the steps in the docs, and then a command in the same shell.
func (j *job) installWithoutPython(command string) (string, error) {
	j.shell = j.shell.With("repository="+repository, "tag="+j.tag, "version="+j.lock().PythonVersion(), "platform="+host.String())
	steps := codeBlocks("docs/install.md", "## Without Python", "sh")[1]
	return j.nextStep(strings.Replace(steps, "release=https://github.com", "release="+j.github.Site(), 1) + command)
}

func TestInstallingWithoutPython(t *testing.T) {
	for want, spoil := range map[string]func(*candidate){
		"up true":               nil,
		"v3.999.0+journaling.3": func(r *candidate) { r.attest(func(c *signtest.Claim) { c.Workflow = "validate.yml" }) },
	} {
		t.Run(want, func(t *testing.T) {
			j := publishedJob(t, spoil)
			// Many repositories keep their program in a folder of the bundle's name.
			current := filepath.Join(j.dir, "project")
			require.NoError(t, os.MkdirAll(filepath.Join(current, "pulumi"), 0o755))
			j.shell.Dir = current
			out := must(j.installWithoutPython("pulumi up"))
			assert.Equal(t, j.bundleName()+": OK", strings.Split(out, "\n")[0])
			assert.True(t, strings.HasSuffix(out, "\n"+want), out)
			assert.Len(t, must(os.ReadDir(current)), 1)
			assert.Empty(t, must(os.ReadDir(filepath.Join(current, "pulumi"))))
		})
	}
}
