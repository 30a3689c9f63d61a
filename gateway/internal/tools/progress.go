package tools

import (
	"time"

	"github-backup-mcp/gateway/internal/tool"
)

// whileWorking reports progress each second until stop is called. The sidecar
// cannot say how far it is, so this counts time.
func whileWorking(c *tool.Call, message string) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	c.Progress(0, 0, message)
	go func() {
		defer close(stopped)
		tick := time.NewTicker(time.Second)
		defer tick.Stop()
		for seconds := 1; ; seconds++ {
			select {
			case <-tick.C:
				c.Progress(seconds, 0, message)
			case <-done:
				return
			}
		}
	}()
	return func() { close(done); <-stopped }
}
