package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/git"
)

const (
	mainBranch = "refs/heads/main"
	gitTimeout = time.Hour

	// verbatim outranks every .gitattributes, so the work tree has the bytes of
	// the commit, and git status finds no change in them.
	verbatim = "# Keeps the restored files byte for byte. Remove this file to let .gitattributes apply.\n" +
		"* -text -eol -crlf -ident -filter -working-tree-encoding\n"
)

// A repository is a git directory that we made, so git may read its config.
type repository struct{ git.Runner }

func newRepository(gitDir, workTree string) repository {
	// A bundle's refs/replace must not swap other files in.
	return repository{git.Runner{Dir: gitDir, Timeout: gitTimeout, Env: []string{"GIT_WORK_TREE=" + workTree, "GIT_NO_REPLACE_OBJECTS=1"}}}
}

// configure does what `git init` would, without the time that a process takes.
func (r repository) configure(objectFormat string) error {
	unix := runtime.GOOS != "windows"
	formatVersion, extensions := 0, ""
	if objectFormat != "sha1" {
		formatVersion, extensions = 1, "[extensions]\n\tobjectformat = "+objectFormat+"\n"
	}
	config := fmt.Sprintf("[core]\n\trepositoryformatversion = %d\n\tbare = false\n\tfilemode = %t\n\tsymlinks = %t\n%s", formatVersion, unix, unix, extensions)
	for _, dir := range []string{"objects/pack", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(r.Dir, dir), 0o777); err != nil {
			return err
		}
	}
	if err := r.writeFile("config", config); err != nil {
		return err
	}
	return r.writeFile("info/attributes", verbatim)
}

func (r repository) writeFile(name, text string) error {
	path := filepath.Join(r.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o666)
}
