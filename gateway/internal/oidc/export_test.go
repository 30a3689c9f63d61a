package oidc

import "net/http"

// UseTransport lets a test with a fake clock do without sockets.
func (v *Verifier) UseTransport(t http.RoundTripper) { v.keys.provider.client.Transport = t }
