package oidc

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
)

const minRSABits = 2048 // RFC 7518, section 3.3

// key is a public key for signatures.
type key struct {
	id, algorithm string // either may be empty
	public        crypto.PublicKey
}

// parseKey reads a JSON Web Key: RFC 7518, section 6, and RFC 8037.
func parseKey(doc []byte) (_ key, usable bool) {
	var jwk struct {
		Kty, Kid, Alg, Use, Crv string
		N, E, X, Y              octets
	}
	if json.Unmarshal(doc, &jwk) != nil || jwk.Use != "" && jwk.Use != "sig" {
		return key{}, false
	}
	curves := map[string]elliptic.Curve{"P-256": elliptic.P256(), "P-384": elliptic.P384(), "P-521": elliptic.P521()}
	switch {
	case jwk.Kty == "RSA":
		n, e := new(big.Int).SetBytes(jwk.N), new(big.Int).SetBytes(jwk.E)
		return key{jwk.Kid, jwk.Alg, &rsa.PublicKey{N: n, E: int(e.Int64())}}, n.BitLen() >= minRSABits && e.BitLen() < 32
	case jwk.Kty == "EC" && curves[jwk.Crv] != nil:
		public, err := ecdsa.ParseUncompressedPublicKey(curves[jwk.Crv], slices.Concat(octets{4}, jwk.X, jwk.Y))
		return key{jwk.Kid, jwk.Alg, public}, err == nil
	case jwk.Kty == "OKP" && jwk.Crv == "Ed25519":
		return key{jwk.Kid, jwk.Alg, ed25519.PublicKey(jwk.X)}, len(jwk.X) == ed25519.PublicKeySize
	}
	return key{}, false
}

// octets is base64url, which some providers pad.
type octets []byte

func (o *octets) UnmarshalText(text []byte) (err error) {
	*o, err = base64.RawURLEncoding.DecodeString(strings.TrimRight(string(text), "="))
	return err
}
