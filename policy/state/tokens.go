package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/policy"
	"github-backup-mcp/redact"
)

// TokenPrefix starts the secret of every minted token.
const TokenPrefix = "gbmcp_"

const (
	idLength        = 8
	maxLabel        = 64
	tokenCacheTTL   = 2 * time.Second // how long a revocation can go unseen
	lastUseInterval = time.Minute
)

var (
	// ErrBadToken means that a token or sign-in is unknown, revoked or expired.
	ErrBadToken = errors.New("the token is unknown, revoked or expired")
	// ErrLabelTaken means that a live token has the label, in some letter case.
	ErrLabelTaken = errors.New("a token has this label already")
)

// A Token describes a minted token. It does not hold the secret.
type Token struct {
	ID         string      `json:"id"`
	Label      string      `json:"label"`
	Role       policy.Role `json:"role"`
	CreatedAt  time.Time   `json:"created_at"`
	ExpiresAt  time.Time   `json:"expires_at,omitzero"`   // zero is never
	LastUsedAt time.Time   `json:"last_used_at,omitzero"` // to within a minute
}

// Caller is the identity of whoever holds the token.
func (t Token) Caller() policy.Caller { return policy.Caller{ID: "token:" + t.Label, Role: t.Role} }

func (t Token) key() key { return keyOf(strings.ToLower(t.Label)) }

// A token is live for as long as its tokenRecord exists.
type tokenRecord struct {
	Token
	Secret key `json:"secret_sha256"`
}

func (r tokenRecord) keepUntil() time.Time { return r.ExpiresAt }

