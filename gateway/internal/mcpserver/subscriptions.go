package mcpserver

import (
	"context"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy"
)

// A subscription is a way to tell one client that its tools have changed.
// mcp-go's own broadcast would also reach clients whose tools are the same, and
// modern stdio clients that have not subscribed.
type subscription struct {
	session server.ClientSession
	id      any // of the subscriptions/listen request; nil for a legacy session
}

type subscriber struct {
	caller policy.Caller
	tools  []*tool.Tool // when it subscribed or was last told
}

func (s *Server) addSubscriptions(hooks *server.Hooks) {
	// A legacy client is subscribed for as long as its session lasts.
	hooks.AddAfterInitialize(func(ctx context.Context, _ any, _ *mcp.InitializeRequest, result *mcp.InitializeResult) {
		if peerOf(ctx).response == nil {
			s.subscribe(ctx, nil)
			return
		}
		// Over Streamable HTTP it has no session, so promise it nothing.
		result.Capabilities.Tools = new(*result.Capabilities.Tools)
		result.Capabilities.Tools.ListChanged = false
	})
	hooks.AddOnUnregisterSession(func(_ context.Context, session server.ClientSession) {
		s.unsubscribe(subscription{session: session})
	})

	// A modern client is subscribed for as long as its request lasts.
	hooks.AddBeforeSubscriptionsListen(func(ctx context.Context, id any, req *mcp.SubscriptionsListenRequest) {
		if req.Params.Notifications.ToolsListChanged {
			key := s.subscribe(ctx, id)
			context.AfterFunc(ctx, func() { s.unsubscribe(key) })
		}
	})
}

func (s *Server) subscribe(ctx context.Context, id any) subscription {
	key := subscription{server.ClientSessionFromContext(ctx), id}
	if key.session == nil { // a message in a batch on stdio
		return key
	}
	caller := peerOf(ctx).sender.Caller
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[key] = &subscriber{caller, s.pipeline.ToolsFor(caller)}
	return key
}

func (s *Server) unsubscribe(key subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.subscribers, key)
}

// AnnounceToolChanges sends notifications/tools/list_changed to each subscribed
// client whose list of tools has changed. It does not block.
func (s *Server) AnnounceToolChanges() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, sub := range s.subscribers {
		tools := s.pipeline.ToolsFor(sub.caller)
		if slices.Equal(tools, sub.tools) {
			continue
		}
		notification := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION}
		notification.Method = mcp.MethodNotificationToolsListChanged
		if key.id != nil {
			notification.Params.Meta = map[string]any{mcp.MetaKeySubscriptionID: key.id}
		}
		select {
		case key.session.NotificationChannel() <- notification:
			sub.tools = tools
		default: // the client is not reading; the next announcement tries again
		}
	}
}
