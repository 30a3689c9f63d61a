// Package oidc checks the access tokens of one identity provider, as an OAuth
// resource server does.
package oidc

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/golang-jwt/jwt/v5"

	"github-backup-mcp/policy"
)

const (
	scopeRead    = "backup:read"
	scopeWrite   = "backup:write"
	scopeApprove = "backup:approve"

	clockSkew  = 30 * time.Second
	maxSubject = 255 // OpenID Connect Core, section 2
)

// Errors of [Verifier.Verify] that mean that the token is at fault. They quote
// nothing from it, so they may be shown to whoever sent it.
var (
	ErrInvalid = errors.New("this access token is refused")
	ErrNoScope = errors.New("this access token has none of the scopes " + scopeRead + ", " + scopeWrite + " and " + scopeApprove)
)

// HMAC is left out, or anyone could sign a token with the provider's public key as the secret.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// A Verifier is safe for concurrent use.
type Verifier struct {
	keys    *keyCache
	options []jwt.ParserOption
}

// New returns a Verifier for the tokens that issuer makes for audience. It
// makes no request. With nil roots it trusts the system's.
func New(issuer, audience string, roots *x509.CertPool, log *slog.Logger) *Verifier {
	return &Verifier{
		keys: newKeyCache(newProvider(issuer, roots), log),
		options: []jwt.ParserOption{
			jwt.WithIssuer(issuer), jwt.WithAudience(audience), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew),
			jwt.WithValidMethods(algorithms),
		},
	}
}

// Check reports whether the issuer's metadata and keys can be read and used.
func Check(ctx context.Context, issuer string, roots *x509.CertPool) error {
	_, err := newProvider(issuer, roots).keys(ctx)
	return err
}

// IsJWT tells an access token from a static one by its shape.
func IsJWT(token string) bool {
	_, _, err := jwt.NewParser().ParseUnverified(token, jwt.MapClaims{})
	return !errors.Is(err, jwt.ErrTokenMalformed)
}

type claims struct {
	jwt.RegisteredClaims
	// Providers differ in the name, and in whether it is a list or one string.
	Scope jwt.ClaimStrings `json:"scope"`
	Scp   jwt.ClaimStrings `json:"scp"`
}

// Verify returns whose token this is, and when it expires. Any error but
// ErrInvalid and ErrNoScope means that the token could not be checked.
func (v *Verifier) Verify(ctx context.Context, token string) (policy.Caller, time.Time, error) {
	var c claims
	var outage error
	_, err := jwt.ParseWithClaims(token, &c, func(t *jwt.Token) (any, error) {
		// Claims go first, so that a token that is bad anyway costs the provider nothing.
		if err := jwt.NewValidator(v.options...).Validate(&c); err != nil {
			return nil, err
		}
		if _, extended := t.Header["crit"]; extended { // RFC 7515, section 4.1.11
			return nil, jwt.ErrTokenMalformed
		}
		id, _ := t.Header["kid"].(string)
		var keys jwt.VerificationKeySet
		keys.Keys, outage = v.keys.find(ctx, id, t.Method.Alg())
		return keys, outage
	}, v.options...)

	switch role := c.role(); {
	case outage != nil:
		return policy.Caller{}, time.Time{}, outage
	case err != nil:
		return policy.Caller{}, time.Time{}, fmt.Errorf("%w: %s", ErrInvalid, reason(err))
	case c.Subject == "" || len(c.Subject) > maxSubject || strings.ContainsFunc(c.Subject, unprintable):
		return policy.Caller{}, time.Time{}, fmt.Errorf("%w: its subject (sub) must be 1 to %d bytes of printable text", ErrInvalid, maxSubject)
	case role == "":
		return policy.Caller{}, time.Time{}, ErrNoScope
	default:
		return policy.Caller{ID: "oidc:" + c.Subject, Role: role}, c.ExpiresAt.Time, nil
	}
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// role reads the scopes. A token that can ask for writes may be in an agent's
// hands, so it is never an approver's, whatever else it carries.
func (c *claims) role() policy.Role {
	scopes := strings.Fields(strings.Join(slices.Concat(c.Scope, c.Scp), " "))
	switch {
	case slices.Contains(scopes, scopeWrite):
		return policy.Agent
	case slices.Contains(scopes, scopeApprove):
		return policy.Approver
	case slices.Contains(scopes, scopeRead):
		return policy.Reader
	}
	return ""
}

// reason replaces the library's error, which may quote the token, with a fixed text.
func reason(err error) string {
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return "it is not a JWT that the gateway can read"
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return "its issuer (iss) is not this gateway's MCP_OIDC_ISSUER"
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return "its audience (aud) is not this gateway's MCP_OIDC_AUDIENCE"
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return "it lacks one of the claims iss, aud and exp"
	case errors.Is(err, jwt.ErrTokenExpired):
		return "it has expired"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return "it is not valid yet (nbf)"
	}
	return "it is not signed with a key that the identity provider publishes"
}
