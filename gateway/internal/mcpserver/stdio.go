package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/pipeline"
)

// ServeStdio serves one client until its input ends, and answers every request
// that came before then. When ctx ends, reads are cancelled and writes finished.
func (s *Server) ServeStdio(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	conn := &stdioConn{server: s, in: bufio.NewReader(stdin), out: stdout}
	conn.ctx = withPeer(ctx, &peer{
		sender:      pipeline.Sender{Caller: pipeline.Stdio},
		onRequest:   func(message context.Context, _ any) { conn.modern.Store(server.IsModernRequest(message)) },
		workContext: conn.workContext,
	})

	transport := server.NewStdioServer(s.mcp)
	transport.SetErrorLogger(slog.NewLogLogger(s.log.Handler(), slog.LevelWarn))
	// An open question occupies a worker, and by default there are only five.
	server.WithWorkerPoolSize(32)(transport)
	server.WithQueueSize(10000)(transport)
	err := transport.Listen(conn.ctx, conn, conn)
	conn.batches.Wait()
	s.pipeline.Wait(ctx)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// A stdioConn stands between mcp-go and the standard streams. It answers the
// messages that mcp-go must not or cannot take, and cleans what mcp-go writes.
type stdioConn struct {
	server  *Server
	ctx     context.Context
	modern  atomic.Bool // whether the client's latest request was
	batches sync.WaitGroup

	in         *bufio.Reader
	unread     []byte // the part of a message that mcp-go has yet to read
	inputEnded atomic.Bool

	writeMu sync.Mutex
	out     io.Writer
}

// workContext returns a context that ends with message, except at the end of
// input. There mcp-go cancels every request, which would drop one that was piped in.
func (c *stdioConn) workContext(message context.Context) (context.Context, context.CancelFunc) {
	work, cancel := context.WithCancel(c.ctx)
	forward := func() {
		if !c.inputEnded.Load() {
			cancel()
		}
	}
	context.AfterFunc(message, forward)
	if message.Err() != nil {
		forward() // AfterFunc runs in a goroutine, and a write could start before it
	}
	return work, cancel
}

// Read gives mcp-go the single messages that are within the limits.
func (c *stdioConn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		line, readErr := c.readLine()
		line = bytes.TrimPrefix(line, []byte("\ufeff")) // Windows pipes begin with a byte order mark
		limitErr := checkLimits(line)
		switch {
		case limitErr != nil:
			_, _ = c.Write(invalidRequest(limitErr.Error())) // if stdout is closed, the input ends too
		case isBatch(line):
			c.batches.Go(func() { c.serveBatch(line) })
		case len(bytes.TrimSpace(line)) > 0:
			c.unread = line
			c.unread = append(c.unread, '\n')
		case readErr != nil:
			c.inputEnded.Store(true)
			return 0, readErr
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// readLine returns a line without its line ending. Of a line that is too long
// it keeps only enough for checkLimits to refuse it.
func (c *stdioConn) readLine() (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		part, more, err = c.in.ReadLine()
		if len(line) <= maxMessageBytes {
			line = append(line, part...)
		}
	}
	return line, err
}

func (c *stdioConn) serveBatch(batch []byte) {
	answers, err := answerBatch(batch, c.clean, func(message []byte) []byte {
		answer := c.handleInBatch(message)
		if answer == nil {
			return nil
		}
		doc, _ := json.Marshal(answer) // every answer is made of JSON and strings
		return c.clean(doc)
	})
	if err != nil {
		answers = c.clean(invalidRequest(err.Error()))
	}
	_ = c.send(answers) // if stdout is closed, the input ends too
}

// handleInBatch recovers from a panic, which mcp-go does only for the messages that it reads itself.
func (c *stdioConn) handleInBatch(message []byte) (answer mcp.JSONRPCMessage) {
	defer func() {
		if p := recover(); p != nil {
			c.server.log.Error("panic in a batch", "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			var request struct{ ID mcp.RequestId }
			if json.Unmarshal(message, &request) == nil && !request.ID.IsNil() {
				answer = mcp.NewJSONRPCError(request.ID, mcp.INTERNAL_ERROR, "the gateway failed; its log has the cause, so tell the operator", nil)
			}
		}
	}()
	return c.server.mcp.HandleMessage(c.ctx, message)
}

// Write cleans and sends one message.
func (c *stdioConn) Write(message []byte) (int, error) {
	return len(message), c.send(c.clean(message))
}

func (c *stdioConn) clean(message []byte) []byte {
	return cleanMessage(c.server.secrets, message, c.modern.Load())
}

func (c *stdioConn) send(message []byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	_, err := c.out.Write(message)
	return err
}
