package coverage

import (
	"fmt"
	"strings"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/openapi"
	"github-backup-mcp/policy"
)

// The commands run in the worker's directory, perhaps long after the audit. So
// none overwrites a file: by then it could be a newer archive that is not
// committed. Names come from the Backend and the store, and a name that could
// be shell or SQL code gets no commands.

const (
	removeLock = "rm -f _Repos/.git/index.lock"
	push       = "git -C _Repos push origin main"
	// asRepairer lets git commit for a user who has set no identity.
	asRepairer = "-c user.name=backup-repair -c user.email=backup-repair@localhost"

	// thenRun follows a finding whose commands are forgetHash.
	thenRun = "run the commands, which make the worker forget its saved commit, and then start a run. trigger_backup_run with force: true does both."
)

// forgetHash makes the next run back r up, although it has not changed.
func forgetHash(r *history.Repo) []string {
	if openapi.CheckRepo(r.Name) != nil {
		return nil
	}
	return []string{fmt.Sprintf(`sqlite3 "${DB_PATH:-app.db}" "UPDATE repos SET latest_commit_hash = '' WHERE full_name = '%s'"`, r.Name)}
}

// onIndex returns lines that need git's index, if the file's name is safe in them.
func (a *audit) onIndex(file *history.File, lines ...string) []string {
	switch {
	case !policy.PlainName(file.Name):
		return nil
	case a.staleLock():
		return append([]string{removeLock}, lines...)
	}
	return lines
}

func checkOutIfMissing(commit, name string) string {
	return fmt.Sprintf("test -e _Repos/%s || git -C _Repos checkout %s -- %[1]s", name, commit)
}

// moveAside keeps the file under a new name in the worker's directory.
func moveAside(name string) string {
	return fmt.Sprintf(`test ! -e _Repos/%s || mv _Repos/%[1]s "$(mktemp ./replaced-%[1]s.XXXXXX)"`, name)
}

// checkOut puts HEAD's copy of a missing file back.
func (a *audit) checkOut(file *history.File) []string {
	return a.onIndex(file, checkOutIfMissing("HEAD", file.Name))
}

// replaceFile puts HEAD's copy in place of the folder's.
func (a *audit) replaceFile(file *history.File) []string {
	return a.onIndex(file, moveAside(file.Name), checkOutIfMissing("HEAD", file.Name))
}

// renewFile has the next run make a new archive in place of a committed one that
// fails verification. Its checksum file goes too: if that is what is wrong, and
// nothing rewrites it, every later archive would fail as well.
func renewFile(r *history.Repo, file *history.File) []string {
	commands := forgetHash(r)
	if commands == nil || file.Committed() == nil || !policy.PlainName(file.Name) {
		return commands
	}
	return append(commands, moveAside(file.Name+".sha256"))
}

// storeAgain returns how to make r's newest backup the file at HEAD: from the
// store's history if that is safe, and otherwise by a new backup.
func (a *audit) storeAgain(r *history.Repo, file *history.File) (nextStep string, commands []string) {
	v := a.currentVersion(r)
	switch {
	case a.Running():
		return "Audit again once the run has ended.", nil
	case a.undecided[r]:
		return "If it still exists on GitHub, " + thenRun + " If it was deleted by mistake, get it back with restore_repository.", forgetHash(r)
	case v == nil, v.Name != file.Name, !isHex(v.Commit), a.isPending(file), len(a.listed(file)) > 1:
		return "To get a new archive, " + thenRun, forgetHash(r)
	}
	commit := fmt.Sprintf(`git -C _Repos %s commit -m "Bring back %s from %.12s" -- %[2]s`, asRepairer, file.Name, v.Commit)
	return "Run the commands, which commit and push its newest backup again from the store's history. A new run does not, while the repository is unchanged.",
		a.onIndex(file, moveAside(file.Name), checkOutIfMissing(v.Commit, file.Name), commit, push)
}

func isHex(s string) bool { return s != "" && strings.Trim(s, "0123456789abcdef") == "" }
