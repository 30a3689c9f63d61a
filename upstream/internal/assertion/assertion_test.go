package assertion

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

var (
	key     = Key(strings.Repeat("k", minKeyBytes))
	request = Request{Audience: "sidecar", Method: "POST", URI: "/api/x?a=%2F", Body: []byte("abc")}
)

func sign(t testing.TB, r Request) string {
	t.Helper()
	token, err := key.Sign("token:ci", r)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func TestNewKey(t *testing.T) {
	// RFC 5869 without a salt, for one block.
	derived := mac(mac(make([]byte, sha256.Size), "internal"), "github-backup-mcp assertion v1\x01")
	for _, c := range []struct {
		signingKey, secret string
		want               Key
		fails              bool
	}{
		{string(key), "internal", key, false},
		{"", "internal", derived, false},
		{"", "", nil, false},
		{string(key[1:]), "internal", nil, true},
	} {
		got, err := NewKey(c.signingKey, c.secret)
		if !bytes.Equal(got, c.want) || (err != nil) != c.fails || err != nil && strings.Contains(err.Error(), c.signingKey) {
			t.Errorf("NewKey(%q, %q) = %x, %v; want %x", c.signingKey, c.secret, got, err, c.want)
		}
	}
}

func TestWireFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := sign(t, request)
		claims, err := key.Verify(token, request)
		if err != nil || sign(t, request) == token {
			t.Fatalf("got %v, want a valid token that is new each time", err)
		}
		encode := base64.RawURLEncoding.EncodeToString
		want := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(fmt.Appendf(nil,
			`{"sub":"token:ci","jti":%q,"method":"POST","uri":"/api/x?a=%%2F","body_sha256":"%x","aud":["sidecar"],"iat":946684800,"exp":946684860}`,
			claims.ID, sha256.Sum256(request.Body)))
		if want += "." + encode(mac(key, want)); token != want {
			t.Errorf("got %s\nwant %s", token, want)
		}
	})
}

func TestLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := sign(t, request)
		time.Sleep(Lifetime + Leeway - time.Second)
		if _, err := key.Verify(token, request); err != nil {
			t.Errorf("in its last second: %v", err)
		}
		time.Sleep(time.Second)
		if _, err := key.Verify(token, request); err == nil {
			t.Error("an expired token passed")
		}
	})
}

func TestOnlyHS256WithAKeyPasses(t *testing.T) {
	claims, err := key.Verify(sign(t, request), request)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		method   jwt.SigningMethod
		signer   any
		verifier Key
	}{
		"none":        {jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, key},
		"HS512":       {jwt.SigningMethodHS512, []byte(key), key},
		"another key": {jwt.SigningMethodHS256, []byte(key[1:]), key},
		"empty key":   {jwt.SigningMethodHS256, []byte{}, nil},
	} {
		token, err := jwt.NewWithClaims(c.method, claims).SignedString(c.signer)
		if err != nil {
			t.Fatal(name, err)
		}
		if _, err := c.verifier.Verify(token, request); err == nil {
			t.Errorf("%s: passed", name)
		}
	}
	if token, err := Key(nil).Sign("stdio", request); err == nil {
		t.Errorf("an empty key signed %s", token)
	}
}

// A token passes for the request that it was made for, and for no other.
func FuzzRequest(f *testing.F) {
	f.Add("sidecar", "POST", request.URI, "abc")
	f.Add("backend", "POST", request.URI, "abc")
	f.Add("", "POST", request.URI, "abc")
	f.Add("sidecar", "post", request.URI, "abc")
	f.Add("sidecar", "POST", "/api/x?a=/", "abc")
	f.Add("sidecar", "POST", "/api/x", "abc")
	f.Add("sidecar", "POST", request.URI, "")
	f.Fuzz(func(t *testing.T, audience, method, uri, body string) {
		same := audience == request.Audience && method == request.Method && uri == request.URI && body == string(request.Body)
		if _, err := key.Verify(sign(t, request), Request{audience, method, uri, []byte(body)}); (err == nil) != same {
			t.Errorf("got %v for a request that is the same: %t", err, same)
		}
	})
}

// No change to a token yields other claims, such as a fresh ID.
func FuzzToken(f *testing.F) {
	f.Add(uint8(0), uint8(0), "")
	f.Add(uint8(0), uint8(36), base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)))
	f.Add(uint8(36), uint8(1), "..")
	f.Add(uint8(120), uint8(1), "A")
	f.Add(uint8(255), uint8(255), ".")
	f.Fuzz(func(t *testing.T, at, drop uint8, insert string) {
		token := sign(t, request)
		want, err := key.Verify(token, request)
		if err != nil {
			t.Fatal(err)
		}
		from := int(at) * len(token) / 255
		changed := token[:from] + insert + token[min(len(token), from+int(drop)):]
		if got, err := key.Verify(changed, request); err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s passed with %+v, want %+v", changed, got, want)
		}
	})
}
