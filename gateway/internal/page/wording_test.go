package page

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryToolHasWords(t *testing.T) {
	snapshots, _ := filepath.Glob("../../testdata/tools/*.json")
	if len(snapshots) == 0 {
		t.Fatal("found no tools")
	}
	for _, file := range snapshots {
		if name := strings.TrimSuffix(filepath.Base(file), ".json"); toolInWords(name) == "" {
			t.Errorf("toolInWords does not know %s", name)
		}
	}
}

func TestToolsSentencesAreReworded(t *testing.T) {
	for sentence, want := range map[string]string{
		"See get_recovery_report, or try acknowledge_finding.":     "See the recovery report, or try accepting the risk.",
		"An audit with verify_archives replaces a damaged record.": "Verifying the archives again replaces a damaged record.",
		"a.tar.gz is being written; audit again shortly.":          "a.tar.gz is being written; reload this page shortly.",
	} {
		var got strings.Builder
		if err := reworded(sentence).Render(&got); err != nil || got.String() != want {
			t.Errorf("reworded(%q) = %q, %v, want %q", sentence, &got, err, want)
		}
	}
}

func TestWarningsAreSaidOnce(t *testing.T) {
	var req request
	for _, c := range [][2]string{
		{"only 3 of 9 runs have been read", "only 3 of 9 runs have been read"},
		{"history: only 3 of 9 runs have been read", ""},
		{"github: not_in_backup, behind: GitHub did not answer", "not checked (not in backup, behind GitHub): GitHub did not answer"},
		{"the list is old: GitHub did not answer", "the list is old (see above)"},
		{"GitHub did not answer.", ""},
		{"no size is known for: acme/api", "no size is known for: acme/api"},
		{"no commit is known for: acme/api", "no commit is known for: acme/api"},
	} {
		if got := req.unsaid(c[0]); got != c[1] {
			t.Errorf("unsaid(%q) = %q, want %q", c[0], got, c[1])
		}
	}
}
