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
	"strings"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

const (
	stackName = "organization/site/demo"
	fileCount = 301
	// killAfter is how many files the second edition may write.
	killAfter = 120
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
	// unsettled are the creates that were under way at the kill.
	unsettled []apitype.OperationV2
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
		{"Recover, with no passphrase and no project folder", d.recover},
		{"Check the state against the files", d.check},
		{"Finish the update", d.finish},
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
	export, _ := d.show(d.pulumi("stack", "export"))
	isRefused := export.ExitCode > 0 && strings.Contains(export.Stderr, "state journal recover")
	if err := claim(isRefused, "export refuses: importing it later would erase the journal's changes"); err != nil {
		return err
	}
	return d.checkKeyIsHidden()
}

func (d *demo) recover() error {
	if _, err := d.show(d.bare("cancel", "--stack", stackName, "--yes")); err != nil {
		return err
	}
	_, err := d.show(d.bare("state", "journal", "recover", "--stack", stackName, "--yes"))
	return err
}

func (d *demo) check() error {
	state, files, err := d.stateAndFiles()
	if err != nil {
		return err
	}
	for _, pending := range state.PendingOperations {
		if pending.Type == apitype.OperationTypeCreating {
			d.unsettled = append(d.unsettled, pending)
		}
	}
	audit := compare(state, files)
	return errors.Join(
		claim(audit.recorded.countEdition("second") > 0, "%d files are in state exactly as on disk, %d of them from the killed run",
			len(audit.recorded), audit.recorded.countEdition("second")),
		claim(len(audit.lost) == 0, "%d differ because they were being written, and state has them as pending; %d are lost %s",
			len(audit.pending), len(audit.lost), strings.Join(audit.lost, " ")),
	)
}

func (d *demo) finish() error {
	if err := d.settleCreates(); err != nil {
		return err
	}
	if err := d.up("second", neverKill); err != nil {
		return err
	}
	return errors.Join(d.checkComplete("second"), d.checkKeyIsHidden())
}

// settleCreates does what an operator would: it removes what the pending creates left, so that they can run again.
func (d *demo) settleCreates() error {
	if len(d.unsettled) == 0 {
		return nil
	}
	for _, pending := range d.unsettled {
		path := pathOf(pending.Resource)
		fmt.Printf("   $ rm -f %s  # its create was pending\n", path)
		if err := os.Remove(filepath.Join(d.projectDir(), path)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	_, err := d.show(d.pulumi("refresh", "--yes", "--skip-preview", "--clear-pending-creates"))
	return err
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
