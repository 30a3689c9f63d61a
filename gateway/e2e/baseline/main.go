// Command baseline is what the benchmarks measure the gateway against.
//
//	baseline              a minimal mcp-go server on stdio
//	baseline mcp RESULT   the same over HTTP, whose one tool returns this JSON
//	baseline proxy URL    httputil.ReverseProxy
package main

import (
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func main() {
	if err := run(append(os.Args[1:], "", "")); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	s := server.NewMCPServer("baseline", "1")
	result := json.RawMessage(args[1])
	s.AddTool(mcp.NewTool("get_backup_run_details"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent(args[1])}, RawStructuredContent: result}, nil
	})

	var handler http.Handler
	switch args[0] {
	case "mcp":
		handler = server.NewStreamableHTTPServer(s, server.WithStateLess(true))
	case "proxy":
		target, err := url.Parse(args[1])
		if err != nil {
			return err
		}
		handler = &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: &http.Transport{MaxIdleConnsPerHost: 64},
		}
	default:
		return server.ServeStdio(s)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("listening", "url", "http://"+l.Addr().String())
	return http.Serve(l, handler)
}
