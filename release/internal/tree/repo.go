package tree

import (
	"archive/zip"
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// BaseTag marks unpatched upstream in a Repo.
const BaseTag = "upstream"

// A fixed author and date give the same patches the same commits.
const (
	author = "pulumi-journaling"
	email  = "patches@pulumi-journaling.invalid"
	date   = "946684800 +0000"
)

var (
	nameTrailer = regexp.MustCompile(`(?m)^Patch: *(\S+) *$\n?`)
	indexLine   = regexp.MustCompile(`(?m)^index [0-9a-f]+\.\.[0-9a-f]+.*\n`)
	binaryLine  = regexp.MustCompile(`(?m)^Binary files .* differ$`)
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
	unsquashed  = regexp.MustCompile(`^(fixup|squash|amend)! `)
)

// A Repo is a git repository of upstream's module, with a commit for each patch.
type Repo struct{ Dir string }

// Git returns git in the repository, with none of the user's settings: they would change the patches' bytes.
func (r Repo) Git() run.Cmd {
	return run.Git(r.Dir).With(
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true",
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(r.Dir),
		"GIT_AUTHOR_NAME="+author, "GIT_AUTHOR_EMAIL="+email, "GIT_AUTHOR_DATE="+date,
		"GIT_COMMITTER_NAME="+author, "GIT_COMMITTER_EMAIL="+email, "GIT_COMMITTER_DATE="+date,
	)
}

// Init creates the repository, empty.
func (r Repo) Init(ctx context.Context) error {
	if err := os.MkdirAll(r.Dir, 0o755); err != nil {
		return err
	}
	if err := r.Git().Run(ctx, "init", "--quiet", "--template=", "--initial-branch=patched"); err != nil {
		return err
	}
	// Upstream's own attribute files must not convert what we check out or compare.
	attributes := "* -text -filter -ident !eol !diff !merge !working-tree-encoding\n"
	return textfile.Write(filepath.Join(r.Dir, ".git", "info", "attributes"), []byte(attributes))
}

// Import commits a module's files, with no parent, and tags the commit. It checks nothing out.
func (r Repo) Import(ctx context.Context, m Module, tag string) error {
	archive, err := zip.OpenReader(m.Zip)
	if err != nil {
		return err
	}
	defer archive.Close()
	stream, feed := io.Pipe()
	defer stream.Close()
	go func() { feed.CloseWithError(writeImport(feed, m, archive.File, tag)) }()
	git := r.Git()
	git.Stdin = stream
	return git.Run(ctx, "-c", "core.compression=1", "fast-import", "--quiet", "--done", "--depth=0")
}

func writeImport(out io.Writer, m Module, files []*zip.File, tag string) error {
	w, id := bufio.NewWriter(out), m.Path+"@"+m.Version
	fmt.Fprintf(w, "commit refs/tags/%s\ncommitter %s <%s> %s\ndata %d\n%s\n", tag, author, email, date, len(id), id)
	for _, file := range files {
		if file.FileInfo().IsDir() {
			continue
		}
		// A module's file names hold no quote or line break, so they need no escaping.
		fmt.Fprintf(w, "M 644 inline %s\ndata %d\n", strings.TrimPrefix(file.Name, id+"/"), file.UncompressedSize64)
		content, err := file.Open()
		if err != nil {
			return err
		}
		_, err = io.Copy(w, content)
		content.Close()
		if err != nil {
			return err
		}
	}
	fmt.Fprint(w, "done\n")
	return w.Flush()
}

// Commit turns the series into commits on BaseTag and returns the last. It works in an index
// of its own, so a rejected hunk leaves the files as they were.
func (r Repo) Commit(ctx context.Context, s series.Series) (string, error) {
	index := filepath.Join(r.Dir, ".git", "series-index")
	defer os.Remove(index)
	git := r.Git().With("GIT_INDEX_FILE=" + index)
	head, err := git.Line(ctx, "rev-parse", "refs/tags/"+BaseTag)
	if err != nil {
		return "", err
	}
	if err := git.Run(ctx, "read-tree", head); err != nil {
		return "", err
	}
	for _, p := range s {
		if err := git.Input(p.Text).Run(ctx, "apply", "--cached", "--whitespace=nowarn", "-p1"); err != nil {
			return "", fmt.Errorf("patches/%s does not apply without fuzz; correct or restore it: %w", p.Name, err)
		}
		files, err := git.Line(ctx, "write-tree")
		if err != nil {
			return "", err
		}
		head, err = git.Input(p.Header()+"\n\nPatch: "+p.Name+"\n").Line(ctx, "commit-tree", "-p", head, files)
		if err != nil {
			return "", err
		}
	}
	return head, nil
}

// Series turns the commits above the tag base into patches.
func (r Repo) Series(ctx context.Context, base string) (series.Series, error) {
	base = "refs/tags/" + base
	if r.Git().Run(ctx, "merge-base", "--is-ancestor", base, "HEAD") != nil {
		return nil, fmt.Errorf("HEAD in %s does not descend from %s: rebase it onto that tag", r.Dir, base)
	}
	commits, err := r.Git().Line(ctx, "rev-list", "--reverse", "--parents", base+"..HEAD")
	if err != nil {
		return nil, err
	}
	var s series.Series
	seen := map[string]bool{}
	for line := range strings.Lines(commits) {
		ids := strings.Fields(line)
		if len(ids) != 2 {
			return nil, fmt.Errorf("commit %.12s in %s is a merge: a series is a straight line of commits", ids[0], r.Dir)
		}
		p, err := r.patch(ctx, ids[0])
		if err != nil {
			return nil, fmt.Errorf("commit %.12s in %s: %w", ids[0], r.Dir, err)
		}
		if seen[p.Name] {
			return nil, fmt.Errorf("two commits in %s are named %s: change the Patch: line of one", r.Dir, p.Name)
		}
		seen[p.Name] = true
		s = append(s, p)
	}
	return s, nil
}

// PatchName returns the name of the patch that a commit stands for.
func (r Repo) PatchName(ctx context.Context, commit string) (string, error) {
	message, err := r.message(ctx, commit)
	return patchName(message), err
}

func (r Repo) message(ctx context.Context, commit string) (string, error) {
	return r.Git().Line(ctx, "log", "-1", "--format=%B", commit)
}

func patchName(message string) string {
	if m := nameTrailer.FindStringSubmatch(message); m != nil {
		return m[1]
	}
	subject, _, _ := strings.Cut(message, "\n")
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(subject), "-"), "-") + ".patch"
}

