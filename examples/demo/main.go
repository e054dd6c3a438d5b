// Command demo deploys examples/site, kills the CLI in the middle of an update, and shows that nothing is lost.
// It checks each claim that it prints, and writes only under build/demo. Run it with `make demo`.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

const (
	stackName = "organization/site/demo"
	fileCount = 301
	keyPath   = "public/deploy.key"
	// killAfter is how many of its 50 style sheets the second edition may create.
	killAfter = 20
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
}

// demo is the story, one method a step.
type demo struct {
	*workspace
	deployKey string
}

func run(ctx context.Context) error {
	w, err := newWorkspace(ctx)
	if err != nil {
		return err
	}
	d := &demo{workspace: w, deployKey: rand.Text()}
	for i, step := range []struct {
		title string
		play  func() error
	}{
		{"Set up a stack on a local backend, with journaling on", d.setUp},
		{"Deploy the first edition of a site whose resources are real files", d.deploy},
		{"Start on the second edition, and kill the CLI with SIGKILL", d.crash},
		{"Readers see the last clean checkpoint", d.read},
		{"Export what the killed run did and check it against the files, with no passphrase and no project folder", d.check},
		{"Run the update again, and nothing else", d.finish},
	} {
		heading(i+1, step.title)
		if err := step.play(); err != nil {
			return err
		}
	}
	fmt.Printf("\nNothing was lost. The site and its state are in %s.\n", w.dir)
	return nil
}

func (d *demo) setUp() error {
	if err := d.installProvider(); err != nil {
		return err
	}
	if _, err := d.show(d.pulumi("stack", "init", stackName)); err != nil {
		return err
	}
	setKey := d.pulumi("config", "set", "--secret", "deployKey")
	setKey.Stdin = strings.NewReader(d.deployKey)
	_, err := d.show(setKey)
	return err
}

func (d *demo) deploy() error {
	if err := d.up("first", neverKill); err != nil {
		return err
	}
	return d.checkComplete("first")
}

func (d *demo) crash() error {
	if _, err := d.show(d.pulumi("config", "set", "edition", "second")); err != nil {
		return err
	}
	if err := d.up("second", killAfter); err != nil {
		return err
	}
	files, err := d.files()
	if err != nil {
		return err
	}
	written := files.countEdition("second")
	return claim(written >= killAfter && written < fileCount, "killed with %d of %d files written", written, fileCount)
}

func (d *demo) read() error {
	output, err := d.show(d.pulumi("stack", "output", "edition"))
	if err != nil {
		return err
	}
	if err := claim(strings.TrimSpace(output.Stdout) == "first", "outputs are those of the last finished update"); err != nil {
		return err
	}
	return d.checkKeyIsHidden()
}

func (d *demo) check() error {
	status, _ := d.show(d.bare("state", "journal", "status", "--stack", stackName))
	if err := claim(strings.Contains(status.Stdout, ": interrupted"), "the stack is interrupted, and locked by a dead process"); err != nil {
		return err
	}
	replayed := filepath.Join(d.dir, "replayed.json")
	if _, err := d.show(d.bare("stack", "export", "--stack", stackName, "--file", replayed)); err != nil {
		return err
	}
	export, err := os.ReadFile(replayed)
	if err != nil {
		return err
	}
	state, parseErr := testbed.ParseExport(export)
	files, readErr := d.files()
	if err := errors.Join(parseErr, readErr); err != nil {
		return err
	}
	// Without the passphrase, the secret file cannot be compared.
	delete(files, keyPath)
	state.Resources = slices.DeleteFunc(state.Resources, func(r apitype.ResourceV3) bool { return r.ID == keyPath })
	audit := compare(state, files)
	return errors.Join(
		claim(audit.recorded.countEdition("second") > 0, "%d files are recorded exactly as on disk, %d of them by the killed run",
			len(audit.recorded), audit.recorded.countEdition("second")),
		claim(len(audit.lost) == 0, "%d differ because they were being written, and are recorded as pending; %d are lost %s",
			len(audit.pending), len(audit.lost), strings.Join(audit.lost, " ")),
	)
}

func (d *demo) finish() error {
	if err := d.up("second", neverKill); err != nil {
		return err
	}
	return errors.Join(d.checkComplete("second"), d.checkKeyIsHidden())
}

func (d *demo) checkComplete(edition string) error {
	state, files, err := d.stateAndFiles()
	if err != nil {
		return err
	}
	audit := compare(state, files)
	isComplete := len(files) == fileCount && audit.recorded.countEdition(edition) == fileCount &&
		len(audit.lost) == 0 && len(state.PendingOperations) == 0
	return claim(isComplete, "all %d files are of the %s edition, state matches each, and nothing is pending", fileCount, edition)
}

func (d *demo) checkKeyIsHidden() error {
	objects, err := readTree(d.stateDir())
	if err != nil {
		return err
	}
	isHidden := len(objects) > 0
	for _, data := range objects {
		isHidden = isHidden && !testbed.Reveals([]byte(data), d.deployKey)
	}
	return claim(isHidden, "none of the backend's %d files reveals the secret", len(objects))
}
