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
		"GET /api/archives":               answer(s.listArchives),
		"GET /api/archive-lookup":         answer(s.lookUp),
		"GET /api/archives/{name}/verify": answer(s.verify),
		"GET /api/archives/{name}/files":  answer(s.listFiles),
		"GET /api/archives/{name}/file":   s.readFile,
		"GET /api/disk":                   answer(s.disk),
		"GET /api/run-requests":           answer(s.listRunRequests),
		"POST /api/run-requests":          answer(s.requestRun),
		"/":                               unknownRoute,
	} {
		mux.Handle(pattern, s.signed(h))
	}
	return mux
}

// answer makes a handler that sends the result of get as JSON.
func answer[T any](get func(*http.Request, []byte) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		v, err := get(r, body)
		if err == nil {
			send(w, v)
		}
		return err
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
	return s.archives.Verify(r.Context(), target(r))
}

func (s *Server) listFiles(r *http.Request, _ []byte) (none openapi.ArchiveFiles, _ error) {
	prefix, err := cleanPrefix(r.URL.Query().Get("prefix"))
	if err != nil {
		return none, refusal.Invalid.New("prefix: %v", err)
	}
	offset, err := number(r, "offset", 0, 0, math.MaxInt32)
	if err != nil {
		return none, err
	}
	limit, err := number(r, "limit", defaultPage, 1, largestPage)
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
		// A caller that stops reading must not keep its job for long.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTime))
		sendFile(w, f)
	})
}

// sendFile encodes the content as it goes, where package json would hold two
// more copies of it.
func sendFile(w io.Writer, f openapi.ArchiveFile) {
	content := f.Content
	if content == nil {
		send(w, f)
		return
	}
	f.Content = nil
	var rest bytes.Buffer
	send(&rest, f)
	// As in send, a write fails only if the caller has gone.
	_, _ = w.Write(append(bytes.TrimSuffix(rest.Bytes(), []byte("}\n")), `,"content":"`...))
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	_, _ = encoder.Write(content)
	encoder.Close()
	_, _ = io.WriteString(w, "\"}\n")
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
		return openapi.RunRequestReceipt{}, refusal.Invalid.New("the body must be one JSON object with the strings requested_by and, if wanted, target_repo and reason")
	}
	return s.queue.Add(r.Context(), in)
}

func target(r *http.Request) archive.Target {
	return archive.Target{Name: r.PathValue("name"), Version: r.URL.Query().Get("version")}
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

func number(r *http.Request, name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, refusal.Invalid.New("%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}
