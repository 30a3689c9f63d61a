package oidc

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"fmt"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
)

const minRSABits = 2048 // RFC 7518, section 3.3

// newKeySet returns the signing keys among docs, of which there must be one.
// Other keys are ignored, as RFC 7517, section 5, asks.
func newKeySet(ctx context.Context, docs []json.RawMessage) (keyfunc.Keyfunc, error) {
	var keys []jwkset.JWK
	for _, doc := range docs {
		var fields jwkset.JWKMarshal
		if json.Unmarshal(doc, &fields) != nil {
			continue
		}
		// A key is trusted because the provider serves it, so its certificates do not matter.
		fields.X5C = nil
		key, err := jwkset.NewJWKFromMarshal(fields, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
		if err == nil && usable(key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("it has no signing key of type RSA (%d bits or more), EC or Ed25519", minRSABits)
	}
	storage := jwkset.NewMemoryStorage()
	if err := storage.KeyReplaceAll(ctx, keys); err != nil {
		return nil, err
	}
	return keyfunc.New(keyfunc.Options{Storage: storage})
}

// usable reports whether key is meant for signatures and is strong enough.
func usable(key jwkset.JWK) bool {
	if use := key.Marshal().USE; use != "" && use != jwkset.UseSig {
		return false
	}
	switch public := key.Key().(type) {
	case *rsa.PublicKey:
		return public.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey:
		_, err := public.Bytes() // fails for a point that is not on the curve
		return err == nil
	case ed25519.PublicKey:
		return true
	}
	return false
}

// candidates returns the keys that may have signed a token with this key id,
// which may be empty, and algorithm. It returns none if the id is unknown.
func candidates(ctx context.Context, set keyfunc.Keyfunc, id, algorithm string) []jwt.VerificationKey {
	if id != "" {
		if _, err := set.Storage().KeyRead(ctx, id); err != nil {
			return nil
		}
	}
	// Given an id, keyfunc would try only the first key that has it. Keys may
	// share an id (RFC 7517, section 4.5), so ask for all that fit the algorithm.
	found, _ := set.Keyfunc(&jwt.Token{Header: map[string]any{"alg": algorithm}})
	keys, _ := found.(jwt.VerificationKeySet)
	return keys.Keys
}
