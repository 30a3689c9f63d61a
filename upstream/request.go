package upstream

import (
	"encoding/json"
	"net/http"

	"github-backup-mcp/upstream/internal/transport"
)

// get returns a GET whose answer is cached in the ordinary way.
func get[T any](uri string) transport.Query[T] {
	return transport.Query[T]{Request: transport.Request{URI: uri}}
}

// getLive returns a GET whose answer is about this moment, and so is never served stale.
func getLive[T any](uri string) transport.Query[T] {
	return transport.Query[T]{Request: transport.Request{URI: uri}, Live: true}
}

// post returns a POST with a JSON body.
func post(uri string, body any) transport.Request {
	data, _ := json.Marshal(body) // the generated types hold only strings, numbers and lists
	return transport.Request{Method: http.MethodPost, URI: uri, Body: data}
}
