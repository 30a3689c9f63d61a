package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
)

// Proxy is a reverse proxy that, like nginx, reads a request whole before it
// passes it on. Otherwise a quick answer closes the request's body while the
// transport still reads it, and the transport cuts the answer short.
func Proxy(rewrite func(*httputil.ProxyRequest)) http.Handler {
	proxy := &httputil.ReverseProxy{Rewrite: rewrite}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
