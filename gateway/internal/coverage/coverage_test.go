package coverage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
)

var now = time.Date(2026, 6, 30, 12, 0, 0, 0, time.UTC)

// story writes daily runs, the last an hour ago, from a line for each
// repository. After its name, each character is a run: a digit is a success of
// that many megabytes, S one of 1 MB with a commit that all S share, E one of an
// empty repository, F a failed clone, P a failed push of 9 MB, O an oversized
// archive, "." unchanged, and "-" not listed.
func story(lines ...string) *demo.History {
	h := new(demo.History)
	_, first, _ := strings.Cut(lines[0], " ")
	for i := range first {
		var attempts []demo.Attempt
		total := 0
		for _, line := range lines {
			name, runs, _ := strings.Cut(line, " ")
			a := demo.Attempt{Repo: name}
			switch c := runs[i]; c {
			case '-':
				continue
			case '.':
				total++
				continue
			case 'F':
				a.Error = "Clone x: exit status 128"
			case 'P':
				a.Error, a.Size, a.Commit = "push failed: Push (x): exit status 1", 9e6, "newer"
			case 'S':
				a.Size, a.Commit = 1e6, "shared"
			case 'E':
				a.Size, a.Commit = 1e6, "none"
			case 'O':
				a.Oversized = true
			default:
				a.Size = int64(c-'0') * 1e6
			}
			attempts, total = append(attempts, a), total+1
		}
		h.AddRun(now.Add(-time.Hour-time.Duration(len(first)-1-i)*day), total, attempts...)
	}
	for i := range h.Results {
		h.Results[i].CommitHash = strings.TrimPrefix(h.Results[i].CommitHash, "none")
	}
	return h
}

func viewOf(h *demo.History) *history.View { return history.ViewOf(h.Runs, h.Results, h.Logs) }

// judge audits h beside a plain folder with files of these sizes in megabytes, or without a sidecar if files is nil.
func judge(h *demo.History, files map[string]int64, at time.Time) Report {
	e := &history.Evidence{View: viewOf(h), NoSidecar: true, StoreErr: errors.New("no sidecar")}
	if files != nil {
		e.Store, e.StoreErr, e.NoSidecar, e.WorkerPushes = &history.Store{Store: &openapi.Store{Remote: openapi.StoreRemote{Status: remoteNotSet}}}, nil, false, false
		for name, size := range files {
			e.Store.Files = append(e.Store.Files, openapi.StoreFile{Name: name, State: history.Untracked, Archive: &openapi.Archive{Name: name, SizeBytes: size * 1e6}})
		}
	}
	e.Catalog = history.NewCatalog(e.View, e.Store)
	return Judge(e, Options{Now: at, MaxAge: UsualMaxAge(e.View)})
}

func brief(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Repository, " ", f.RunID)), " "))
	}
	return strings.Join(lines, "; ")
}

