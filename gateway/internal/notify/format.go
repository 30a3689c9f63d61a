package notify

import (
	"encoding/json"
	"net/http"
	"strings"
)

// A Format is the shape of request that a service takes.
type Format string

// The formats. The empty one means Slack.
const (
	Slack   Format = "slack"
	Discord Format = "discord"
	Teams   Format = "teams"
	Ntfy    Format = "ntfy"
	JSON    Format = "json"
)

// The most bytes that each service shows whole, in one message.
const (
	slackLimit   = 4000  // of text; it may split a longer one
	discordLimit = 2000  // of content
	teamsLimit   = 13000 // of the request; its limit is 28 KB, counted in UTF-16
	ntfyLimit    = 4000  // of the body; from 4,096 it is an attachment, or is refused
	jsonLimit    = 16000 // of text
)

// encode sets the headers of the request that delivers n, and returns its body.
func (f Format) encode(n *Notice, header http.Header) []byte {
	header.Set("Content-Type", "application/json")
	switch f {
	case Discord:
		return discordMessage(n)
	case Teams:
		return within(teamsLimit, n, func(text string) []byte { return teamsMessage(n, text) })
	case Ntfy:
		return ntfyMessage(n, header)
	case JSON:
		return jsonMessage(n)
	}
	return slackMessage(n)
}

// within renders as much of n as fits in limit bytes.
func within[T string | []byte](limit int, n *Notice, render func(text string) T) T {
	return render(n.fit(func(text string) bool { return len(render(text)) <= limit }))
}

// codeBlock keeps a chat from reading any of text as markup. Only a backtick could end the block.
func codeBlock(text string) string { return "```\n" + strings.ReplaceAll(text, "`", "'") + "\n```" }

func withLink(text string, n *Notice) string { return strings.TrimSpace(text + "\n" + n.URL) }

// slackMessage has no field but text, which is all that Slack's imitators agree on.
func slackMessage(n *Notice) []byte {
	// Slack reads these even in a code block, and each mention begins with <.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	return marshal(struct {
		Text string `json:"text"`
	}{within(slackLimit, n, func(text string) string { return escape.Replace(withLink(n.Title+"\n"+codeBlock(text), n)) })})
}

func discordMessage(n *Notice) []byte {
	const suppressEmbeds = 1 << 2 // no previews of links
	type mentions struct {
		Parse [0]string `json:"parse"`
	}
	return marshal(struct {
		Content         string   `json:"content"`
		AllowedMentions mentions `json:"allowed_mentions"`
		Flags           int      `json:"flags"`
	}{
		Content: within(discordLimit, n, func(text string) string { return withLink("**"+n.Title+"**\n"+codeBlock(text), n) }),
		Flags:   suppressEmbeds,
	})
}

// A cardElement is any part of an Adaptive Card, or the card itself.
type cardElement struct {
	Schema  string        `json:"$schema,omitempty"`
	Type    string        `json:"type"`
	Version string        `json:"version,omitempty"`
	Text    string        `json:"text,omitempty"`
	Weight  string        `json:"weight,omitempty"`
	Spacing string        `json:"spacing,omitempty"`
	Title   string        `json:"title,omitempty"`
	URL     string        `json:"url,omitempty"`
	Inlines []cardElement `json:"inlines,omitempty"`
	Body    []cardElement `json:"body,omitempty"`
	Actions []cardElement `json:"actions,omitempty"`
}

// teamsMessage puts each line in a RichTextBlock, which unlike a TextBlock has no Markdown.
func teamsMessage(n *Notice, text string) []byte {
	card := cardElement{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2"}
	add := func(line, weight, spacing string) {
		run := cardElement{Type: "TextRun", Text: line, Weight: weight}
		card.Body = append(card.Body, cardElement{Type: "RichTextBlock", Spacing: spacing, Inlines: []cardElement{run}})
	}
	add(n.Title, "bolder", "")
	text = strings.NewReplacer("{DATE(", "{ DATE(", "{TIME(", "{ TIME(").Replace(text) // a card's only functions
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		spacing := ""
		for line := range strings.FieldsFuncSeq(paragraph, func(r rune) bool { return r == '\n' }) {
			add(line, "", spacing)
			spacing = "none"
		}
	}
	if n.URL != "" {
		card.Actions = []cardElement{{Type: "Action.OpenUrl", Title: "Open", URL: n.URL}}
	}
	type attachment struct {
		ContentType string      `json:"contentType"`
		Content     cardElement `json:"content"`
	}
	return marshal(struct {
		Type        string       `json:"type"`
		Attachments []attachment `json:"attachments"`
	}{"message", []attachment{{"application/vnd.microsoft.card.adaptive", card}}})
}

// ntfyMessage is for a topic's own URL, where the body is plain text.
func ntfyMessage(n *Notice, header http.Header) []byte {
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Title", n.Title)
	if n.URL != "" {
		header.Set("Click", n.URL)
	}
	if n.Urgent {
		header.Set("Priority", "high")
	}
	return []byte(within(ntfyLimit, n, func(text string) string { return withLink(text+"\n", n) }))
}

func jsonMessage(n *Notice) []byte {
	message := struct {
		Notice
		Text string `json:"text"`
	}{*n, within(jsonLimit, n, func(text string) string { return withLink(n.Title+"\n\n"+text+"\n", n) })}
	message.Items = nil // they are in the text
	return marshal(message)
}

func marshal(message any) []byte {
	body, _ := json.Marshal(message) // strings, numbers and present times always encode
	return body
}
