package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/errcode"
)

const (
	remoteTimeout   = 5 * time.Minute // longer than the longest call
	maxRemoteAnswer = 64 << 20        // the largest result, once as text and once structured
)

// A remote is a running gateway. It keeps no MCP session, so a call is one POST.
// mcp-go's client is not used, because it drops the gateway's reason for a 401 or a 404.
type remote struct {
	url, token string
	client     *http.Client
	secrets    *redact.Redactor
}

// openRemote prepares calls to the gateway at address, with MCP_AUTH_TOKEN. It makes no request.
func openRemote(env *setting.Env, address string) (*remote, error) {
	g, warnings, err := remoteGateway(address)
	if err != nil {
		return nil, err
	}
	token, roots := env.Secret("MCP_AUTH_TOKEN"), readRootCAs(env)
	if err := env.Err(); err != nil {
		return nil, err
	}
	if token = bareToken(token); token == "" {
		return nil, errors.New("--url needs a token of that gateway; set MCP_AUTH_TOKEN, or MCP_AUTH_TOKEN_FILE to a file that holds it")
	}
	env.AddSecrets(token)
	for _, warning := range warnings {
		fmt.Fprintf(os.Stderr, "Warning: %s.\n", warning)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	transport.DisableKeepAlives = true // net/http resends a request that fails on a reused connection
	client := &http.Client{
		Transport: transport, Timeout: remoteTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &remote{url: g.URL, token: token, client: client, secrets: redact.New(env.Secrets())}, nil
}

// bareToken allows for a token that was pasted with its scheme.
func bareToken(text string) string {
	if scheme, token, ok := strings.Cut(text, " "); ok && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return text
}

// A remoteError is a call that brought no answer from the tool.
type remoteError struct {
	Code    errcode.Code `json:"code"`
	Message string       `json:"message"`

	notRun bool // the tool has certainly not run
}

// callOnce is [gateway.Gateway.Call] over HTTP. It sends one request. A failure on
// the way has the shape of a tool's error, so that --json prints JSON for it too.
func (r *remote) callOnce(ctx context.Context, name string, arguments json.RawMessage) (doc json.RawMessage, failed bool) {
	doc, failed, e := r.post(ctx, name, arguments)
	if e == nil {
		return doc, failed
	}
	if !e.notRun && !isRead(name) {
		e.Code = errcode.OutcomeUnknown
		e.Message += ". The write may have been carried out: get_recent_activity shows whether, and a repeat with the same approval_token never sends it twice"
	}
	e.Message, _ = r.secrets.String(e.Message)
	doc, _ = json.Marshal(map[string]*remoteError{"error": e}) // strings always encode
	return doc, true
}

// rpcAnswer is a JSON-RPC response to tools/call.
type rpcAnswer struct {
	Result struct {
		Content []struct{ Text string }
		IsError bool
	}
	Error struct {
		Code    int
		Message string
	}
}

func (r *remote) post(ctx context.Context, name string, arguments json.RawMessage) (doc json.RawMessage, failed bool, _ *remoteError) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	resp, body, err := r.exchange(ctx, name, arguments) //nolint:bodyclose // exchange has closed it
	if err != nil {
		return nil, true, r.explainFailure(err, connected.Load())
	}
	var answer rpcAnswer
	if resp.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil {
		return nil, true, r.explainResponse(resp, body)
	}
	switch {
	case answer.Error.Code != 0 && strings.HasSuffix(answer.Error.Message, "tool not found"):
		message := fmt.Sprintf("there is no tool %q; the tools are %s", name, strings.Join(toolNames(), ", "))
		if slices.Contains(toolNames(), name) {
			message = fmt.Sprintf("the server at %s has no tool %s; if it is a gateway, it is older than this program", r.url, name)
		}
		return nil, true, &remoteError{errcode.NotFound, message, true}
	case len(answer.Result.Content) != 1 || !isToolAnswer(answer.Result.Content[0].Text, answer.Result.IsError):
		return nil, true, r.explainResponse(resp, body)
	}
	return json.RawMessage(answer.Result.Content[0].Text), answer.Result.IsError, nil
}

func (r *remote) exchange(ctx context.Context, name string, arguments json.RawMessage) (*http.Response, []byte, error) {
	quoted, _ := json.Marshal(name) // strings always encode
	message := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, quoted, cmp.Or(string(arguments), "{}"))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(message))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+r.token)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream") // the gateway streams only progress, which is not asked for
	req.Header.Set("User-Agent", program+"/"+version)
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxRemoteAnswer))
	return resp, body, err
}

// isToolAnswer reports whether text has what every result, or every error, of a gateway has.
func isToolAnswer(text string, isError bool) bool {
	var answer struct {
		Complete *bool
		Error    struct{ Code string }
	}
	err := json.Unmarshal([]byte(text), &answer)
	if isError {
		return err == nil && answer.Error.Code != ""
	}
	return err == nil && answer.Complete != nil
}

// explainFailure describes a request that got no whole response.
func (r *remote) explainFailure(err error, connected bool) *remoteError {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // without the method and URL
	}
	if connected {
		return &remoteError{errcode.Unavailable, fmt.Sprintf("no whole answer came from %s: %v", r.url, err), false}
	}
	advice := "check the URL, and that the gateway is running"
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		advice = "for a private CA, set UPSTREAM_CA_FILE"
	}
	return &remoteError{errcode.Unavailable, fmt.Sprintf("%s cannot be reached: %v; %s", r.url, err, advice), true}
}

// explainResponse describes a response that holds no tool's answer. Of the body it
// quotes only a gateway's own kinds of message, since a proxy's page may echo the request.
func (r *remote) explainResponse(resp *http.Response, body []byte) *remoteError {
	var refusal struct {
		Description string `json:"error_description"`
	}
	var answer rpcAnswer
	_, _ = json.Unmarshal(body, &refusal), json.Unmarshal(body, &answer) // it may be neither
	reason := cmp.Or(refusal.Description, answer.Error.Message)

	status := resp.StatusCode
	e := &remoteError{Code: errcode.Rejected, notRun: status >= 300 && status < 500 || refusal.Description != ""}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		e.Code = errcode.Forbidden
	case status == http.StatusTooManyRequests:
		e.Code = errcode.RateLimited
	case status >= 500:
		e.Code = errcode.Unavailable
	}
	switch to, err := resp.Location(); {
	case err == nil && status/100 == 3:
		reason = fmt.Sprintf("it redirects to %s://%s%s, and the token is never sent on. If that is the gateway, give it as --url", to.Scheme, to.Host, to.EscapedPath())
	case status == http.StatusUnauthorized && reason != "":
		reason = "MCP_AUTH_TOKEN was refused. " + reason
	case reason == "":
		reason = "this is not a gateway's answer. Check the URL, and any proxy in front of the gateway"
	}
	e.Message = fmt.Sprintf("%s answered %d %s: %s", r.url, status, http.StatusText(status), reason)
	return e
}
