package upstream

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github-backup-mcp/openapi"
)

// credentials gets the Observatory's JWT: by minting it, or by logging in.
type credentials struct {
	s                          *service
	username, password, secret string

	turn    chan struct{} // a lock that a waiting caller can give up on; it guards the rest
	token   string
	renewAt time.Time
}

func newCredentials(s *service, cfg Config) *credentials {
	return &credentials{s: s, username: cfg.ObservatoryUsername, password: cfg.ObservatoryPassword, secret: cfg.JWTSecret, turn: make(chan struct{}, 1)}
}

func (c *credentials) check() error {
	if c.username == "" || c.secret == "" && c.password == "" {
		return &Error{Code: NotConfigured, Message: "the gateway cannot sign in to the Observatory; have the operator set OBSERVATORY_USERNAME, and JWT_SECRET or OBSERVATORY_PASSWORD"}
	}
	return nil
}

// use calls send with r and a token. If a read is refused with the token of an
// earlier login, it logs in again and repeats the read. A write must not be
// repeated, so it always gets a new token.
func (c *credentials) use(ctx context.Context, r request, send func(request) error) error {
	var refused string
	for {
		token, reused, err := c.get(ctx, func(token string) bool { return !r.write && token != refused })
		if err != nil {
			return err
		}
		signed := r
		signed.header = http.Header{"Authorization": {"Bearer " + token}}
		maps.Copy(signed.header, r.header)
		err = send(signed)
		if statusOf(err) != http.StatusUnauthorized || !reused || refused != "" {
			return err
		}
		refused = token
	}
}

// get returns a token. That of an earlier login is reused if it will do.
func (c *credentials) get(ctx context.Context, willDo func(string) bool) (token string, reused bool, err error) {
	if c.secret != "" {
		// No aud claim: the Observatory refuses a token that has one.
		claims := jwt.RegisteredClaims{Subject: c.username, ExpiresAt: jwt.NewNumericDate(time.Now().Add(5 * time.Minute))}
		token, err = jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(c.secret))
		return token, false, err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return "", false, c.s.unreachable(ctx, ctx.Err())
	}
	if willDo(c.token) && time.Now().Before(c.renewAt) {
		return c.token, true, nil
	}

	var login openapi.AccessToken
	if _, err := c.s.do(ctx, request{
		uri:    "/auth/login",
		body:   []byte(url.Values{"username": {c.username}, "password": {c.password}}.Encode()),
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
	}, &login); err != nil {
		if e, ok := errors.AsType[*Error](err); ok {
			// Or they would be taken for those of the request that needed the token.
			if e.Status = 0; e.Code == Unsupported {
				e.Code = Rejected
			}
		}
		return "", false, err
	}
	// The answer has no expires_in, so the token's own exp must do.
	life := 10 * time.Minute
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(login.AccessToken, &claims); err == nil && claims.ExpiresAt != nil {
		life = time.Until(claims.ExpiresAt.Time)
	}
	c.token, c.renewAt = login.AccessToken, time.Now().Add(life*9/10)
	return c.token, false, nil
}
