package demo_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/upstream/demo"
)

// testWorker is a worker and its database.
type testWorker struct {
	*demo.Worker
	t      *testing.T
	system *demo.System
}

func newTestWorker(t *testing.T, o demo.WorkerOptions) testWorker {
	t.Helper()
	system := demo.New(new(demo.History), demo.Options{})
	w, err := demo.NewWorker(filepath.Join(t.TempDir(), `the "worker" #1`), system, o)
	if err != nil {
		t.Fatal(err)
	}
	return testWorker{w, t, system}
}

// do takes steps that are each written as one line.
func (w testWorker) do(steps ...string) {
	w.t.Helper()
	for _, step := range steps {
		if err := w.Do(strings.Fields(step)...); err != nil {
			w.t.Fatal(err)
		}
	}
}

// sh runs a command in the worker's directory, as an operator would, and returns its lines.
func (w testWorker) sh(command string) []string {
	w.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir, cmd.Stderr = w.Dir(), &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("%s: %v: %s", command, err, &stderr)
	}
	lines := []string{}
	for line := range strings.Lines(string(out)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (w testWorker) history() (h demo.History) {
	w.system.Update(func(live *demo.History) { h = *live })
	return h
}

func (w testWorker) state() *demo.State {
	w.t.Helper()
	s, err := w.State()
	if err != nil {
		w.t.Fatal(err)
	}
	return s
}

// outcome is what a run left, in the form of the recordings.
type outcome struct {
	Run struct {
		Status       string `json:"status"`
		TotalRepos   int    `json:"total_repos"`
		Successful   int    `json:"successful"`
		Failed       int    `json:"failed"`
		Skipped      int    `json:"skipped"`
		ErrorMessage string `json:"error_message"`
	} `json:"run"`
	Results         []recordedResult `json:"results"`
	Logs            []string         `json:"logs"`
	Folder          []string         `json:"folder"`
	ChangedInFolder []string         `json:"changed_in_folder"`
	NewCommits      []string         `json:"new_commits"`
	StoreHead       []string         `json:"store_head"`
	RemoteHead      []string         `json:"remote_head"`
	UnpushedCommits int              `json:"unpushed_commits"`
}

type recordedResult struct {
	Repository string `json:"repository"`
	Status     string `json:"status"`
	HasCommit  bool   `json:"has_commit"`
	HasSize    bool   `json:"has_size"`
	Error      string `json:"error"`
}

var (
	subjectDate = regexp.MustCompile(` \d{4}-\d\d-\d\d [A-Z][a-z]+day \d\d:\d\d:\d\d`)
	runDuration = regexp.MustCompile(` in \d+ms$`)
)

// observe asks the database and git what the last run left. NewCommits has every commit.
func (w testWorker) observe() outcome {
	h := w.history()
	run := h.Runs[len(h.Runs)-1]
	o := outcome{
		Results:         []recordedResult{},
		Folder:          w.sh("ls -A _Repos | grep -vx .git"),
		ChangedInFolder: w.sh("git -C _Repos status --porcelain"),
		StoreHead:       w.sh("git -C _Repos ls-tree --name-only HEAD"),
		RemoteHead:      w.sh("git -C origin.git ls-tree --name-only HEAD"),
		UnpushedCommits: len(w.sh("git -C _Repos rev-list origin/main..HEAD")),
	}
	slices.Sort(o.Folder)
	slices.Sort(o.ChangedInFolder)
	o.Run.Status, o.Run.ErrorMessage, o.Run.TotalRepos = run.Status, run.ErrorMessage, run.TotalRepos
	o.Run.Successful, o.Run.Failed, o.Run.Skipped = run.Successful, run.Failed, run.Skipped
	for _, r := range h.Results {
		if r.RunID == run.ID {
			o.Results = append(o.Results, recordedResult{r.RepoFullName, r.Status, r.CommitHash != "", r.ArchiveSizeBytes > 0, r.ErrorMessage})
		}
	}
	for _, l := range h.Logs {
		if *l.RunID == run.ID {
			o.Logs = append(o.Logs, fmt.Sprintf("%s [%s] %s", l.Level, l.Repository, runDuration.ReplaceAllString(l.Message, "")))
		}
	}
	for _, line := range w.sh("git -C _Repos log --reverse --no-renames --name-status --format=%s") {
		if status, file, isChange := strings.Cut(line, "\t"); isChange {
			o.NewCommits[len(o.NewCommits)-1] += " | " + status + " " + file
		} else {
			o.NewCommits = append(o.NewCommits, subjectDate.ReplaceAllString(line, ""))
		}
	}
	return o
}

func TestWorkerDoesWhatTheRealOneDid(t *testing.T) {
	replayRecordings(t, demo.WorkerOptions{SizeLimit: 4096})
}

func replayRecordings(t *testing.T, o demo.WorkerOptions) {
	files, err := filepath.Glob("testdata/worker/*.json")
	if err != nil || len(files) != 11 {
		t.Fatalf("got %d recordings and %v, want 11", len(files), err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var steps []struct {
				Do   []string
				Then *outcome
			}
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&steps); err != nil {
				t.Fatal(err)
			}
			w, oldCommits := newTestWorker(t, o), 0
			for i, step := range steps {
				if err := w.Do(step.Do...); err != nil {
					t.Fatal(err)
				}
				if step.Then == nil {
					continue
				}
				got := w.observe()
				got.NewCommits, oldCommits = got.NewCommits[oldCommits:], len(got.NewCommits)
				if !reflect.DeepEqual(got, *step.Then) {
					t.Fatalf("after step %d:\n got %+v\nwant %+v", i+1, got, *step.Then)
				}
			}
		})
	}
}
