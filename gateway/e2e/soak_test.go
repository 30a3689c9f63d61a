//go:build soak

package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/demo"
)

var soakTime = flag.Duration("soak", time.Minute, "how long the soak test keeps up its load")

// soak is a gateway under load, between agents and failing upstreams.
type soak struct {
	*host
	services *rig.Services
	store    *state.State
	client   atomic.Pointer[rig.Client]
	planted  []string
	serial   atomic.Int64

	mu       sync.Mutex
	random   *rand.Rand
	tally    map[string]int
	arrivals map[string]int // by a write's mark
	approved map[string]bool
	executed []string
}

// Each write carries a mark of its own.
var writeMark = regexp.MustCompile(`soak-write-\d+-`)

// TestSoak spends half its time killing the gateway at random, and half
// watching one process for leaks. It runs on Linux.
func TestSoak(t *testing.T) {
	services := rig.NewServices(t, nil, demo.Options{})
	dir := t.TempDir()
	s := &soak{
		host: newHost(t, services.Env()...).with("MCP_TRANSPORT=http", "MCP_STATE_DIR="+dir, "MCP_CACHE_TTL=50ms",
			"BACKEND_RATE_LIMIT=0", "MCP_CALLER_RATE_LIMIT=0", "MCP_APPROVAL_TTL=5s"),
		services: services, store: rig.Must(state.Open(state.Config{Dir: dir}))(t),
		random: rand.New(rand.NewPCG(1, 1)), tally: map[string]int{}, arrivals: map[string]int{}, approved: map[string]bool{},
	}
	defer s.store.Close()
	s.planted = []string{demo.SampleToken(), services.InternalSecret, services.SigningKey, services.JWTSecret, s.token}
	for _, service := range s.upstreams() {
		service.Inject(s.misbehave)
	}

	p := s.restart()
	s.load(*soakTime/2, func() {
		wantNotIn(t, p.stderr.String(), s.planted...)
		p.stop(syscall.SIGKILL)
		s.count("kills")
		p = s.restart()
	})
	const laps = 3
	var rest [laps]usage
	for lap := range rest {
		s.load(*soakTime/2/laps, func() {})
		rest[lap] = s.atRest(p)
		t.Logf("at rest after lap %d: %+v", lap+1, rest[lap])
	}
	if first, last := rest[0], rest[laps-1]; last.goroutines > first.goroutines+2 || last.descriptors > first.descriptors+2 || last.heapKiB > first.heapKiB+4<<10 {
		t.Errorf("the gateway grew from %+v to %+v", first, last)
	}
	if status := p.stop(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status = %d, want 0", status)
	}
	wantNotIn(t, p.stderr.String(), append(s.planted, "panic")...)
	s.checkWrites(dir)
	for _, name := range slices.Sorted(maps.Keys(s.tally)) {
		t.Logf("%7d %s", s.tally[name], name)
	}
}

func (s *soak) upstreams() []*rig.Service {
	return []*rig.Service{s.services.Backend, s.services.Observatory, s.services.Sidecar}
}

func (s *soak) roll(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally[what]++
}

func (s *soak) restart() *process {
	p := s.serve()
	s.client.Store(&rig.Client{T: s.t, URL: p.url + "/mcp", Token: s.token, Transport: &http.Transport{MaxIdleConnsPerHost: 32}})
	return p
}

// misbehave notes each write that arrives, and spoils about one request in ten.
func (s *soak) misbehave(w http.ResponseWriter, r *http.Request, service http.Handler) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if mark := writeMark.Find(body); mark != nil && r.URL.Path != "/reports/send" { // which sends nothing
		s.mu.Lock()
		s.arrivals[string(mark)]++
		s.mu.Unlock()
	}
	answer := httptest.NewRecorder()
	service.ServeHTTP(answer, r)
	maps.Copy(w.Header(), answer.Header())
	leak := `{"error":"` + strings.Join(s.planted[:4], " ") + `"}`

	switch roll := s.roll(1000); {
	case roll < 1:
		s.count("fault: hang")
		<-r.Context().Done()
	case roll < 30:
		s.count("fault: reset")
		panic(http.ErrAbortHandler)
	case roll < 50:
		s.count("fault: trickle")
		w.WriteHeader(answer.Code)
		for piece := range slices.Chunk(answer.Body.Bytes(), answer.Body.Len()/10+1) {
			w.Write(piece)
			w.(http.Flusher).Flush()
			time.Sleep(30 * time.Millisecond)
		}
	case roll < 100:
		s.count("fault: garbage")
		clear(w.Header())
		w.WriteHeader([]int{200, 400, 500, 503}[roll%4])
		fmt.Fprint(w, []string{leak, "<html>" + leak, answer.Body.String()[:answer.Body.Len()/2]}[roll%3])
	default:
		w.WriteHeader(answer.Code)
		w.Write(answer.Body.Bytes())
	}
}

// load runs agents for a while. Every few seconds it calls upset or restarts an upstream.
func (s *soak) load(length time.Duration, upset func()) {
	ctx, cancel := context.WithTimeout(s.t.Context(), length)
	defer cancel()
	var agents sync.WaitGroup
	for i := range 24 {
		agents.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if i%2 == 0 {
					s.read(ctx)
				} else {
					s.write(ctx)
				}
			}
		})
	}
	for ctx.Err() == nil {
		time.Sleep(time.Duration(200+s.roll(3000)) * time.Millisecond)
		if upset(); s.roll(4) == 0 {
			s.count("fault: restart")
			if err := s.upstreams()[s.roll(3)].Restart(100 * time.Millisecond); err != nil {
				s.t.Error(err)
			}
		}
	}
	agents.Wait()
}

