// Package assertion signs and checks X-Gateway-Assertion, the short-lived JWT
// that ties one HTTP request to its caller, service, method, URI and body.
package assertion

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// Header carries the assertion.
	Header = "X-Gateway-Assertion"
	// Lifetime is how long an assertion is valid.
	Lifetime = time.Minute
	// Leeway allows for clock skew between two hosts.
	Leeway = 5 * time.Second

	minKeyBytes = 32
)

// The JWT library signs and verifies with an empty key without complaint.
var errNoKey = errors.New("no signing key")

// Key signs and verifies assertions. An empty Key does neither.
type Key []byte

// NewKey returns signingKey, else a key derived from internalSecret, else nil.
func NewKey(signingKey, internalSecret string) (Key, error) {
	switch {
	case len(signingKey) >= minKeyBytes:
		return Key(signingKey), nil
	case signingKey != "":
		return nil, fmt.Errorf("UPSTREAM_SIGNING_KEY has %d bytes and needs %d or more; make one with `openssl rand -hex 32`", len(signingKey), minKeyBytes)
	case internalSecret != "":
		return hkdf.Key(sha256.New, []byte(internalSecret), nil, "github-backup-mcp assertion v1", sha256.Size)
	}
	return nil, nil
}

// Request is the part of an HTTP request that an assertion covers.
type Request struct {
	Audience string // backend, observatory or sidecar
	Method   string
	URI      string // path and query as sent
	Body     []byte
}

// Claims is the payload of an assertion.
type Claims struct {
	jwt.RegisteredClaims
	Method     string `json:"method"`
	URI        string `json:"uri"`
	BodySHA256 string `json:"body_sha256"`
}

// Sign returns an assertion for one attempt at r on behalf of caller.
func (k Key) Sign(caller string, r Request) (string, error) {
	if len(k) == 0 {
		return "", errNoKey
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, struct {
		Claims
		// These shadow the library's fields, whose types are slow to encode.
		Audience  []string `json:"aud"`
		IssuedAt  int64    `json:"iat"`
		ExpiresAt int64    `json:"exp"`
	}{
		Claims{jwt.RegisteredClaims{Subject: caller, ID: rand.Text()}, r.Method, r.URI, digest(r.Body)},
		[]string{r.Audience}, now.Unix(), now.Add(Lifetime).Unix(),
	}).SignedString([]byte(k))
}

// Verify checks that token was made with k for exactly r and has not expired.
// The receiver must still refuse an ID that it has seen before.
func (k Key) Verify(token string, r Request) (Claims, error) {
	if len(k) == 0 {
		return Claims{}, errNoKey
	}
	var c Claims
	_, err := jwt.ParseWithClaims(token, &c,
		func(*jwt.Token) (any, error) { return []byte(k), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}),
		jwt.WithAudience(r.Audience),
		jwt.WithExpirationRequired(),
		jwt.WithIssuedAt(),
		jwt.WithLeeway(Leeway))
	switch {
	case err != nil:
		return Claims{}, err
	case c.ID == "" || c.IssuedAt == nil:
		return Claims{}, errors.New("token lacks jti or iat")
	case c.ExpiresAt.Sub(c.IssuedAt.Time) > Lifetime:
		return Claims{}, fmt.Errorf("token lives longer than %s", Lifetime)
	case c.Method != r.Method || c.URI != r.URI:
		return Claims{}, errors.New("token was made for another method or URI")
	case c.BodySHA256 != digest(r.Body):
		return Claims{}, errors.New("token was made for another body")
	}
	return c, nil
}

func digest(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}
