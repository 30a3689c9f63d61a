package sidecar

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/archive"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	defaultPage = 200
	largestPage = 1000
)

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		send(w, openapi.SidecarHealth{Status: "ok"})
	})
	for pattern, h := range map[string]handler{
		"GET /api/archives":               oneAtATime(asJSON(s.listArchives)),
		"GET /api/archive-lookup":         asJSON(s.lookUp),
		"GET /api/archives/{name}/verify": asJSON(s.verify),
		"GET /api/archives/{name}/files":  asJSON(s.listFiles),
		"GET /api/archives/{name}/file":   s.readFile,
		"GET /api/comparison":             asJSON(s.compare),
		"POST /api/search":                atMost(maxSearches, asJSON(s.search)),
		"GET /api/store":                  oneAtATime(asJSON(s.readStore)),
		"GET /api/store/changes":          oneAtATime(asJSON(s.listStoreChanges)),
		"GET /api/restore-plan":           asJSON(s.planRestore),
		"GET /api/restores":               oneAtATime(asJSON(s.listRestores)),
		"GET /api/restores/{id}":          asJSON(s.readRestore),
		"GET /api/disk":                   asJSON(s.disk),
		"GET /api/run-requests":           asJSON(s.listRunRequests),
		"POST /api/run-requests":          asJSON(s.requestRun),
		"/":                               unknownRoute,
	} {
		mux.Handle(pattern, s.signed(h))
	}
	mux.Handle("POST /api/restores", oneLargeBodyAtATime(s.signed(asJSON(s.startRestore))))
	return mux
}

// asJSON makes a handler that sends the result of get as JSON.
func asJSON[T any](get func(*http.Request, []byte) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		v, err := get(r, body)
		if err == nil {
			limitSendTime(w)
			send(w, v)
		}
		return err
	}
}

// limitSendTime keeps a caller that stops reading from holding memory, or a job, for long.
func limitSendTime(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTime)) // not every writer has deadlines
}

// oneAtATime makes callers of h wait for each other. It is for answers that grow
// with the store, and lets later callers use what the first one cached.
func oneAtATime(h handler) handler { return atMost(1, h) }

// atMost lets n callers into h at once, and makes the others wait.
func atMost(n int64, h handler) handler {
	turn := semaphore.NewWeighted(n)
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		if err := turn.Acquire(r.Context(), 1); err != nil {
			return err
		}
		defer turn.Release(1)
		return h(w, r, body)
	}
}

// oneLargeBodyAtATime makes callers with a large body wait before it is read.
func oneLargeBodyAtATime(h http.HandlerFunc) http.HandlerFunc {
	turn := semaphore.NewWeighted(1)
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > maxBodyBytes {
			if turn.Acquire(r.Context(), 1) != nil {
				return // the caller has gone
			}
			defer turn.Release(1)
		}
		h(w, r)
	}
}

func unknownRoute(http.ResponseWriter, *http.Request, []byte) error {
	return refusal.UnknownRoute.New("the sidecar does not serve this method and path; check that SIDECAR_URL has no path, and that both programs are of one version")
}

func (s *Server) listArchives(*http.Request, []byte) (openapi.ArchiveList, error) {
	archives, err := s.archives.List()
	return openapi.ArchiveList{Archives: archives}, err
}

func (s *Server) lookUp(r *http.Request, _ []byte) (openapi.ArchiveMatch, error) {
	return s.archives.Lookup(r.URL.Query().Get("repo"))
}

func (s *Server) verify(r *http.Request, _ []byte) (openapi.Verification, error) {
	return s.archives.Verify(r.Context(), target(r), s.remote, r.URL.Query().Get("blobs") == "true")
}

func (s *Server) listFiles(r *http.Request, _ []byte) (none openapi.ArchiveFiles, _ error) {
	prefix, err := cleanPrefix(r.URL.Query().Get("prefix"))
	if err != nil {
		return none, refusal.Invalid.New("prefix: %v", err)
	}
	offset, err := intParam(r, "offset", 0, 0, math.MaxInt32)
	if err != nil {
		return none, err
	}
	limit, err := intParam(r, "limit", defaultPage, 1, largestPage)
	if err != nil {
		return none, err
	}
	return s.archives.Files(r.Context(), target(r), prefix, offset, limit)
}

func (s *Server) readFile(w http.ResponseWriter, r *http.Request, _ []byte) error {
	name, err := openapi.CleanFilePath(r.URL.Query().Get("path"))
	if err != nil {
		return refusal.Invalid.New("%v", err)
	}
	return s.archives.Read(r.Context(), target(r), name, func(f openapi.ArchiveFile) {
		limitSendTime(w)
		sendFile(w, f)
	})
}

// sendFile encodes the content as it goes, where package json would hold two
// more copies of it.
func sendFile(w http.ResponseWriter, f openapi.ArchiveFile) {
	content := f.Content
	if content == nil {
		send(w, f)
		return
	}
	f.Content = nil
	var rest bytes.Buffer
	send(&rest, f)
	head, tail := append(bytes.TrimSuffix(rest.Bytes(), []byte("}\n")), `,"content":"`...), "\"}\n"
	// With the length, the gateway needs one buffer and not a growing one.
	w.Header().Set("Content-Length", strconv.Itoa(len(head)+base64.StdEncoding.EncodedLen(len(content))+len(tail)))
	// As in send, a write fails only if the caller has gone.
	_, _ = w.Write(head)
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	_, _ = encoder.Write(content)
	encoder.Close()
	_, _ = io.WriteString(w, tail)
}

func (s *Server) disk(*http.Request, []byte) (openapi.DiskSpace, error) {
	return s.archives.Disk()
}

func (s *Server) listRunRequests(*http.Request, []byte) (openapi.RunRequestList, error) {
	return s.queue.List()
}

func (s *Server) requestRun(r *http.Request, body []byte) (openapi.RunRequestReceipt, error) {
	var in openapi.RunRequestInput
	decoder := json.NewDecoder(bytes.NewReader(body))
	// A misspelt target_repo must not turn into a request for all.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil || !json.Valid(body) {
		return openapi.RunRequestReceipt{}, refusal.Invalid.New("the body must be one JSON object with the strings requested_by and, if wanted, target_repo, reason and caller, the boolean force and the number after_run_id")
	}
	return s.queue.Add(r.Context(), in)
}

func target(r *http.Request) archive.Target {
	query := r.URL.Query()
	return archive.Target{Name: r.PathValue("name"), Version: query.Get("version"), Commit: query.Get("commit"), Ref: query.Get("ref")}
}

// cleanPrefix is like CleanFilePath, but allows the root and keeps a last slash.
func cleanPrefix(prefix string) (string, error) {
	if path.Clean(prefix) == "." || prefix == "/" {
		return "", nil
	}
	clean, err := openapi.CleanFilePath(prefix)
	if strings.HasSuffix(prefix, "/") {
		clean += "/"
	}
	return clean, err
}

func intParam(r *http.Request, name string, fallback, lowest, highest int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < lowest || n > highest {
		return 0, refusal.Invalid.New("%s must be a whole number from %d to %d", name, lowest, highest)
	}
	return n, nil
}
