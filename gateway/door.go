package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/oidc"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

// door decides who gets in over HTTP.
type door struct {
	g              *Gateway
	tokenSum       []byte         // of MCP_AUTH_TOKEN, or nil
	provider       *oidc.Verifier // nil without an identity provider
	resource       oidc.Resource
	hosts, origins []string
	publicOrigin   string
}

func (g *Gateway) newDoor(cfg HTTP) *door {
	d := &door{g: g, hosts: slices.Clone(cfg.AllowedHosts), origins: slices.Clone(cfg.AllowedOrigins)}
	if cfg.Token != "" {
		sum := sha256.Sum256([]byte(cfg.Token))
		d.tokenSum = sum[:]
	}
	if cfg.OIDCIssuer != "" {
		d.provider = oidc.New(cfg.OIDCIssuer, cfg.OIDCAudience, cfg.RootCAs, g.cfg.Log)
		d.resource = oidc.Resource{Issuer: cfg.OIDCIssuer, PublicURL: g.cfg.PublicURL}
	}
	if public, err := url.Parse(g.cfg.PublicURL); err == nil && public.Host != "" {
		// As a browser writes it: in lower case, and without the scheme's own port.
		port := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
		d.publicOrigin = public.Scheme + "://" + strings.ToLower(strings.TrimSuffix(public.Host, port))
		d.hosts, d.origins = append(d.hosts, public.Hostname()), append(d.origins, d.publicOrigin)
	}
	return d
}

// CheckOIDC reports whether the identity provider's metadata and keys can be
// read. Without a provider there is nothing to check.
func (cfg HTTP) CheckOIDC(ctx context.Context) error {
	if cfg.OIDCIssuer == "" {
		return nil
	}
	return oidc.Check(ctx, cfg.OIDCIssuer, cfg.RootCAs)
}

// sameSite keeps web pages of other sites out, also by DNS rebinding.
func (d *door) sameSite(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case !d.knownHost(r):
			writeError(w, http.StatusForbidden, "forbidden_host", "The gateway does not answer to this host name. Behind a proxy, its operator sets MCP_PUBLIC_URL or MCP_ALLOWED_HOSTS.")
		case origin != "" && !among(origin, d.origins) && !among(origin, []string{"http://" + r.Host, "https://" + r.Host}):
			writeError(w, http.StatusForbidden, "forbidden_origin", "Requests from this web origin are refused. The gateway's operator can add it to MCP_ALLOWED_ORIGINS.")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knownHost admits loopback names and the configured ones. With none
// configured, a connection from the network may use any: only a server on
// loopback knows all its names.
func (d *door) knownHost(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback() || among(name, d.hosts) || among(r.Host, d.hosts) {
		return true
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return len(d.hosts) == 0 && local != nil && !local.IP.IsLoopback()
}

func among(s string, list []string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}

// authenticated admits a request that has a good token, and says whose it is.
func (d *door) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.PathValue("token")
		if scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " "); token == "" && strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(credentials)
		}
		holder, err := d.identify(r.Context(), token)
		if err != nil {
			d.turnAway(w, r, token, err)
			return
		}
		x := exchangeOf(r)
		x.caller = holder.ID
		p := &peer{identity: identity{holder.Caller, x.requestID, r.Header.Get("Traceparent")}, attend: context.WithCancel}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), peerKey{}, p)))
	})
}

// holder is whose a token is.
type holder struct {
	policy.Caller
	minted state.Token // if it is one of ours
	until  time.Time   // if it is the identity provider's
}

func (d *door) identify(ctx context.Context, token string) (h holder, err error) {
	// Comparing digests keeps even the token's length out of the timing.
	switch sum := sha256.Sum256([]byte(token)); {
	case subtle.ConstantTimeCompare(sum[:], d.tokenSum) == 1:
		h.Caller = policy.Caller{ID: "env", Role: policy.Agent}
	case d.provider != nil && oidc.IsJWT(token):
		h.Caller, h.until, err = d.provider.Verify(ctx, token)
	default:
		h.minted, err = d.g.cfg.State.Authenticate(ctx, token)
		h.Caller = h.minted.Caller()
	}
	return h, err
}

func (d *door) turnAway(w http.ResponseWriter, r *http.Request, token string, err error) {
	refuse := func(status int, code, description string, params ...string) {
		if token != "" { // RFC 6750, section 3.1
			params = append(params, `error="`+code+`"`)
		}
		w.Header().Set("WWW-Authenticate", strings.Join(append([]string{`Bearer realm="github-backup-mcp"`}, params...), ", "))
		writeError(w, status, code, description)
	}
	const sendToken = "Send the header `Authorization: Bearer TOKEN`, with a token from this gateway's operator"
	switch {
	case token == "" && d.provider != nil:
		refuse(http.StatusUnauthorized, "missing_token", sendToken+" or an access token from its identity provider.", d.resource.Challenge(r))
	case token == "":
		refuse(http.StatusUnauthorized, "missing_token", sendToken+".")
	case errors.Is(err, state.ErrBadToken): // a client with a static token is not sent into OAuth
		refuse(http.StatusUnauthorized, "invalid_token", "This token is unknown, revoked or expired. Check the Authorization header in your client's configuration, or ask the gateway's operator for a new one.")
	case errors.Is(err, oidc.ErrInvalid):
		refuse(http.StatusUnauthorized, "invalid_token", err.Error(), d.resource.Challenge(r))
	case errors.Is(err, oidc.ErrNoScope):
		refuse(http.StatusForbidden, "insufficient_scope", err.Error(), d.resource.Challenge(r))
	default:
		d.g.cfg.Log.Error("a token could not be checked", "error", err)
		w.Header().Set("Retry-After", "5")
		writeError(w, http.StatusServiceUnavailable, "temporarily_unavailable", "Your token cannot be checked right now. Keep it, and try again shortly.")
	}
}
