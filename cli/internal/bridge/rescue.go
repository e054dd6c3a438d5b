package bridge

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
)

// rescue saves on this machine a state that could not be committed, and returns the run's error.
func (s *Stack) rescue(state apitype.TypedDeployment, cause error) error {
	name := s.Journal.FullName()
	file, err := s.writeRescue(state)
	if err != nil {
		return fmt.Errorf("the state could not be saved: %w\nNor could a rescue file be written: %w\n"+
			"What reached the journal is safe; run `%s` when the store is back", cause, err, s.Journal.Command("status"))
	}
	load := fmt.Sprintf("pulumi stack import --force --stack %s --file %s", name, terminal.ShellWord(file))
	next := fmt.Sprintf("Keep that file: it may hold results that never reached the journal. When the store is back, and "+
		"unless another run has changed the stack since, run\n  pulumi cancel --yes --stack %s\n  %s", name, load)
	if errors.Is(cause, journal.ErrChanged) {
		next = fmt.Sprintf("The other process's state stands. Compare the file with `pulumi stack export --stack %s`: "+
			"a resource that only the file has exists and is not managed, so import or delete it.\n"+
			"To replace the other process's state with this run's instead, run\n  %s", name, load)
	}
	if pending := report.Pending(state.Deployment); len(pending) > 0 {
		next += "\nAn import forgets pending operations. These may or may not have happened:\n" +
			strings.TrimRight(report.Steps(pending), "\n")
	}
	return fmt.Errorf("the state could not be saved: %w\nAll that this run knows is in a rescue file, "+
		"with secrets encrypted:\n  %s\n%s", cause, terminal.Text(file), next)
}

// writeRescue tries one folder after another, since the disk that failed the store may hold the first.
func (s *Stack) writeRescue(state apitype.TypedDeployment) (string, error) {
	data, err := checkpoint.Export(state)
	if err != nil {
		return "", err
	}
	home, _ := workspace.GetPulumiPath("rescue")
	pattern := fmt.Sprintf("%s.%s.%s.*.rescue.json", s.Journal.Project, s.Journal.Name, time.Now().UTC().Format("20060102T150405Z"))
	var failures error
	for _, folder := range []string{s.backend.settings.RescueDir, home, os.TempDir(), "."} {
		if folder == "" {
			continue
		}
		file, err := writePrivate(folder, pattern, data)
		if err == nil {
			return file, nil
		}
		failures = errors.Join(failures, err)
	}
	return "", failures
}

func writePrivate(folder, pattern string, data []byte) (string, error) {
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(folder, pattern) // Its mode is 0600.
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
