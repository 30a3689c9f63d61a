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
	// remoteTimeout is shorter than the gateway's wait for the store, so that a silent remote hides no other finding.
	remoteTimeout = 5 * time.Second
	// timeoutPause keeps a silent remote from delaying each of many verifications.
	timeoutPause = 15 * time.Second
)

var errMalformedURL = errors.New("is not a valid git URL; put a user and a password between https:// and @, with a colon between them, and write any special character of the password as %XX")

// A Remote is the repository that the worker pushes to. It is safe for concurrent use.
type Remote struct {
	path    string   // of a remote on this host, or else
	url     string   // without the credential
	env     []string // for git, with the credential
	secrets []string // each form of the credential
	timeout time.Duration

	mu   sync.Mutex
	last remoteAnswer
}

type remoteAnswer struct {
	head       string
	err        error
	validUntil time.Time // for the callers that arrived before then
}

// ParseRemote accepts a path, or a URL as git does. Its errors never quote the address.
func ParseRemote(address string) (*Remote, error) {
	// No shell expands ~ in a systemd unit.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(address, "~/") {
		address = filepath.Join(home, address[1:])
	}
	m := &Remote{url: address, env: networkEnv(), timeout: remoteTimeout}
	if !strings.Contains(address, "://") {
		host, path, hasColon := strings.Cut(address, ":")
		switch {
		case !hasColon || strings.Contains(host, "/") || filepath.IsAbs(address):
			return &Remote{path: address}, nil
		case strings.Contains(path, "@"): // user:password@host, without a scheme
			return nil, errMalformedURL
		}
		return m, nil // user@host:path
	}
	u, err := url.Parse(address)
	if err != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errMalformedURL
	}
	password, hasPassword := u.User.Password()
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	switch {
	case u.Scheme == "file":
		return &Remote{path: filepath.FromSlash(u.Path)}, nil
	case !isHTTP && u.Scheme != "ssh" && u.Scheme != "git":
		return nil, errors.New("must be a path, user@host:path, or a URL that starts with https, http, ssh, git or file")
	case u.Host == "" || strings.Contains(u.EscapedPath(), "@"): // a slash in the password ends the host early
		return nil, errMalformedURL
	case !isHTTP && hasPassword:
		return nil, errors.New("may hold a password only in an https or http URL; for SSH, use a key")
	case isHTTP && u.User != nil:
		// Git would pass a credential in the URL to its helper as an argument,
		// which any user can see. The header must not follow a redirect.
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		m.env = append(m.env, "GIT_CONFIG_COUNT=2",
			"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+basic,
			"GIT_CONFIG_KEY_1=http.followRedirects", "GIT_CONFIG_VALUE_1=false")
		// A token may stand in either place.
		m.secrets = slices.DeleteFunc([]string{basic, password, u.User.Username()}, func(s string) bool { return s == "" })
		u.User = nil
		m.url = u.String()
	}
	return m, nil
}

// Address returns the remote's path, or its URL without the credential.
func (m *Remote) Address() (address string, isPath bool) { return cmp.Or(m.path, m.url), m.path != "" }

// Env returns what git needs in its environment to reach the remote. It may hold the credential.
func (m *Remote) Env() []string { return m.env }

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

// remoteHead returns the commit of the remote's main, or "" if it has no such branch.
func (r *Repository) remoteHead(ctx context.Context, m *Remote, h *History) (string, error) {
	if m.path != "" {
		return r.localHead(ctx, m.path, h)
	}
	return m.head(ctx, r.emptyRepo(h.Head))
}

// localHead runs no git in the remote, which would read its config and refuse another user's.
func (r *Repository) localHead(ctx context.Context, path string, h *History) (string, error) {
	dir, err := findGitDir(path)
	if errors.Is(err, errNotGit) {
		dir, err = findGitDir(path + ".git")
	}
	if err != nil {
		return "", errUnreachable(nil, err.Error())
	}
	if isBare := h.dir.own == r.path; !isBare && sameFile(dir.common, h.dir.common) {
		return "", errUnreachable(nil, "it is the store itself; name the repository that the worker pushes to")
	}
	head, err := dir.ref(mainRef)
	if err != nil {
		return "", errUnreachable(nil, err.Error())
	}
	if head == "" {
		return "", nil
	}
	if err := r.runner(dir, head).Run(ctx, nil, nil, "cat-file", "-e", head); err != nil {
		return "", errUnreachable(err, "the commit that its main names is missing or unreadable")
	}
	return head, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// head asks a remote on another host. Callers that wait at the same time share
// one request, but never one that began before they arrived, since the remote
// may have changed by then. Git runs in gitDir, which must be one of ours.
func (m *Remote) head(ctx context.Context, gitDir string) (string, error) {
	arrived := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !arrived.Before(m.last.validUntil) {
		m.last = m.ask(ctx, git.Runner{Dir: gitDir, Env: m.env, Timeout: m.timeout})
	}
	return m.last.head, m.last.err
}

func (m *Remote) ask(ctx context.Context, g git.Runner) remoteAnswer {
	answer := remoteAnswer{validUntil: time.Now()}
	out, err := g.Output(ctx, "ls-remote", "--heads", "--", m.url, mainRef)
	if err != nil {
		answer.err = errUnreachable(m.WithoutSecrets(err), m.Reason(err))
		if refusal.From(err).Code == refusal.Timeout {
			answer.validUntil = time.Now().Add(timeoutPause)
		}
		return answer
	}
	for line := range strings.SplitSeq(out, "\n") {
		if id, name, _ := strings.Cut(line, "\t"); name == mainRef && IsID(id) {
			answer.head = id
		}
	}
	return answer
}

// WithoutSecrets is needed because git repeats a server's error text, which may quote the credential.
func (m *Remote) WithoutSecrets(err error) error {
	text := err.Error()
	for _, secret := range m.secrets {
		text = strings.ReplaceAll(text, secret, "[REDACTED]")
	}
	return errors.New(text)
}

// Reason sums up a failure. Git's own text may hold paths of this host, so it goes only to the log.
func (m *Remote) Reason(err error) string {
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
