package transport

import (
	"context"

	"github-backup-mcp/upstream/internal/strictjson"
)

// withDecoding decodes a successful answer. A body that does not fit is a
// failure of the service like any other.
func withDecoding(cfg *Config, next handler) handler {
	return func(ctx context.Context, r Request) (*Response, *Error) {
		resp, e := next(ctx, r)
		if e != nil || r.into == nil || resp.Status/100 != 2 {
			return resp, e
		}
		if err := strictjson.Unmarshal(resp.Body, r.into); err != nil {
			e = cfg.malformedError(err)
			e.Sent = r.write
		}
		return resp, e
	}
}
