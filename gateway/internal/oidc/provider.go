package oidc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
)

const (
	readTimeout = 5 * time.Second // for metadata and keys together
	maxDocument = 1 << 20
)

var errNotFound = errors.New("404 Not Found")

// provider reads what an identity provider publishes.
type provider struct {
	issuer string
	client *http.Client
}

func newProvider(issuer string, roots *x509.CertPool) *provider {
	return &provider{issuer, &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			TLSClientConfig:        &tls.Config{RootCAs: roots},
			DisableKeepAlives:      true, // reads are minutes apart
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// keys returns at least one signing key, or an error.
func (p *provider) keys(ctx context.Context) (keyfunc.Keyfunc, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	address, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	var set struct{ Keys []json.RawMessage }
	if err := p.get(ctx, address, &set); err != nil {
		return nil, err
	}
	keys, err := newKeySet(ctx, set.Keys)
	if err != nil {
		return nil, fmt.Errorf("reading %.200q: %w", address, err)
	}
	return keys, nil
}

// discover returns the address of the keys. A provider describes itself by
// OpenID Connect Discovery, or else by RFC 8414.
func (p *provider) discover(ctx context.Context) (string, error) {
	issuer, err := url.Parse(strings.TrimSuffix(p.issuer, "/"))
	if err != nil {
		return "", errors.New("MCP_OIDC_ISSUER is not a URL")
	}
	var metadata struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	err = p.get(ctx, issuer.String()+"/.well-known/openid-configuration", &metadata)
	if errors.Is(err, errNotFound) {
		issuer.Path = "/.well-known/oauth-authorization-server" + issuer.Path
		if second := p.get(ctx, issuer.String(), &metadata); !errors.Is(second, errNotFound) {
			err = second
		}
	}
	switch {
	case err != nil:
		return "", err
	case metadata.Issuer != p.issuer:
		return "", fmt.Errorf("the provider calls itself %.200q, and MCP_OIDC_ISSUER is %q; they must match exactly", metadata.Issuer, p.issuer)
	case metadata.Keys == "":
		return "", errors.New("the provider's metadata has no jwks_uri")
	}
	return metadata.Keys, nil
}

func (p *provider) get(ctx context.Context, address string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	// Without TLS, anyone on the network could swap the keys and forge tokens.
	if host := req.URL.Hostname(); req.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("%.200q must use https, unless it is on loopback", address)
	}
	req.Header.Set("Accept", "application/json")
	resp, err := p.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := decode(resp, into); err != nil {
		return fmt.Errorf("reading %.200q: %w", address, err)
	}
	return nil
}

func decode(resp *http.Response, into any) error {
	switch code := resp.StatusCode; {
	case code == http.StatusNotFound:
		return errNotFound
	case code != http.StatusOK:
		return fmt.Errorf("%d %s", code, http.StatusText(code))
	}
	doc, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	switch {
	case err != nil:
		return err
	case len(doc) > maxDocument:
		return fmt.Errorf("the answer is over %d MiB", maxDocument>>20)
	case json.Unmarshal(doc, into) != nil:
		return errors.New("the answer is not the JSON that a provider serves there")
	}
	return nil
}
