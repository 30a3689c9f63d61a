package demo_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// observatory is a sample system, and a client that is logged in to it.
type observatory struct {
	*demo.System
	t       *testing.T
	doc     document
	options demo.Options
	now     time.Time
	token   string
}

func newObservatory(t *testing.T, june bool) *observatory {
	o := &observatory{t: t, doc: loadDocument(t, "observatory"), now: time.Now()}
	o.options = demo.Options{
		June: june, RateLimit: 100, Now: func() time.Time { return o.now },
		Username: "ops", Password: rand.Text(), JWTSecret: rand.Text(), InternalSecret: rand.Text(),
	}
	o.System = demo.New(demo.Sample(o.now, nil), o.options)
	o.token = parse[openapi.AccessToken](t, o.post("/auth/login", "username=ops&password="+o.options.Password, 200)).AccessToken
	return o
}

func (o *observatory) ask(r *http.Request, want int) []byte {
	o.t.Helper()
	got := o.doc.ask(o.t, o.Observatory(), r)
	if got.status != want {
		o.t.Fatalf("%s: got %d %s, want %d", r.URL, got.status, got.body, want)
	}
	if strings.Contains(string(got.body), `"success"`) && strings.Contains(string(got.body), `"request_id"`) == o.options.June {
		o.t.Errorf("%s: got %s, want a request id in the later envelope alone", r.URL, got.body)
	}
	return got.body
}

func (o *observatory) post(path, body string, want int) []byte {
	o.t.Helper()
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+o.token)
	if !strings.HasPrefix(body, "{") {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return o.ask(r, want)
}

func (o *observatory) search(body string) openapi.SearchData {
	o.t.Helper()
	return parse[openapi.SearchResponse](o.t, o.post("/search", body, 200)).Data
}

const (
	aFix  = `{"title":"Renew","affectedRuns":[45,999],"commit_hash":"abc1234"}`
	aMail = `{"tool_name":"send_report_email","args":{"subject":"Weekly","content_markdown":"All well"}}`
)

func TestObservatoryAdmitsOnlyItsOwnKindOfToken(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, june bool) {
		o := newObservatory(t, june)
		o.post("/auth/login", "username=ops&password=wrong", 401)
		o.post("/auth/login", `{"username":"ops","password":"`+o.options.Password+`"}`, 422)

		o.now = o.now.Add(59 * time.Minute)
		o.post("/backup-fixes", aFix, 201)
		o.now = o.now.Add(2 * time.Minute)
		o.post("/backup-fixes", aFix, 401)

		soon := jwt.NewNumericDate(o.now.Add(time.Minute))
		for _, c := range []struct {
			claims jwt.RegisteredClaims
			secret string
			want   int
		}{
			{jwt.RegisteredClaims{Subject: "ops", ExpiresAt: soon}, o.options.JWTSecret, 201},
			{jwt.RegisteredClaims{Subject: "ops", ExpiresAt: soon}, rand.Text(), 401},
			{jwt.RegisteredClaims{Subject: "other", ExpiresAt: soon}, o.options.JWTSecret, 401},
			{jwt.RegisteredClaims{Subject: "ops", ExpiresAt: soon, Audience: []string{"observatory"}}, o.options.JWTSecret, 401},
		} {
			o.token, _ = jwt.NewWithClaims(jwt.SigningMethodHS256, c.claims).SignedString([]byte(c.secret))
			o.post("/backup-fixes", aFix, c.want)
		}
	})
}

func TestAFixReachesTheBackendWithoutWhatIsDropped(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, june bool) {
		o := newObservatory(t, june)
		o.post("/backup-fixes", `{"title":"Renew","affected_runs":[45]}`, 422)
		first, second := o.post("/backup-fixes", aFix, 201), o.post("/backup-fixes", aFix, 201)
		if parse[openapi.FixCreated](t, first) == parse[openapi.FixCreated](t, second) || !strings.Contains(string(first), "[45,999]") {
			t.Errorf("got %s and %s, want two fixes that echo the unknown run", first, second)
		}
		fixes := parse[openapi.RunDetail](t, loadDocument(t, "backend").ask(t, o.Backend(), get("/api/backups/45")).body).Run.Fixes
		if len(fixes) != 2 || fixes[0].Title != "Renew" || fixes[0].CommitHash != "" || !slices.Equal(fixes[0].AffectedRuns, []int64{45}) {
			t.Errorf("got %+v, want two fixes of run 45 alone, with no commit", fixes)
		}
	})
}

