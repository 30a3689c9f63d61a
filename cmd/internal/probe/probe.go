// Package probe is the health check of both programs' containers.
package probe

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Health asks the server that listens on address whether it is up.
func Health(ctx context.Context, address string) error {
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/health", nil)
	if err != nil {
		return err
	}
	// A bare Transport ignores HTTP_PROXY.
	resp, err := (&http.Client{Transport: new(http.Transport), Timeout: 3 * time.Second}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", req.URL, resp.Status)
	}
	return nil
}
