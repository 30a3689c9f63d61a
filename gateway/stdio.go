package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/redact"
)

// ServeStdio serves one client until its input ends, and answers every request
// that came before then. When ctx ends, reads are cancelled and writes finished.
func (g *Gateway) ServeStdio(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	in := &lines{g: g, from: bufio.NewReader(stdin), out: &output{secrets: g.cfg.Secrets, w: stdout}}
	stop := ctx
	ctx = context.WithValue(ctx, peerKey{}, &peer{
		identity: identity{Caller: Stdio},
		// The library cancels all calls at the end of input, and so would drop
		// a request that was piped in. Other cancellations still count.
		attend: func(message context.Context) (context.Context, context.CancelFunc) {
			work, cancel := detach(message, stop)
			passOn := func() {
				if !in.ended.Load() {
					cancel()
				}
			}
			if context.AfterFunc(message, passOn); message.Err() != nil {
				passOn() // now, or a write could get in first
			}
			return work, cancel
		},
	})
	in.answer = func(message []byte) []byte {
		response := g.mcp.HandleMessage(ctx, message)
		if response == nil {
			return nil
		}
		doc, _ := json.Marshal(response) // every result is made of JSON and strings
		return doc
	}

	s := server.NewStdioServer(g.mcp)
	s.SetErrorLogger(slog.NewLogLogger(g.cfg.Log.Handler(), slog.LevelWarn))
	// An open question holds a worker, and the library has only five.
	server.WithWorkerPoolSize(32)(s)
	server.WithQueueSize(10000)(s)
	err := s.Listen(ctx, in, in.out)
	in.batches.Wait()
	g.drain(stop)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// lines is standard input as the library reads it: one vetted message at a
// time. What the library cannot take is answered here.
type lines struct {
	g       *Gateway
	from    *bufio.Reader
	out     io.Writer
	answer  func(message []byte) []byte
	batches sync.WaitGroup

	unread []byte
	ended  atomic.Bool
}

func (l *lines) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		line, err := l.readLine()
		line = bytes.TrimPrefix(line, []byte("\ufeff")) // Windows pipes begin with one
		switch why := vet(line); {
		case why != "":
			_, _ = l.out.Write(invalidRequest(why)) // a closed stdout ends the input too
		case isBatch(line):
			l.batches.Go(func() {
				doc, _ := l.g.answerBatch(line, l.answer)
				_, _ = l.out.Write(doc)
			})
		case len(bytes.TrimSpace(line)) > 0:
			line = append(line, '\n')
			l.unread = line
		case err != nil:
			l.ended.Store(true)
			return 0, err
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

// readLine returns a line without its end, and of a long one only enough to refuse it.
func (l *lines) readLine() (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		if part, more, err = l.from.ReadLine(); len(line) <= maxMessageBytes {
			line = append(line, part...)
		}
	}
	return line, err
}

// output is standard output, which takes one whole message at a time.
type output struct {
	secrets *redact.Redactor

	mu sync.Mutex
	w  io.Writer
}

func (o *output) Write(message []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.w.Write(redactError(o.secrets, message))
	return len(message), err
}