func TestFindingsWithoutAGitStore(t *testing.T) {
	days := func(n int, c string) string { return strings.Repeat(c, n) }
	interrupt := func(id int) func(*demo.History) {
		return func(h *demo.History) { h.Runs[id-1].ErrorMessage = "Marked completed after stale running state" }
	}
	running := func(since time.Duration) func(*demo.History) {
		return func(h *demo.History) { h.StartRun(now.Add(-since), 1) }
	}
	type files = map[string]int64
	for _, c := range []struct {
		name  string
		story []string
		edit  func(*demo.History)
		files files
		later time.Duration
		want  string
	}{
		{name: "an old backup of an unchanged repository", story: []string{"o/a 4" + days(90, ".")}},
		{name: "healed", story: []string{"o/a 4FF4"}},
		{name: "failed once", story: []string{"o/a 44F"}, want: "high failing o/a 3"},
		{name: "failing for long", story: []string{"o/a 4FPF"}, want: "critical failing o/a 4"},
		{name: "never stored", story: []string{"o/a PF"}, want: "critical never_backed_up o/a 2"},
		{name: "never stored, then gone", story: []string{"o/a FF-", "o/b 1.."}, want: "medium never_backed_up o/a 2; medium repo_count_dropped 3"},
		{name: "never stored, and still counted", story: []string{"o/a F" + days(40, "."), "o/b 1" + days(40, ".")}, want: "critical never_backed_up o/a 1"},
		{name: "unchanged after an outage", story: []string{"o/a 1F."}, want: "low archive_missing o/a 2"},
		{name: "a newer commit that was not tried again", story: []string{"o/a 1P."}, want: "high failing o/a 2"},
		{name: "oversized", story: []string{"o/a 9OOO"}, want: "high oversized_skipped o/a 2"},
		{name: "oversized from the start", story: []string{"o/a OO"}, want: "critical never_backed_up o/a 2; high oversized_skipped o/a 1"},
		{name: "no longer oversized", story: []string{"o/a 9OO8"}},

		{name: "exactly half", story: []string{"o/a 84"}},
		{name: "under half", story: []string{"o/a 9544"}, want: "high shrunk o/a 3"},
		{name: "shrunk weeks ago", story: []string{"o/a 91" + days(10, "1")}, want: "medium shrunk o/a 2"},
		{name: "shrunk long ago", story: []string{"o/a 91" + days(40, ".")}, want: "low shrunk o/a 2"},
		{name: "shrunk long ago, and again now", story: []string{"o/a 94" + days(40, ".") + "41"}, want: "high shrunk o/a 2"},
		{name: "shrunk twice long ago", story: []string{"o/a 941" + days(40, "1")}, want: "low shrunk o/a 2"},
		{name: "grown again", story: []string{"o/a 919"}},
		{name: "a failed push is no peak", story: []string{"o/a 2P2"}},

		{name: "two spells", story: []string{"o/a 1FFF1FF1"}},
		{name: "three spells", story: []string{"o/a 1F1FF1F1"}, want: "medium flapping o/a 7"},
		{name: "steady since", story: []string{"o/a F1F1F111"}, want: "low flapping o/a 5"},
		{name: "a spell before the last ten", story: []string{"o/a F1111F1F111"}},

		{name: "one name", story: []string{"o/a 1.1", "p/a 11."}, want: "high name_collision p/a 0; medium name_collision o/a 0"},
		{name: "names in two cases", story: []string{"o/a 1", "p/A 1"}, files: files{"a.tar.gz": 1, "A.tar.gz": 1}},
		{name: "one file for two cases", story: []string{"o/a 1.", "p/A 11"}, files: files{"a.tar.gz": 1}, want: "high name_collision o/a 0; medium name_collision p/A 0"},
		{name: "a file with its owner", story: []string{"o/a 1", "p/a 2"}, files: files{"o__a.bundle": 1, "a.tar.gz": 2}},
		{name: "a transfer", story: []string{"o/a S-", "p/a -S"}, want: "low removed_from_backup o/a 1"},
		{name: "a fork", story: []string{"o/a S.", "p/a -S"}, want: "high name_collision o/a 0; medium name_collision p/a 0"},
		{name: "a namesake comes as another leaves", story: []string{"o/a 1.", "o/b 1-", "p/a -1"}, want: "high name_collision o/a 0; medium name_collision p/a 0; medium repo_count_dropped 2"},
		{name: "a transfer excuses no other file", story: []string{"o/a S-", "p/a -S", "o/b 1."}, files: files{"a.tar.gz": 1}, want: "critical archive_missing o/b 1; low removed_from_backup o/a 1"},
		{name: "a deleted empty one excuses no file", story: []string{"o/a 1..", "o/e EE-"}, files: files{"e.tar.gz": 1}, want: "critical archive_missing o/a 1; medium repo_count_dropped 3"},
		{name: "one has left and one is lost", story: []string{"o/a 1-", "o/b 11"}, files: files{}, want: "critical archive_missing o/b 2; high archive_missing o/a 1; medium repo_count_dropped 2"},
		{name: "missing", story: []string{"o/a 1", "o/b 1"}, files: files{"b.tar.gz": 1}, want: "critical archive_missing o/a 1"},
		{name: "missing after a failed clone", story: []string{"o/a 1F"}, files: files{}, want: "high archive_missing o/a 1; high failing o/a 2"},
		{name: "missing during a run", story: []string{"o/a 1"}, edit: running(time.Minute), files: files{}, want: "medium archive_missing o/a 1"},
		{name: "the largest size is not the newest", story: []string{"o/a 43"}, files: files{"a.tar.gz": 4}, want: "high archive_size_mismatch o/a 2"},
		{name: "left by a failed push", story: []string{"o/a 5P"}, files: files{"a.tar.gz": 9}, want: "high failing o/a 2"},
		{name: "left as oversized", story: []string{"o/a 5O"}, files: files{"a.tar.gz": 120}, want: "high oversized_skipped o/a 2"},

		{name: "late", story: []string{"o/a 1..."}, later: 2 * day, want: "high no_recent_run 4"},
		{name: "very late", story: []string{"o/a 1..."}, later: week, want: "critical no_recent_run 4"},
		{name: "no runs", story: []string{"o/a "}, want: "critical no_recent_run 0"},
		{name: "interrupted", story: []string{"o/a 1."}, edit: interrupt(2), want: "high run_interrupted 2"},
		{name: "interrupted and made up for", story: []string{"o/a 1.."}, edit: interrupt(2), want: "low run_interrupted 2"},
		{name: "interrupted long ago", story: []string{"o/a 1" + days(40, ".")}, edit: interrupt(2)},
		{name: "running", story: []string{"o/a 1"}, edit: running(50 * time.Minute)},
		{name: "stuck", story: []string{"o/a 1"}, edit: running(50 * time.Minute), later: time.Hour, want: "high run_stuck 2"},
		{name: "half are gone", story: []string{"o/a 11..", "o/b 1...", "o/c 1.--", "o/d 1.--"}, want: "high repo_count_dropped 3"},
		{name: "one is gone", story: []string{"o/a 1.", "o/b 1.", "o/c 1-"}, want: "medium repo_count_dropped 2"},
		{name: "one is gone, and one is new", story: []string{"o/a 1.", "o/b -1", "o/c 1-"}, want: "medium repo_count_dropped 2"},
		{name: "all but one are gone", story: []string{"o/a 11", "o/b 1-", "o/c 1-"}, want: "high repo_count_dropped 2"},
		{name: "one went a month ago", story: []string{"o/a 1" + days(32, "."), "o/b 1" + days(32, "-")}},
	} {
		h := story(c.story...)
		if c.edit != nil {
			c.edit(h)
		}
		report := judge(h, c.files, now.Add(c.later))
		findings := report.Findings
		if got := brief(findings); got != c.want || len(report.Failed) > 0 {
			t.Errorf("%s: got %q, and failed checks %q; want %q", c.name, got, report.Failed, c.want)
		}
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Evidence == "" || f.NextStep == "" }) {
			t.Errorf("%s: a finding lacks its evidence or next step: %+v", c.name, findings)
		}
	}
}

