package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// completer suggests run ids and repository names. If it may not or cannot
// read them, it suggests nothing.
type completer struct{ g *Gateway }

// maxNamePages bounds the calls that one keystroke makes.
const maxNamePages = 5

func (c completer) CompletePromptArgument(ctx context.Context, prompt string, argument mcp.CompleteArgument, _ mcp.CompleteContext) (*mcp.Completion, error) {
	if prompt != "restore-drill" || argument.Name != "repo_name" {
		return nil, nil
	}
	names, more := c.repositories(ctx)
	return suggest(names, argument.Value, more), nil
}

func (c completer) CompleteResourceArgument(ctx context.Context, uri string, argument mcp.CompleteArgument, known mcp.CompleteContext) (*mcp.Completion, error) {
	switch uri + " " + argument.Name {
	case runTemplate + " id":
		who, ctx, cancel := attend(ctx, nil)
		defer cancel()
		ids, _ := view{g: c.g, who: who}.runIDs(ctx, 100)
		return suggest(ids, argument.Value, len(ids) == 100), nil
	case repoTemplate + " owner", repoTemplate + " name":
		names, more := c.repositories(ctx)
		var parts []string
		for _, fullName := range names {
			switch owner, name, _ := strings.Cut(fullName, "/"); {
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
	who, ctx, cancel := attend(ctx, nil)
	defer cancel()
	cursor := ""
	for range maxNamePages {
		var page struct {
			Repositories []struct {
				FullName string `json:"full_name"`
			}
			NextCursor string `json:"next_cursor"`
		}
		r := view{g: c.g, who: who}.call(ctx, "list_tracked_repositories", args{"limit": "200", "cursor": cursor})
		_ = json.Unmarshal(r.doc, &page) // an error has no repositories
		for _, repo := range page.Repositories {
			names = append(names, repo.FullName)
		}
		if cursor = page.NextCursor; cursor == "" {
			break
		}
	}
	return names, cursor != ""
}

// suggest keeps the values that begin with what was typed, before or after the owner.
func suggest(values []string, typed string, more bool) *mcp.Completion {
	typed = strings.ToLower(strings.TrimSpace(typed))
	return &mcp.Completion{HasMore: more, Values: slices.DeleteFunc(values, func(value string) bool {
		return !strings.Contains("/"+strings.ToLower(value), "/"+typed)
	})}
}