// call returns a tool's answer and its gist, which is "" if the gateway went away.
func (s *soak) call(ctx context.Context, name, arguments string) (doc rig.Doc, gist string) {
	answer, err := s.client.Load().Do(ctx, http.MethodPost, rig.Message(1, "tools/call", rig.ToolCall(name, arguments)))
	if err != nil {
		return doc, ""
	}
	doc = rig.Parse(s.t, answer.Body).Lacks(s.planted...).Inner("result.content.0.text")
	switch gist = doc.Get("error.code"); {
	case gist == "internal", gist == "approval_invalid":
		s.t.Errorf("%s: %s", name, doc.Raw)
	case gist != "":
	case doc.Get("replayed") == "true":
		gist = "replayed"
	case doc.Get("executed") == "true":
		gist = "executed"
	case doc.Get("approval") != "":
		gist = "approval_required"
	default:
		gist = "ok"
	}
	s.count("answer: " + gist)
	return doc, gist
}

func (s *soak) read(ctx context.Context) {
	names := slices.Sorted(maps.Keys(sampleCalls))
	if name := names[s.roll(len(names))]; sampleCalls[name][2] != "approval_required" {
		s.call(ctx, name, sampleCalls[name][0])
	}
}

// write asks, has most requests approved, and then repeats the call as a stubborn agent would.
func (s *soak) write(ctx context.Context) {
	mark := fmt.Sprintf("soak-write-%d-", s.serial.Add(1))
	w := [][3]string{
		{"record_backup_fix", `{"title":"t","author":"a"}`, "description"},
		{"send_backup_report", `{"subject":"s"}`, "content_markdown"},
		{"trigger_backup_run", "", "reason"},
	}[s.roll(3)]
	arguments := rig.With(w[1], w[2], mark+" "+demo.SampleToken())
	asked, gist := s.call(ctx, w[0], arguments)
	if gist != "approval_required" {
		return
	}
	agree := s.roll(10) > 0
	_, err := s.store.Decide(s.t.Context(), asked.Get("approval.id"), policy.Caller{ID: "cli:soak", Role: policy.Approver}, agree, "")
	s.mu.Lock()
	s.approved[mark] = agree && err == nil
	s.mu.Unlock()

	var uses sync.WaitGroup
	for range 2 {
		uses.Go(func() {
			for range 3 {
				switch _, gist := s.call(ctx, w[0], rig.With(arguments, "approval_token", asked.Get("approval.token"))); gist {
				case "executed":
					s.mu.Lock()
					s.executed = append(s.executed, mark)
					s.mu.Unlock()
				case "":
					time.Sleep(100 * time.Millisecond) // for the next process to listen
				}
			}
		})
	}
	uses.Wait()
}

type usage struct{ goroutines, descriptors, heapKiB, residentMiB int }

// atRest closes the idle connections, and measures once nothing changes any more.
func (s *soak) atRest(p *process) (u usage) {
	for last := (usage{goroutines: -1}); u != last; time.Sleep(time.Second) {
		s.client.Load().Transport.CloseIdleConnections()
		for _, service := range s.upstreams() {
			service.CloseClientConnections()
		}
		gauge := s.gauges(p)
		last, u = u, usage{goroutines: gauge("go_goroutines"), descriptors: gauge("process_open_fds")}
	}
	u.heapKiB = s.keptHeap(p) >> 10
	u.residentMiB = int(mebibytes(s.t, p.Process.Pid, "VmRSS"))
	return u
}

// keptHeap returns the bytes that outlive collection. Resident memory cannot
// show a leak, since it follows what was in flight at the last collection.
func (s *soak) keptHeap(p *process) int {
	const collections, heap = "go_gc_duration_seconds_count", "go_memstats_heap_alloc_bytes"
	gauge := s.gauges(p)
	least := gauge(heap)
	// Asking makes garbage, and pools take two collections to empty.
	for enough := gauge(collections) + 4; gauge(collections) < enough; gauge = s.gauges(p) {
		least = min(least, gauge(heap))
	}
	return least
}

// gauges reads the gateway's metrics once.
func (s *soak) gauges(p *process) func(name string) int {
	c := *s.client.Load()
	c.URL = p.url + "/metrics"
	metrics := string(rig.Must(c.Do(s.t.Context(), http.MethodGet, ""))(s.t).Body)
	return func(name string) int {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return rig.Must(strconv.Atoi(value))(s.t)
	}
}

func (s *soak) checkWrites(dir string) {
	audited := map[string]bool{}
	for page := (state.Page{More: true}); page.More; {
		page = rig.Must(s.store.Activity(s.t.Context(), "", page.Next, 1000))(s.t)
		for _, e := range page.Entries {
			if e.Outcome == "started" && e.ApprovedBy == "cli:soak" {
				audited[string(writeMark.Find(e.Arguments))] = true
			}
		}
	}
	for mark, n := range s.arrivals {
		if s.count("writes that arrived"); n > 1 || !s.approved[mark] || !audited[mark] {
			s.t.Errorf("%s arrived %d time(s); approved: %t, audited: %t", mark, n, s.approved[mark], audited[mark])
		}
	}
	for _, mark := range s.executed {
		if s.arrivals[mark] == 0 {
			s.t.Errorf("%s was reported as executed, and never arrived", mark)
		}
	}
	if len(s.executed) == 0 || s.tally["answer: outcome_unknown"] == 0 {
		s.t.Errorf("the run proves too little: %v", s.tally)
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			wantNotIn(s.t, string(rig.Must(os.ReadFile(path))(s.t)), s.planted...)
		}
		return err
	})
	if err != nil {
		s.t.Error(err)
	}
}