func TestNamesNeverBecomeCode(t *testing.T) {
	report := judge(story("o/a';rm$IFS-rf 1F.", "o/b 1F."), nil, now)
	if len(report.Findings) != 2 || report.Findings[0].Commands != nil || report.Findings[1].Commands == nil {
		t.Errorf("got %+v, want commands for o/b alone", report.Findings)
	}
	if got := judge(story("o/a';-- 1"), map[string]int64{}, now).Findings; len(got) != 1 || got[0].Commands != nil {
		t.Errorf("got %+v, want a finding without commands", got)
	}
}

func TestUsualMaxAge(t *testing.T) {
	for want, gaps := range map[int][]int{
		48: {6},
		12: {6, 6, 6, 6, 200, 6, 6, 6, 6, 6},
		90: {24, 24, 24, 24, 72, 24, 24, 24, 24, 72, 24},
		2:  {1, 1, 1},
		20: append(slices.Repeat([]int{1, 1, 1, 1, 1, 1, 1, 1, 16}, 3), 1, 1), // office hours
		1:  make([]int, recentRuns),
	} {
		h, at := new(demo.History), now
		h.AddRun(at, 5)
		for _, hours := range gaps {
			at = at.Add(time.Duration(hours) * time.Hour)
			h.AddRun(at, 5)
		}
		if got := UsualMaxAge(viewOf(h)); got != time.Duration(want)*time.Hour {
			t.Errorf("gaps of %v hours give %v, want %dh", gaps, got, want)
		}
	}
}

func TestTrialRunsAreNoSchedule(t *testing.T) {
	h := new(demo.History)
	for i := range 4 {
		h.AddRun(now.Add(time.Duration(i)*5*time.Minute), 5)
	}
	if got := UsualMaxAge(viewOf(h)); got != 2*day {
		t.Errorf("got %v, want the 48 hours of a system without a schedule", got)
	}
}

func TestAFallInTheCountAgesByTheClock(t *testing.T) {
	type stretch struct{ runs, count int }
	for want, c := range map[string]struct {
		gap       time.Duration
		stretches []stretch
	}{
		"high repo_count_dropped 6":                                 {time.Hour, []stretch{{5, 40}, {48, 5}}},
		"medium repo_count_dropped 2; medium repo_count_dropped 22": {day, []stretch{{1, 100}, {20, 95}, {1, 80}}},
		"medium repo_count_dropped 3":                               {day, []stretch{{2, 1000}, {29, 910}}},
		"":                                                          {day, []stretch{{5, 40}, {40, 5}}},
	} {
		h, at := new(demo.History), now
		for _, s := range c.stretches {
			for range s.runs {
				at = at.Add(c.gap)
				h.AddRun(at, s.count)
			}
		}
		if findings := judge(h, nil, at).Findings; brief(findings) != want {
			t.Errorf("%v: got %q, want %q", c, brief(findings), want)
		}
	}
}
