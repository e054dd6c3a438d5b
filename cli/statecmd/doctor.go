package statecmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/constrictor"
	pkgWorkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/doctor"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
	"github.com/pulumi-journaling/pulumi-journaling/cli/seam"
)

// verdictCodes keep clear of upstream's codes and of those of `state journal`.
var verdictCodes = map[doctor.Verdict]int{
	doctor.Ready: 0, doctor.Readable: 0,
	doctor.JournalingOff: 30, doctor.NoUpdates: 31, doctor.Unusable: 32, doctor.Unknown: 33,
}

func newDoctor() *cobra.Command {
	var readOnly bool
	in := newInvocation(&cobra.Command{
		Use:   "doctor",
		Short: "Try whether a store and a role can hold journaled state",
		Long: "Try whether a store and a role can hold journaled state, and say what cures each failure.\n\n" +
			"It tries each right on each prefix, conditional writes, consistency, copies, deletes and\n" +
			"latency, on scratch keys that it removes. It touches no stack and does not log in.\n" +
			"The URL defaults to the current backend's.\n\n" +
			"The exit code is 0 if journaled updates work, 30 if updates work only with journaling off,\n" +
			"31 if no update works, 32 if state cannot be read, and 33 if the store did not answer.\n" +
			"With --read-only, 0 means that state can be read and nothing wrong was found.",
		Example: "  pulumi state doctor 's3://my-bucket/state?region=eu-west-1'\n  pulumi state doctor --read-only --json",
	}, func(in *invocation) error { return runDoctor(in, readOnly) })
	constrictor.AttachArguments(in.Command, &constrictor.Arguments{Arguments: []constrictor.Argument{{Name: "url"}}})
	in.Flags().Lookup("stack").Usage = "Put the scratch keys beside this stack's, for a role that is held to one stack"
	in.Flags().BoolVar(&readOnly, "read-only", false, "Write nothing: try only listing, reading and latency")
	return in.Command
}

func runDoctor(in *invocation, readOnly bool) error {
	project, _, err := currentProject()
	if err != nil {
		return err
	}
	options := doctor.Options{ReadOnly: readOnly, NoBackups: env.DIYBackendDisableCheckpointBackups.Value()}
	if options.Project, options.Stack, err = scopeOf(in.stackName, project); err != nil {
		return err
	}
	rawURL, err := urlToExamine(in, project)
	if err != nil {
		return err
	}
	address, err := connect.Resolve(in.Context(), func(ctx context.Context) error {
		_, err := diy.New(ctx, cmdutil.Diag(), rawURL, project)
		return err
	})
	if err != nil {
		return err
	}

	// The first signal leaves time to remove the scratch keys, and a second ends the process.
	ctx, stop := signal.NotifyContext(in.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if !signal.Ignored(syscall.SIGHUP) {
		// A closing terminal sends two of these, so none ends the process.
		var stopHangUps func()
		ctx, stopHangUps = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stopHangUps()
	}
	report := doctor.Visit(ctx, address, options)
	if ctx.Err() != nil && len(report.LeftBehind) == 0 {
		return backenderr.CancelledError{Operation: "examination"}
	}
	if err := in.emit(report, report.String()); err != nil {
		return err
	}
	if code := verdictCodes[report.Verdict]; code != 0 {
		return exitStatus(code)
	}
	return nil
}

// currentURL opens no backend that a command would create.
func currentURL(in *invocation, project *workspace.Project) (string, error) {
	if rules, err := seam.RulesOf(project); rules == nil && err == nil || env.BackendURL.Value() != "" {
		return pkgWorkspace.GetCurrentCloudURL(pkgWorkspace.Instance, env.Global(), project)
	}
	b, _, err := in.currentTeam()
	if err != nil {
		return "", err
	}
	return seam.RoutedURL(b)
}

func urlToExamine(in *invocation, project *workspace.Project) (rawURL string, err error) {
	if rawURL = strings.TrimSpace(in.Flags().Arg(0)); rawURL == "" {
		if rawURL, err = currentURL(in, project); err != nil {
			return "", err
		}
	}
	if !diy.IsDIYBackendURL(rawURL) {
		// The URL is not quoted, since one that does not parse may still hold a password.
		return "", errors.New("this command needs the URL of a DIY backend, which starts with " +
			"s3://, gs://, azblob://, postgres:// or file://; give one as its argument, or set PULUMI_BACKEND_URL")
	}
	return rawURL, nil
}

// scopeOf reads --stack without asking the backend, which need not have the stack yet.
func scopeOf(name string, current *workspace.Project) (project, stack string, err error) {
	if current != nil {
		project = string(current.Name)
	}
	if name == "" {
		return project, "", nil
	}
	parts := strings.Split(strings.TrimPrefix(name, "organization/"), "/")
	if stack = parts[len(parts)-1]; len(parts) == 2 {
		project = parts[0]
	}
	if _, err := tokens.ParseStackName(stack); err != nil || len(parts) > 2 || !tokens.IsName(project) ||
		strings.Trim(project, ".") == "" || strings.Trim(stack, ".") == "" {
		return "", "", fmt.Errorf("--stack is %q: name the stack in full, as organization/PROJECT/STACK", name)
	}
	return project, stack, nil
}
