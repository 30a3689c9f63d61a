package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// completer suggests run ids and repository names. It suggests nothing if the
// caller may not list them, or if listing them fails.
type completer struct{ server *Server }

// errUnknownPrompt gets its JSON-RPC code in [cleanMessage].
var errUnknownPrompt = errors.New("there is no prompt of that name; see prompts/list")

// maxNamePages bounds the calls that one keystroke makes.
const maxNamePages = 5

func (c completer) CompletePromptArgument(ctx context.Context, prompt string, argument mcp.CompleteArgument, _ mcp.CompleteContext) (*mcp.Completion, error) {
	if !slices.Contains(c.server.promptNames, prompt) {
		return nil, errUnknownPrompt
	}
	if prompt != restoreDrill || argument.Name != "repo_name" {
		return nil, nil
	}
	names, more := c.repositories(ctx)
	return suggest(names, argument.Value, more), nil
}

func (c completer) CompleteResourceArgument(ctx context.Context, uri string, argument mcp.CompleteArgument, known mcp.CompleteContext) (*mcp.Completion, error) {
	switch uri + " " + argument.Name {
	case runTemplate + " id":
		from, work, done := beginWork(ctx, nil)
		defer done()
		ids, _ := toolClient{pipeline: c.server.pipeline, sender: from}.runIDs(work, 100)
		return suggest(ids, argument.Value, len(ids) == 100), nil
	case repoTemplate + " owner", repoTemplate + " name":
		names, more := c.repositories(ctx)
		var parts []string
		for _, fullName := range names {
			owner, name, _ := strings.Cut(fullName, "/")
			switch {
			case argument.Name == "owner":
				parts = append(parts, owner)
			case known.Arguments["owner"] == "" || strings.EqualFold(known.Arguments["owner"], owner):
				parts = append(parts, name)
			}
		}
		slices.Sort(parts)
		return suggest(slices.Compact(parts), argument.Value, more), nil
	}
	return nil, nil
}

func (c completer) repositories(ctx context.Context) (names []string, more bool) {
	from, work, done := beginWork(ctx, nil)
	defer done()
	client := toolClient{pipeline: c.server.pipeline, sender: from}
	cursor := ""
	for range maxNamePages {
		var page struct {
			Repositories []struct {
				FullName string `json:"full_name"`
			}
			NextCursor string `json:"next_cursor"`
		}
		resp := client.call(work, "list_tracked_repositories", args{"limit": "200", "cursor": cursor})
		_ = json.Unmarshal(resp.JSON, &page) // an error has no repositories
		for _, repo := range page.Repositories {
			names = append(names, repo.FullName)
		}
		cursor = page.NextCursor
		if cursor == "" {
			break
		}
	}
	return names, cursor != ""
}

// suggest keeps the values that begin with what was typed. For owner/name, the
// name alone may match too.
func suggest(values []string, typed string, more bool) *mcp.Completion {
	typed = strings.ToLower(strings.TrimSpace(typed))
	return &mcp.Completion{HasMore: more, Values: slices.DeleteFunc(values, func(value string) bool {
		return !strings.Contains("/"+strings.ToLower(value), "/"+typed)
	})}
}
