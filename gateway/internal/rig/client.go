package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// A Client posts raw JSON-RPC to a gateway, as a client of the revisions before 2026 does.
type Client struct {
	T          testing.TB
	URL, Token string          // the URL has its path
	Transport  *http.Transport // nil means the default
}

// Client returns a client of /mcp that holds token.
func (r *Rig) Client(token string) Client { return Client{T: r.t, URL: r.URL + "/mcp", Token: token} }

// An Answer is an HTTP response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request with the usual headers, and then pairs of a header and
// its value, where an empty value takes the header away.
func (c Client) Do(ctx context.Context, method, body string, headers ...string) (Answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	headers = append([]string{"Authorization", "Bearer " + c.Token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	req.Host = req.Header.Get("Host")
	resp, err := cmp.Or(c.Transport, http.DefaultTransport.(*http.Transport)).RoundTrip(req) // which follows no redirect
	if err != nil {
		return Answer{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return Answer{resp.StatusCode, resp.Header, data}, err
}

// Post is Do for a POST that must be answered.
func (c Client) Post(body string, headers ...string) Answer {
	c.T.Helper()
	answer, err := c.Do(c.T.Context(), http.MethodPost, body, headers...)
	if err != nil {
		c.T.Error(err)
	}
	return answer
}

// RPC returns the JSON-RPC response to one request.
func (c Client) RPC(method, params string, headers ...string) Doc {
	c.T.Helper()
	return Parse(c.T, c.Post(Message(1, method, params), headers...).Body)
}

// Call returns a tool's result or its error.
func (c Client) Call(name, arguments string) Doc {
	c.T.Helper()
	return c.RPC("tools/call", ToolCall(name, arguments)).Inner("result.content.0.text").AnswerOf(name)
}

// Message returns a JSON-RPC request.
func Message(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

// ToolCall returns the params of tools/call.
func ToolCall(name, arguments string) string {
	if arguments == "" {
		arguments = "{}"
	}
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments)
}

// With returns the JSON object arguments with one more member.
func With(arguments, name, value string) string {
	member, _ := json.Marshal(map[string]string{name: value}) // strings always encode
	if arguments == "" || arguments == "{}" {
		return string(member)
	}
	return strings.TrimSuffix(arguments, "}") + "," + string(member[1:])
}

// Inner returns the JSON that the string at path holds.
func (d Doc) Inner(path string) Doc {
	d.t.Helper()
	if d.Get(path) == "" {
		d.t.Errorf("want %s in %.1200s", path, d.Raw)
		return d
	}
	return Parse(d.t, []byte(d.Get(path)))
}
