package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/pipeline"
)

const (
	questionID    = "consent"
	consentSchema = `{"type":"object","required":["confirm"],"properties":{"confirm":{"type":"boolean","title":"Yes, do this"}}}`
)

// canAsk reports whether the client can show its user a form. mcp-go does not
// check, and a legacy client that is asked over HTTP hangs or fails.
func canAsk(ctx context.Context, from pipeline.Sender) bool {
	var declared *mcp.ElicitationCapability
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.Modern && info.ClientCapabilities != nil {
		declared = info.ClientCapabilities.Elicitation
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok && from.Caller == pipeline.Stdio {
		declared = session.GetClientCapabilities().Elicitation
	}
	// A client that names no mode supports forms.
	return declared != nil && (declared.Form != nil || declared.URL == nil)
}

// elicitation returns the result that asks the client's user to confirm.
func elicitation(q *pipeline.Question) *mcp.CallToolResult {
	return server.NewInputRequestBuilder(q.Token).
		Elicit(questionID, mcp.ElicitationParams{Message: q.Preview, RequestedSchema: json.RawMessage(consentSchema)}).
		ToolResult()
}

// answerIn returns the answer that a repeated request brings.
func answerIn(params mcp.MultiRoundTripParams) pipeline.Answer {
	if params.RequestState == "" {
		return pipeline.Answer{}
	}
	return pipeline.Answer{Token: params.RequestState, Choice: choiceIn(server.ElicitationResponse(params.InputResponses, questionID))}
}

func choiceIn(response *mcp.ElicitationResult) pipeline.Choice {
	if response == nil {
		return pipeline.Unanswered
	}
	// Some clients accept a form without showing it, so only confirm: true is a yes.
	content, _ := response.Content.(map[string]any)
	switch {
	case response.Action == mcp.ElicitationResponseActionAccept && content["confirm"] == true:
		return pipeline.Yes
	case response.Action == mcp.ElicitationResponseActionCancel:
		return pipeline.Dismissed
	default:
		return pipeline.No
	}
}