// A tokenRef points from a secret or a cookie to a token. It has the token's ID,
// so it does not match a later token with the same label.
type tokenRef struct {
	ID        string    `json:"id,omitempty"`
	Label     string    `json:"label,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (r tokenRef) keepUntil() time.Time { return r.ExpiresAt }

type cachedToken struct {
	Token
	at time.Time
}

// newID returns 40 random bits that are easy to type.
func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

// MintToken makes a token and returns its secret, which is not stored.
// With a ttl of zero it never expires.
func (s *State) MintToken(ctx context.Context, label string, role policy.Role, ttl time.Duration) (string, Token, error) {
	role, err := policy.ParseRole(string(role))
	switch _, hidden := redact.New(nil).String(Token{Label: label}.Caller().ID); {
	case err != nil:
		return "", Token{}, err
	case len(label) > maxLabel || !policy.PlainName(label):
		return "", Token{}, fmt.Errorf("label %q: use 1 to %d letters, digits, dots, dashes or underscores", label, maxLabel)
	case hidden > 0:
		return "", Token{}, errors.New("the label looks like a secret, and would be redacted from the audit trail; use short words, as in ci-bot")
	case ttl < 0:
		return "", Token{}, errors.New("a token's lifetime must not be negative")
	}
	secret := TokenPrefix + rand.Text()
	t := Token{ID: newID(), Label: label, Role: role, CreatedAt: s.now()}
	if ttl > 0 {
		t.ExpiresAt = t.CreatedAt.Add(ttl)
	}
	// Store the reference first: without its token record, it grants nothing.
	if err := s.secrets.put(ctx, keyOf(secret), &tokenRef{t.ID, label, t.ExpiresAt}); err != nil {
		return "", Token{}, err
	}
	err = s.tokens.update(ctx, t.key(), func(holder *tokenRecord) (*tokenRecord, error) {
		if holder != nil {
			return nil, fmt.Errorf("%w: revoke %s or choose another", ErrLabelTaken, holder.Label)
		}
		// An earlier holder that expired may have left approvals behind.
		return &tokenRecord{t, keyOf(secret)}, s.denyLiveApprovals(ctx, t.Caller().ID)
	})
	if err != nil {
		return "", Token{}, errors.Join(err, s.secrets.put(ctx, keyOf(secret), nil))
	}
	s.recordToken(ctx, t, "minted")
	return secret, t, nil
}

func (s *State) recordToken(ctx context.Context, t Token, outcome string) {
	s.recordCompleted(ctx, Entry{Caller: s.operator, Tool: "token", Outcome: outcome,
		Context: fmt.Sprintf("%s, role %s, ID %s", t.Caller().ID, t.Role, t.ID)})
}

// Tokens lists the live tokens, oldest first.
func (s *State) Tokens(ctx context.Context) ([]Token, error) {
	records, err := s.tokens.all(ctx)
	tokens := make([]Token, len(records))
	for i, r := range records {
		tokens[i] = r.Token
	}
	slices.SortFunc(tokens, func(a, b Token) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Label, b.Label))
	})
	return tokens, err
}

// RevokeToken ends a token and its sign-ins, and denies its unused approvals.
func (s *State) RevokeToken(ctx context.Context, idOrLabel string) (Token, error) {
	tokens, err := s.Tokens(ctx)
	if err != nil {
		return Token{}, err
	}
	name := strings.TrimPrefix(strings.TrimSpace(idOrLabel), "token:")
	i := slices.IndexFunc(tokens, func(t Token) bool { return strings.EqualFold(t.ID, name) })
	if i < 0 {
		i = slices.IndexFunc(tokens, func(t Token) bool { return strings.EqualFold(t.Label, name) })
	}
	if i < 0 {
		// The name is not quoted, in case it is a pasted secret.
		return Token{}, fmt.Errorf("%w: no live token has that ID or label", ErrNotFound)
	}
	t := tokens[i]
	var secret key
	err = s.tokens.update(ctx, t.key(), func(r *tokenRecord) (*tokenRecord, error) {
		if r == nil || r.ID != t.ID {
			return nil, errUnchanged
		}
		secret = r.Secret
		return nil, nil
	})
	if err != nil || secret == "" {
		return t, err
	}
	s.tokenCache.Clear()
	s.recordToken(ctx, t, "revoked")
	return t, errors.Join(s.denyLiveApprovals(ctx, t.Caller().ID), s.secrets.put(ctx, secret, nil))
}

// Authenticate returns the token that has this secret, or ErrBadToken.
func (s *State) Authenticate(ctx context.Context, secret string) (Token, error) {
	if !strings.HasPrefix(secret, TokenPrefix) {
		return Token{}, ErrBadToken
	}
	sum, now := sha256.Sum256([]byte(secret)), s.now()
	cached, _ := s.tokenCache.Load(sum)
	if v, ok := cached.(cachedToken); ok && now.Sub(v.at).Abs() < tokenCacheTTL && !passed(v.ExpiresAt, now) {
		return v.Token, nil
	}
	t, err := s.tokenBySecret(ctx, secret)
	if err != nil {
		s.tokenCache.Delete(sum)
		return Token{}, err
	}
	s.tokenCache.Store(sum, cachedToken{t, now})
	return t, nil
}

// tokenBySecret looks a secret up in the store, bypassing the cache.
func (s *State) tokenBySecret(ctx context.Context, secret string) (Token, error) {
	ref, err := s.secrets.load(ctx, keyOf(secret))
	if ref == nil {
		return Token{}, cmp.Or(err, ErrBadToken)
	}
	return s.tokenByRef(ctx, *ref)
}

// tokenByRef returns the live token that ref points to, and records its use.
func (s *State) tokenByRef(ctx context.Context, ref tokenRef) (Token, error) {
	r, err := s.tokens.load(ctx, Token{Label: ref.Label}.key())
	if r == nil || r.ID != ref.ID {
		return Token{}, cmp.Or(err, ErrBadToken)
	}
	if t, now := r.Token, s.now(); now.Sub(t.LastUsedAt) >= lastUseInterval {
		s.inBackground("note a token's last use", func(ctx context.Context) error { return s.updateLastUse(ctx, t, now) })
	}
	return r.Token, nil
}

func (s *State) updateLastUse(ctx context.Context, t Token, at time.Time) error {
	return s.tokens.update(ctx, t.key(), func(r *tokenRecord) (*tokenRecord, error) {
		if r == nil || r.ID != t.ID || at.Sub(r.LastUsedAt) < lastUseInterval {
			return nil, errUnchanged
		}
		r.LastUsedAt = at
		return r, nil
	})
}