func (r Repo) patch(ctx context.Context, commit string) (series.Patch, error) {
	message, err := r.message(ctx, commit)
	if err != nil {
		return series.Patch{}, err
	}
	if unsquashed.MatchString(message) {
		return series.Patch{}, fmt.Errorf("it is a fixup: run `git rebase -i --autosquash %s` there", BaseTag)
	}
	diff, err := r.Git().Output(ctx, "diff-tree", "--patch", "--no-renames", commit+"^", commit)
	if err != nil {
		return series.Patch{}, err
	}
	if line := binaryLine.FindString(diff); line != "" {
		return series.Patch{}, fmt.Errorf("quilt cannot carry a binary file: %s", line)
	}
	// Blob ids would change a patch whenever an earlier one touches the same file.
	return series.New(patchName(message), nameTrailer.ReplaceAllString(message, ""), indexLine.ReplaceAllString(diff, ""))
}

// Uncommitted lists the changes that no commit holds, as `git status --short` does. The compiler
// reads the files that upstream's .gitignore hides, so they count too.
func (r Repo) Uncommitted(ctx context.Context) (string, error) {
	out, err := r.Git().Output(ctx, "status", "--porcelain", "--ignored")
	return strings.TrimRight(out, "\n"), err
}

// Rebasing reports whether a git rebase has stopped part of the way.
func (r Repo) Rebasing() bool {
	stopped, _ := os.ReadDir(filepath.Join(r.Dir, ".git"))
	for _, e := range stopped {
		if e.Name() == "rebase-merge" || e.Name() == "rebase-apply" {
			return true
		}
	}
	return false
}