func TestJuneHasNoReadinessSearchOrMail(t *testing.T) {
	o := newObservatory(t, true)
	o.ask(get("/ready"), 404)
	o.post("/search", `{"query":"disk"}`, 404)
	o.post("/api/tools/execute", aMail, 404)
	o.post("/reports/send", `{"subject":"Weekly","content_markdown":"All well"}`, 422)
	o.post("/reports/send", `{"report_id":"1"}`, 500)
}

func TestOnlyTheToolRouteMailsAndItsFailureIs200(t *testing.T) {
	o := newObservatory(t, false)
	o.post("/reports/send", `{"subject":"Weekly","content_markdown":"All well"}`, 422)
	o.post("/reports/send", `{"report_id":"1"}`, 404)
	o.post("/api/tools/execute", `{"tool_name":"other","args":{}}`, 404)
	for _, fails := range []bool{true, false} {
		o.SetMailFails(fails)
		if got := parse[openapi.ToolResponse](t, o.post("/api/tools/execute", aMail, 200)); !got.Success || got.Data.Success == fails {
			t.Errorf("with the mail failing = %t: got %+v", fails, got)
		}
	}
	if got, want := o.Mails(), []demo.Mail{{Subject: "Weekly", Markdown: "All well"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got the mails %v, want %v", got, want)
	}
}

func TestSearchIsOneSubstringWithLogsFirst(t *testing.T) {
	o := newObservatory(t, false)
	for body, want := range map[string][]string{
		`{"query":"no space left"}`:                                         {"execution_log", "backup_result", "backup_fix"},
		`{"query":"no space left","limit":1}`:                               {"execution_log"},
		`{"query":"no space left","limit":1,"source_types":["backup_fix"]}`: {"backup_fix"},
		`{"query":"left space"}`:                                            nil,
	} {
		var got []string
		for _, hit := range o.search(body).Results {
			got = append(got, hit.SourceType)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", body, got, want)
		}
	}
	if got := o.search(`{"query":" "}`); got.Message == "" || len(got.Results) > 0 {
		t.Errorf("a blank query: got %+v, want only a message", got)
	}
	o.post("/search", `{}`, 422)
}

func TestObservatoryWithoutItsDatabase(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, june bool) {
		o := newObservatory(t, june)
		if !june {
			o.ask(get("/ready"), 200)
		}
		o.SetDatabaseDown(true)
		o.ask(get("/health"), 200)
		if got := string(o.post("/backup-fixes", aFix, 500)); strings.Contains(got, "user=backup") == june {
			t.Errorf("got %s, want the exception's text in the later generation alone", got)
		}
		if !june {
			o.ask(get("/ready"), 503)
			o.post("/search", `{"query":"disk"}`, 500)
		}
	})
}

func TestTheClientsSendWhatIsDocumented(t *testing.T) {
	o := newObservatory(t, false)
	c, err := upstream.New(upstream.Config{
		BackendURL: loadDocument(t, "backend").serve(t, o.Backend()), ObservatoryURL: o.doc.serve(t, o.Observatory()),
		ObservatoryUsername: "ops", ObservatoryPassword: o.options.Password, InternalSecret: o.options.InternalSecret,
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	failure := func(_ any, err error) error { return err }
	for i, err := range []error{
		c.Backend.Alive(ctx),
		c.Backend.Ready(ctx),
		c.Backend.CheckSecret(ctx),
		failure(c.Backend.Pulse(ctx)),
		failure(c.Backend.Stats(ctx)),
		failure(c.Backend.Metrics(ctx, 7)),
		failure(c.Backend.Fixes(ctx)),
		failure(c.Backend.Repos(ctx, 1)),
		failure(c.Backend.Run(ctx, 45)),
		failure(c.Backend.Runs(20).Next(ctx)),
		failure(c.Backend.Logs(20, 45, "error").Next(ctx)),
		c.Observatory.Alive(ctx),
		failure(c.Observatory.Search(ctx, openapi.SearchRequest{Query: "disk", Limit: 5})),
		failure(c.Observatory.CreateFix(ctx, openapi.FixRequest{Title: "Linked to no run"})),
		c.Observatory.SendReport(ctx, "Weekly", "All well"),
	} {
		if err != nil {
			t.Errorf("call %d: %v", i, err)
		}
	}
}
