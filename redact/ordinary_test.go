package redact

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// goSourceTree returns the source of the Go that runs the tests.
func goSourceTree(t testing.TB) fs.FS {
	t.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	return os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
}

// changedLines returns the lines of text in which a secret is found.
func changedLines(r *Redactor, text string) []string {
	var lines []string
	done := 0
	for _, f := range r.Find(text) {
		from, to := max(done, strings.LastIndexByte(text[:f.Start], '\n')+1), indexFrom(text, f.End-1, '\n')
		if from < to {
			lines = append(lines, strings.Split(text[from:to], "\n")...)
			done = to + 1
		}
	}
	return lines
}

// TestGoSourceIsLeftAlone counts every changed line as harm, though most of
// those in Go's tests hold sample passwords and keys.
func TestGoSourceIsLeftAlone(t *testing.T) {
	type tally struct {
		name           string
		mostPerMillion int
		files, lines   int
		changed        []string
	}
	code, tests := &tally{name: "code", mostPerMillion: 10}, &tally{name: "tests", mostPerMillion: 400}
	r, tree := New(nil), goSourceTree(t)
	err := fs.WalkDir(tree, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := fs.ReadFile(tree, path)
		text, sum := string(source), code
		if strings.HasSuffix(path, "_test.go") {
			sum = tests
		}
		sum.files++
		sum.lines += strings.Count(text, "\n")
		for _, line := range changedLines(r, text) {
			sum.changed = append(sum.changed, path+": "+line[:min(len(line), 120)])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, sum := range []*tally{code, tests} {
		t.Logf("%s: %d of %d lines change, in %d files read", sum.name, len(sum.changed), sum.lines, sum.files)
		if sum.lines == 0 || len(sum.changed) > sum.lines/1000*sum.mostPerMillion/1000 {
			t.Errorf("%s: want at most %d in a million:\n%s", sum.name, sum.mostPerMillion, strings.Join(sum.changed, "\n"))
		}
	}
}
