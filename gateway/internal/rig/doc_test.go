package rig

import "testing"

// failures counts the failures of a test in place of reporting them.
type failures struct {
	testing.TB
	n int
}

func (f *failures) Errorf(string, ...any) { f.n++ }

func TestMisspeltPathsFail(t *testing.T) {
	for name, c := range map[string]struct {
		check func(Doc)
		fails bool
	}{
		"an empty string is there":     {func(d Doc) { d.Want("runs.0.status", "") }, false},
		"an absent value is not empty": {func(d Doc) { d.Want("next_cursor", "") }, true},
		"declared and absent":          {func(d Doc) { d.Absent("next_cursor", "runs.*.id", "error") }, false},
		"present":                      {func(d Doc) { d.Absent("runs.0.status") }, true},
		"misspelt":                     {func(d Doc) { d.Absent("next_cusror") }, true},
		"misspelt in a list":           {func(d Doc) { d.Absent("runs.*.idd") }, true},
		"no parent":                    {func(d Doc) { d.Absent("runs.1.id") }, true},
	} {
		f := &failures{TB: t}
		c.check(Parse(f, []byte(`{"runs":[{"status":""}]}`)).AnswerOf("list_backup_runs"))
		if (f.n > 0) != c.fails {
			t.Errorf("%s: %d failures, want any: %v", name, f.n, c.fails)
		}
	}
}
