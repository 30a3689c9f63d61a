package gateway

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/policy/state"
)

const (
	questionID    = "consent"
	consentSchema = `{"type":"object","required":["confirm"],"properties":{"confirm":{"type":"boolean","title":"Yes, do this"}}}`
)

// canAsk reports whether a form can be put to the client's user. The library
// asks anyone, and a legacy client over HTTP then hangs or fails.
func canAsk(ctx context.Context, who identity) bool {
	var declared *mcp.ElicitationCapability
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.Modern {
		declared = info.ClientCapabilities.Elicitation
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok && who.Caller == Stdio {
		declared = session.GetClientCapabilities().Elicitation
	}
	// Declaring no mode means the form mode.
	return declared != nil && (declared.Form != nil || declared.URL == nil)
}

// question asks the client's user to confirm. Its requestState is the
// approval's token: unguessable, bound to caller and arguments, and single-use.
func question(a *state.Approval) *mcp.CallToolResult {
	return server.NewInputRequestBuilder(a.Token).
		Elicit(questionID, mcp.ElicitationParams{Message: a.Preview, RequestedSchema: json.RawMessage(consentSchema)}).
		ToolResult()
}

// answerIn returns the answer to our question, or nil if we asked none. An
// accept without the field is a client answering by itself, and is no yes.
func answerIn(params mcp.MultiRoundTripParams) *answer {
	if params.RequestState == "" {
		return nil
	}
	a := &answer{token: params.RequestState}
	if response := server.ElicitationResponse(params.InputResponses, questionID); response != nil {
		content, _ := response.Content.(map[string]any)
		a.answered, a.agreed = true, response.Action == mcp.ElicitationResponseActionAccept && content["confirm"] == true
	}
	return a
}
