package oidc_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github-backup-mcp/gateway/internal/oidc"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
)

func edKey(t *testing.T, id string) jose.JSONWebKey {
	_, private, err := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: rig.Must(private, err)(t), KeyID: id}
}

func TestScopesGiveRoles(t *testing.T) {
	p := newProvider(t)
	v := p.verifier()
	for _, tc := range []struct {
		claims claims
		want   policy.Role
	}{
		{claims{"scope": "openid backup:read"}, policy.Reader},
		{claims{"scope": "backup:read backup:write"}, policy.Agent},
		{claims{"scope": "backup:read backup:approve"}, policy.Approver},
		{claims{"scope": "backup:approve backup:write"}, policy.Agent},
		{claims{"scope": "backup:approve", "scp": []string{"backup:write"}}, policy.Agent},
		{claims{"scope": nil, "scp": "profile backup:read"}, policy.Reader},
		{claims{"scope": nil, "scp": []string{"profile", "backup:approve"}}, policy.Approver},
		{claims{"scope": []string{"backup:read"}, "aud": []string{"other", audience}}, policy.Reader},
		{claims{"scope": "backup:reader Backup:Write backup:*"}, ""},
		{claims{"scope": nil}, ""},
	} {
		got, _, err := v.Verify(t.Context(), p.token(tc.claims))
		if got.Role != tc.want || (tc.want == "") != errors.Is(err, oidc.ErrNoScope) || err == nil && got.ID != "oidc:robin" {
			t.Errorf("%v: got %v, %v; want role %q", tc.claims, got, err, tc.want)
		}
	}
}

func TestBadTokensAreRefusedWithTheReason(t *testing.T) {
	p := newProvider(t)
	good, reader := strings.Split(p.token(nil), "."), strings.Split(p.token(claims{"scope": "backup:read"}), ".")
	publicKey := jose.JSONWebKey{Key: rig.Must(x509.MarshalPKIXPublicKey(p.Keypair.PublicKey))(t), KeyID: p.Keypair.Kid}
	for name, tc := range map[string]struct{ token, want string }{
		"expired":           {p.token(claims{"exp": time.Now().Add(-time.Minute).Unix()}), "expired"},
		"not yet valid":     {p.token(claims{"nbf": time.Now().Add(time.Hour).Unix()}), "not valid yet"},
		"no exp":            {p.token(claims{"exp": nil}), "lacks"},
		"no aud":            {p.token(claims{"aud": nil}), "lacks"},
		"no iss":            {p.token(claims{"iss": nil}), "lacks"},
		"other audience":    {p.token(claims{"aud": audience + "/other"}), "MCP_OIDC_AUDIENCE"},
		"other issuer":      {p.token(claims{"iss": p.Issuer() + "/"}), "MCP_OIDC_ISSUER"},
		"no subject":        {p.token(claims{"sub": nil}), "subject"},
		"long subject":      {p.token(claims{"sub": strings.Repeat("x", 256)}), "subject"},
		"hidden character":  {p.token(claims{"sub": "robin\u200b"}), "subject"},
		"scope a number":    {p.token(claims{"scope": 7}), "can read"},
		"critical header":   {sign(t, p.Issuer(), jose.RS256, p.key(), nil, new(jose.SignerOptions).WithHeader("x", 1).WithCritical("x")), "can read"},
		"changed claims":    {reader[0] + "." + good[1] + "." + reader[2], "not signed"},
		"unsigned":          {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".", "not signed"},
		"public key as MAC": {sign(t, p.Issuer(), jose.HS256, publicKey, nil), "not signed"},
		"not the key's alg": {sign(t, p.Issuer(), jose.PS256, p.key(), nil), "not signed"},
		"unknown key":       {sign(t, p.Issuer(), jose.EdDSA, edKey(t, "other"), nil), "not signed"},
	} {
		got, _, err := p.verifier().Verify(t.Context(), tc.token)
		if !oidc.IsJWT(tc.token) || got != (policy.Caller{}) || !errors.Is(err, oidc.ErrInvalid) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, %v; want %q", name, got, err, tc.want)
		}
	}
}

func TestEachKindOfKey(t *testing.T) {
	p := newProvider(t)
	ecKey := func(curve elliptic.Curve) jose.JSONWebKey {
		return jose.JSONWebKey{Key: rig.Must(ecdsa.GenerateKey(curve, nil))(t), KeyID: curve.Params().Name}
	}
	keys := map[jose.SignatureAlgorithm]jose.JSONWebKey{
		jose.RS512: p.key(), jose.PS256: p.key(), jose.EdDSA: edKey(t, "ed"),
		jose.ES256: ecKey(elliptic.P256()), jose.ES384: ecKey(elliptic.P384()), jose.ES512: ecKey(elliptic.P521()),
	}
	p.publish(slices.Collect(maps.Values(keys))...)
	v := p.verifier()
	for algorithm, key := range keys {
		for _, signer := range []any{key, key.Key} { // with a key id, and without
			if _, _, err := v.Verify(t.Context(), sign(t, p.Issuer(), algorithm, signer, nil)); err != nil {
				t.Errorf("%s, %T: %v", algorithm, signer, err)
			}
		}
	}
}
