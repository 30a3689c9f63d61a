package page

import (
	"regexp"
	"strings"
	"sync"
	"time"

	g "maragu.dev/gomponents"
)

// Tools write for agents. This file has the owner's words for the same things.

// A kind is what the page says of one kind of finding.
type kind struct {
	title string
	// step stands in for a next step that takes a tool call, and withCommands does if the finding has commands.
	step, withCommands string
}

// kindOf returns false, and words that suit any finding, for a kind that it does not know.
func kindOf(name string) (k kind, known bool) {
	const (
		runCommands = "run these commands in the worker's directory, and then start a run."
		newArchive  = "To get a new archive, " + runCommands
		checkToken  = "check that the worker's token still reaches it"
	)
	k = kind{words(name), "Check that the cause is gone, and then force a new backup of it.", newArchive}
	switch name {
	case "failing", "never_backed_up":
		k.step = "Find and fix the cause, and then start a run."
		k.withCommands = "Check that it still exists on GitHub, and that no git command is running in _Repos. If so, " + runCommands
	case "flapping":
		k.title, k.step = "fails on and off", "Compare its recent attempts. A fault that comes and goes is often the network, a timeout or memory."
	case "shrunk":
		k.step = "Ask its owner whether files were removed on purpose. If not, restore an earlier version."
	case "removed_from_backup":
		k.step = "If it was deleted or transferred by mistake, restore its last version. If it is still on GitHub and should be backed up, " + checkToken +
			", and force a new backup if the next run skips it."
	case "name_collision":
		k.step = "Rename one of them on GitHub. The next run then removes the shared file and would skip the other as unchanged, so make that run a forced backup of the other."
	case "archive_missing":
		k.withCommands = "If it still exists on GitHub, " + runCommands + " If it was deleted by mistake, restore its last version."
	case "archive_corrupt", "content_mismatch":
		k.step, k.withCommands = "Do not restore from this file. Force a new backup of it.", "Do not restore from this file. "+newArchive
	case "content_incomplete":
		k.step = "For Git LFS files, install git-lfs on the worker's host and run git lfs install as its user. For an empty archive, check that the default branch has the files. " +
			"Then force a new backup. Submodules, and LFS content over 95 MiB, need backups of their own."
		k.withCommands = "On GitHub, make a branch that has files its default branch. Then " + runCommands
	case "behind":
		k.title, k.withCommands = "behind GitHub", "Check that the worker's token lists it and that its key may clone it. Then "+runCommands
	case "run_interrupted":
		k.step = "Look on the worker's host for why it stopped (memory, disk, a restart), and then start a new run."
	case "run_stuck":
		k.step = "See in the worker's log where it stands, and restart the worker if it hangs."
	case "oversized_skipped":
		k.title = "too large to store"
	case "archive_size_mismatch":
		k.title = "archive differs from its backup"
	case "repo_count_dropped":
		k.title = "fewer repositories"
	case "not_in_backup", "not_pushed", "store_unavailable", "no_recent_run":
	default:
		return k, false
	}
	return k, true
}

// toolInWords returns a noun for what a tool shows or does, or "" if name is no tool.
func toolInWords(name string) string {
	switch name {
	case "audit_backup_coverage":
		return "the audit"
	case "get_dashboard_summary", "get_system_health", "get_backup_metrics":
		return "the overview"
	case "diagnose_backup_failure", "get_repository_history", "list_archive_versions":
		return "the repository's page"
	case "list_tracked_repositories":
		return "the list of repositories"
	case "list_backup_runs", "get_backup_run_details":
		return "the Backend's list of runs"
	case "get_execution_logs":
		return "the worker's log"
	case "get_recent_activity":
		return "the Activity page"
	case "get_recovery_report":
		return "the recovery report"
	case "get_job_status":
		return "the job's status"
	case "verify_archive_integrity":
		return "verifying the archive"
	case "inspect_archive_contents", "extract_backup_file":
		return "reading the archive"
	case "compare_backup_versions":
		return "a comparison of versions"
	case "search_backup_contents", "search_backup_knowledge":
		return "a search"
	case "restore_repository":
		return "a restore"
	case "trigger_backup_run":
		return "a request to the worker"
	case "acknowledge_finding":
		return "accepting the risk"
	case "record_backup_fix":
		return "recording a fix"
	case "send_backup_report":
		return "mailing a report"
	}
	return ""
}

// phrases has the owner's words where a tool names an argument or a field, or leaves to its description what to do.
var phrases = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		"Call again", "Reload this page",
		"; audit again", "; reload this page",
		"Run the commands", "In the worker's directory, run these commands",
		"An audit with verify_archives", "Verifying the archives again",
		"days_until_full counts", "The forecast for the disk counts",
		"so error_logs lacks lines", "so the diagnosis may lack clues",
	)
})

var (
	// The accepted risks have a section of their own. The sentence lists IDs, which may have brackets.
	acceptedInSummary = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` Not fixed, but acknowledged .*?\)\.( |$)`) })
	subjectInSummary  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[Ee]very matching repository that .*? (has|is) `) })
	scopeInSummary    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` in \d+ repositor(?:y|ies) matching [^ ,]+`) })
)

// ownersSummary splits the audit's summary. On a repository's page, it leaves out that the audit was narrowed to it.
func ownersSummary(summary, repository string) (headline, limits string) {
	headline, limits, _ = strings.Cut(acceptedInSummary().ReplaceAllString(summary, " "), ". ")
	if repository != "" {
		headline = scopeInSummary().ReplaceAllString(headline, "")
		headline = subjectInSummary().ReplaceAllString(headline, "it $1 ")
		headline = strings.NewReplacer("Backups are at risk", "Its backup is at risk", "its own records", "the worker's records").Replace(headline)
	}
	// Next to a version that is shown as verified, "not checked" would read as a contradiction.
	const contents = "This page reads no archive: it knows of damage only from an earlier verification."
	return headline, strings.NewReplacer(
		"Not checked: the archives' contents.", contents,
		"Not checked: the archives' contents, GitHub.", "Not checked: GitHub. "+contents,
	).Replace(limits)
}

// splitWord returns a word without the punctuation around it.
func splitWord(s string) (before, word, after string) {
	rest := strings.TrimLeft(s, "([`\"")
	word = strings.TrimRight(rest, ".,;:)]`\" \n")
	return s[:len(s)-len(rest)], word, rest[len(word):]
}

func namesATool(s string) bool {
	for field := range strings.FieldsSeq(s) {
		if _, word, _ := splitWord(field); toolInWords(word) != "" {
			return true
		}
	}
	return false
}

// reworded shows a tool's sentence with its times and its names of tools and
// checks in words. It goes by whole words, so acme/get_job_status stays as it is.
func reworded(s string) g.Node {
	var (
		nodes    g.Group
		run      strings.Builder
		previous string
	)
	for field := range strings.SplitAfterSeq(phrases().Replace(s), " ") {
		before, word, after := splitWord(field)
		run.WriteString(before)
		k, isKind := kindOf(word)
		switch t, err := time.Parse(time.RFC3339, word); {
		case err == nil:
			nodes = append(nodes, text(run.String()), timestamp(t))
			run.Reset()
		case toolInWords(word) != "":
			run.WriteString(toolInWords(word))
		case isKind && strings.Contains(word, "_"):
			run.WriteString("“" + k.title + "”")
		case previous == "cause:":
			run.WriteString(words(word))
		default:
			run.WriteString(word)
		}
		previous = strings.TrimSpace(field)
		run.WriteString(after)
	}
	return append(nodes, text(run.String()))
}
