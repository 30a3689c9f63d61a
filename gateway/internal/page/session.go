package page

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/httpserver"
	"github-backup-mcp/gateway/internal/oidc"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

const (
	sessionCookie = "approver_session"
	visitorCookie = "approver_visit" // binds the sign-in form, and opens nothing
)

// private serves a handler to a signed-in approver. It never looks at the
// Authorization header, which is the agents' way in.
func (s *site) private(handle func(*visit) view) http.Handler {
	return s.public(func(v *visit) view {
		v.cookie = v.readCookie(sessionCookie)
		approver, err := v.State.Session(v.ctx, v.cookie)
		switch {
		case errors.Is(err, state.ErrBadToken):
			place, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/approvals/"), "/")
			return view{to: v.link(signInPath(place))}
		case err != nil:
			return v.unavailable(err)
		}
		v.approver = approver
		httpserver.LogCaller(v.w, approver.ID)
		if v.r.Method == http.MethodPost && !v.proven() {
			return v.message(http.StatusForbidden, "This form is out of date", "It was not made for this sign-in, so nothing was done.")
		}
		return handle(v)
	})
}

// returnable reports whether a sign-in may lead on to /approvals/place.
func returnable(place string) bool {
	return policy.PlainName(place) && !strings.Contains(place, ".") && !strings.HasPrefix(place, "sign-")
}

func signInPath(next string) string {
	if returnable(next) {
		return "/sign-in?next=" + next
	}
	return "/sign-in"
}

func (v *visit) signInForm() view { return v.askForToken(http.StatusOK, "") }

func (v *visit) signIn() view {
	if v.cookie = v.readCookie(visitorCookie); !v.proven() {
		return v.askForToken(http.StatusForbidden, "This form was out of date, or your browser did not keep its cookie. Try again.")
	}
	session, err := v.SignIn(v.ctx, pasted(v.r.PostForm.Get("token")))
	switch {
	case errors.Is(err, state.ErrBadToken):
		return v.askForToken(http.StatusForbidden, "This token is unknown, revoked or expired.")
	case errors.Is(err, oidc.ErrInvalid):
		return v.askForToken(http.StatusForbidden, sentence(err.Error()))
	case errors.Is(err, state.ErrNotAllowed), errors.Is(err, oidc.ErrNoScope):
		return v.askForToken(http.StatusForbidden, "This is not an approver's token. A token that an agent uses opens nothing here.")
	case err != nil:
		v.Log.Error("a token could not be checked", "error", err)
		return v.askForToken(http.StatusServiceUnavailable, "Your token cannot be checked right now. Try again shortly.")
	}
	v.setCookie(sessionCookie, session)
	if next := v.r.URL.Query().Get("next"); returnable(next) {
		return view{to: v.link("/" + next)}
	}
	return view{to: v.link("")}
}

// pasted takes a token out of what tends to be copied with it.
func pasted(text string) string {
	const wrapping = " \t\r\n\u00a0\ufeff\"'`"
	text = strings.Trim(text, wrapping)
	if scheme, token, found := strings.Cut(text, " "); found && strings.EqualFold(scheme, "Bearer") {
		return strings.Trim(token, wrapping)
	}
	return text
}

func (v *visit) askForToken(status int, problem string) view {
	if v.cookie = v.readCookie(visitorCookie); v.cookie == "" {
		v.cookie = rand.Text()
		v.setCookie(visitorCookie, v.cookie)
	}
	return view{status: status, title: "Sign in", body: h.Section(h.Class("card narrow"),
		h.H1(text("Sign in")),
		h.P(h.Class("quiet"), text("Approve or deny what agents ask to do.")),
		alert(problem),
		v.form(signInPath(v.r.URL.Query().Get("next")), h.Class("stack"),
			h.Label(h.For("token"), text("Approver token")),
			h.Input(h.ID("token"), h.Name("token"), h.Type("password"), h.AutoComplete("current-password"), h.Required(), h.AutoFocus()),
			h.Button(h.Class("primary"), text("Sign in"))),
		h.P(h.Class("quiet small"), text("The gateway's operator makes one with"), h.Br(),
			h.Code(text("github-backup-mcp token mint --label NAME --role approver"))),
		g.If(v.OIDC, h.P(h.Class("quiet small"), text("Or paste an access token that has the scope backup:approve, and not backup:write."))),
	)}
}

func (v *visit) signOut() view {
	if err := v.State.SignOut(v.ctx, v.cookie); err != nil {
		return v.unavailable(err)
	}
	v.setCookie(sessionCookie, "")
	return view{to: v.link("/sign-in")}
}

func (v *visit) readCookie(name string) string {
	if cookie, err := v.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie, with no value, deletes. It names no Path, so the browser takes the
// folder of the address that it asked for: /approvals, under any prefix.
func (v *visit) setCookie(name, value string) {
	cookie := &http.Cookie{
		Name: name, Value: value, HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // under Strict, a link in a chat would arrive signed out
		Secure: strings.HasPrefix(v.Origin, "https:") || strings.HasPrefix(v.r.Header.Get("Origin"), "https:") ||
			v.r.Header.Get("X-Forwarded-Proto") == "https",
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(v.w, cookie)
}
