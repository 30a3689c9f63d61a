package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	remoteTimeout   = 8 * time.Second
	remoteCacheTime = 15 * time.Second
)

// A Remote is the repository that the worker pushes to. It is safe for concurrent use.
type Remote struct {
	path    string   // of a remote on this host, or else
	url     string   // without the credential
	env     []string // for git, with the credential
	timeout time.Duration

	mu   sync.Mutex
	last remoteAnswer
}

type remoteAnswer struct {
	localState string
	at         time.Time
	head       string
	err        error
}

// ParseRemote accepts a path, or a URL as git does. Its errors never quote the address.
func ParseRemote(address string) (*Remote, error) {
	m := &Remote{url: address, env: networkEnv(), timeout: remoteTimeout}
	if !strings.Contains(address, "://") {
		host, _, hasColon := strings.Cut(address, ":")
		if hasColon && !strings.Contains(host, "/") && !filepath.IsAbs(address) {
			return m, nil // user@host:path
		}
		return &Remote{path: address}, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("is not a valid git URL; write any special character of a password as %XX")
	}
	password, hasPassword := u.User.Password()
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	switch {
	case u.Scheme == "file":
		return &Remote{path: filepath.FromSlash(u.Path)}, nil
	case !isHTTP && u.Scheme != "ssh" && u.Scheme != "git":
		return nil, errors.New("must be a path, user@host:path, or a URL that starts with https, http, ssh, git or file")
	case !isHTTP && hasPassword:
		return nil, errors.New("may hold a password only in an https or http URL; for SSH, use a key")
	case isHTTP && u.User != nil:
		// Git would pass a credential in the URL to its helper as an argument,
		// which any user can see. The header must not follow a redirect.
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		m.env = append(m.env, "GIT_CONFIG_COUNT=2",
			"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+basic,
			"GIT_CONFIG_KEY_1=http.followRedirects", "GIT_CONFIG_VALUE_1=false")
		u.User = nil
		m.url = u.String()
	}
	return m, nil
}

// networkEnv returns what git needs of our environment to reach another host.
func networkEnv() []string {
	env := []string{
		"GIT_ALLOW_PROTOCOL=https:http:ssh:git",
		"GIT_SSH_COMMAND=" + cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh") + " -o BatchMode=yes",
	}
	for _, name := range []string{
		"SSH_AUTH_SOCK", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR", "SYSTEMROOT",
		"HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
	} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// head returns the commit of the remote's main, or "" if it has no such branch.
// An answer from another host is reused for a short time, unless the worker has
// committed or pushed since. Git runs in gitDir, which must be one of ours.
func (m *Remote) head(ctx context.Context, h *History, gitDir string) (string, error) {
	if m.path != "" {
		return localHead(m.path)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	localState := h.Head + " " + h.tracking
	if m.last.localState == localState && time.Since(m.last.at) < remoteCacheTime {
		return m.last.head, m.last.err
	}
	head, err := m.ask(ctx, git.Runner{Dir: gitDir, Env: m.env, Timeout: m.timeout})
	if ctx.Err() == nil {
		m.last = remoteAnswer{localState, time.Now(), head, err}
	}
	return head, err
}

// localHead runs no git, which would read that repository's config and refuse another user's.
func localHead(path string) (string, error) {
	dir, err := findGitDir(path)
	if errors.Is(err, errNotGit) {
		dir, err = findGitDir(path + ".git")
	}
	var head string
	if err == nil {
		head, err = dir.ref(mainRef)
	}
	if err != nil {
		return "", errUnreachable(nil, err.Error())
	}
	return head, nil
}

func (m *Remote) ask(ctx context.Context, g git.Runner) (string, error) {
	out, err := g.Output(ctx, "ls-remote", "--heads", "--", m.url, mainRef)
	if err != nil {
		return "", errUnreachable(err, m.reason(err))
	}
	for line := range strings.SplitSeq(out, "\n") {
		if id, name, _ := strings.Cut(line, "\t"); name == mainRef && IsID(id) {
			return id, nil
		}
	}
	return "", nil
}

// reason sums up a failure. Git's own text may hold paths of this host, so it goes only to the log.
func (m *Remote) reason(err error) string {
	text := strings.ToLower(err.Error())
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	switch {
	case refusal.From(err).Code == refusal.Timeout:
		return fmt.Sprintf("it did not answer within %s", m.timeout)
	case says("host key verification failed"):
		return "its SSH host key is not in known_hosts, or has changed"
	case says("permission denied", "authentication failed", "could not read username", "error: 401", "error: 403"):
		return "it wants a credential, or refused the one given"
	case says("repository not found", "' not found", "does not appear to be a git repository"):
		return "the repository does not exist, or the credential may not read it"
	case says("error: 30"):
		return "it redirects to another URL, to which the credential is not sent"
	case says("could not resolve", "failed to connect", "connection refused", "network is unreachable"):
		return "no connection could be made"
	}
	return "git failed, and the sidecar's log says why"
}

func errUnreachable(cause error, why string) error {
	return refusal.NotConfigured.Wrap(cause, "the remote in SIDECAR_STORE_REMOTE cannot be read: %s", why)
}
