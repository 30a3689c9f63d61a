package demo

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github-backup-mcp/openapi"
)

const maxRequestBytes = 8 << 20

// observatory is the stand-in for the Observatory.
type observatory struct{ *System }

// Observatory returns the handler of the Observatory.
func (s *System) Observatory() http.Handler {
	o := observatory{s}
	mux := http.NewServeMux()
	public := func(pattern string, answer func(*http.Request) reply) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.tagRequest(w, r)
			a := answer(r)
			if e, enveloped := a.body.(envelope); enveloped {
				a.body = e.tagged(w.Header().Get("X-Request-ID"))
			}
			a.write(w)
		})
	}
	private := func(pattern string, answer func(*http.Request) reply) {
		public(pattern, func(r *http.Request) reply {
			if !o.authorized(r) {
				return o.fail(http.StatusUnauthorized, "Could not validate credentials", nil)
			}
			return answer(r)
		})
	}
	public("/", func(*http.Request) reply { return o.fail(http.StatusNotFound, "Not Found", nil) })
	public("GET /health", o.health)
	public("POST /auth/login", o.login)
	private("GET /investigations", func(*http.Request) reply { return succeed([]struct{}{}) })
	private("POST /backup-fixes", o.createFix)
	private("POST /reports/send", o.sendReport)
	if !s.opts.June {
		public("GET /ready", o.ready)
		private("POST /search", o.search)
		private("POST /api/tools/execute", o.executeTool)
		public("/api/tools/execute", func(*http.Request) reply { return o.fail(http.StatusMethodNotAllowed, "Method Not Allowed", nil) })
	}
	return http.MaxBytesHandler(mux, maxRequestBytes)
}

func (o observatory) health(*http.Request) reply {
	if o.opts.June {
		return succeed(map[string]string{"status": "ok"})
	}
	return succeed(o.status("ok", nil))
}

func (o observatory) ready(*http.Request) reply {
	components := map[string]string{"database": "connected", "go_backend": "connected", "configuration": "valid"}
	if o.databaseDown.Load() {
		components["database"] = "disconnected"
		return o.fail(http.StatusServiceUnavailable, "Service not ready", components)
	}
	return succeed(o.status("ready", components))
}

func (o observatory) login(r *http.Request) reply {
	user, password := r.PostFormValue("username"), r.PostFormValue("password")
	if user == "" || password == "" {
		return o.invalid("username", "password")
	}
	if user != o.opts.Username || password != o.opts.Password {
		return o.fail(http.StatusUnauthorized, "Incorrect username or password", nil)
	}
	claims := jwt.RegisteredClaims{Subject: user, ExpiresAt: jwt.NewNumericDate(o.opts.Now().Add(time.Hour))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(o.opts.JWTSecret))
	if err != nil {
		return o.crash(err.Error())
	}
	return ok(openapi.AccessToken{AccessToken: token, TokenType: "bearer"})
}

func (o observatory) authorized(r *http.Request) bool {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims,
		func(*jwt.Token) (any, error) { return []byte(o.opts.JWTSecret), nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired(), jwt.WithTimeFunc(o.opts.Now))
	// The real service names no audience, so its library refuses a token that has one.
	return isBearer && err == nil && claims.Subject == o.opts.Username && len(claims.Audience) == 0
}

func (o observatory) createFix(r *http.Request) reply {
	var fix openapi.FixRequest
	if !decode(r, &fix) || fix.Title == "" || fix.AffectedRuns == nil {
		return o.invalid("title", "affectedRuns")
	}
	if o.databaseDown.Load() {
		return o.crash(databaseError)
	}
	var id int64
	o.Update(func(h *History) { id = h.AddFix(o.opts.Now(), fix) })
	if o.opts.June {
		return reply{http.StatusCreated, struct {
			ID           int64   `json:"id"`
			Title        string  `json:"title"`
			Description  string  `json:"description"`
			CommitHash   string  `json:"commit_hash"`
			Author       string  `json:"author"`
			AffectedRuns []int64 `json:"affected_runs"`
		}{id, fix.Title, fix.Description, fix.CommitHash, fix.Author, fix.AffectedRuns}}
	}
	return reply{http.StatusCreated, struct {
		ID           int64   `json:"id"`
		Message      string  `json:"message"`
		AffectedRuns []int64 `json:"affectedRuns"`
	}{id, "Fix recorded", fix.AffectedRuns}}
}

// sendReport wants the id of a stored report, and the stand-in stores none.
func (o observatory) sendReport(r *http.Request) reply {
	var body struct {
		ReportID string `json:"report_id"`
	}
	switch {
	case !decode(r, &body) || body.ReportID == "":
		return o.invalid("report_id")
	case o.opts.June || o.databaseDown.Load():
		return o.crash(databaseError)
	}
	return o.fail(http.StatusNotFound, "Report not found", nil)
}

func (o observatory) executeTool(r *http.Request) reply {
	var call struct {
		ToolName string `json:"tool_name"`
		Args     Mail   `json:"args"`
	}
	if !decode(r, &call) || call.ToolName == "" {
		return o.invalid("tool_name")
	}
	if call.ToolName != "send_report_email" {
		return o.fail(http.StatusNotFound, "Tool not found: "+call.ToolName, nil)
	}
	outcome := openapi.ToolOutcome{Name: call.ToolName}
	switch {
	case call.Args.Subject == "" || call.Args.Markdown == "":
		outcome.Error = new("subject and content_markdown are required")
	case o.mailFails.Load():
		outcome.Result = &openapi.ToolResult{Message: "The mail server refused the message"}
	default:
		outcome.Success, outcome.Result = true, &openapi.ToolResult{Success: true, Message: "Report sent"}
		o.mu.Lock()
		o.mails = append(o.mails, call.Args)
		o.mu.Unlock()
	}
	return succeed(outcome)
}

func decode(r *http.Request, into any) bool { return json.NewDecoder(r.Body).Decode(into) == nil }

type envelope struct {
	Success bool     `json:"success"`
	Message string   `json:"message"`
	Data    any      `json:"data"`
	Error   *problem `json:"error,omitempty"`

	RequestID string `json:"request_id,omitempty"`
}

// tagged puts a request id into the error, or else into the envelope itself.
func (e envelope) tagged(id string) envelope {
	if e.Error != nil {
		e.Error.RequestID = id
	} else {
		e.RequestID = id
	}
	return e
}

func succeed(data any) reply { return ok(envelope{Success: true, Message: "OK", Data: data}) }

// fail is a handled error. June shows the details in place of the message.
func (o observatory) fail(status int, message string, details any) reply {
	if !o.opts.June {
		return reply{status, envelope{Message: message, Error: newProblem(status, message, details)}}
	}
	if details == nil {
		details = message
	}
	return reply{status, struct {
		Detail any `json:"detail"`
	}{details}}
}

// invalid refuses a body that lacks one of the fields.
func (o observatory) invalid(fields ...string) reply {
	type fault struct {
		Type     string   `json:"type"`
		Location []string `json:"loc"`
		Message  string   `json:"msg"`
	}
	var faults []fault
	for _, field := range fields {
		faults = append(faults, fault{"missing", []string{"body", field}, "Field required"})
	}
	return o.fail(http.StatusUnprocessableEntity, "Request validation failed", faults)
}

// crash is an unhandled error.
func (o observatory) crash(exception string) reply {
	if o.opts.June {
		return reply{http.StatusInternalServerError, "Internal Server Error"}
	}
	return o.fail(http.StatusInternalServerError, exception, nil)
}
