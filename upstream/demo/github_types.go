package demo

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The bodies of GitHub's answers. Each Unused has the members that GitHub's
// description requires, and that mean nothing in the stand-in.

type gitHubAccount struct {
	Login  string         `json:"login"`
	Type   string         `json:"type"`
	Unused jsontext.Value `json:",embed"`
}

type gitHubRepo struct {
	ID            int            `json:"id"`
	Name          string         `json:"name"`
	FullName      string         `json:"full_name"`
	Owner         gitHubAccount  `json:"owner"`
	Private       bool           `json:"private"`
	Disabled      bool           `json:"disabled"`
	DefaultBranch string         `json:"default_branch"`
	CreatedAt     time.Time      `json:"created_at"`
	PushedAt      time.Time      `json:"pushed_at"`
	Unused        jsontext.Value `json:",embed"`
}

type gitHubObject struct {
	SHA string `json:"sha"`
	URL string `json:"url"`
}

type gitHubSignature struct {
	Name string    `json:"name"`
	Date time.Time `json:"date"`
}

type gitHubCommit struct {
	SHA    string `json:"sha"`
	Commit struct {
		Author       gitHubSignature `json:"author"`
		Committer    gitHubSignature `json:"committer"`
		Message      string          `json:"message"`
		Tree         gitHubObject    `json:"tree"`
		URL          string          `json:"url"`
		CommentCount int             `json:"comment_count"`
	} `json:"commit"`
	Parents []gitHubObject `json:"parents"`
	Unused  jsontext.Value `json:",embed"`
}

func gitHubCommitOf(c *Commit) gitHubCommit {
	out := gitHubCommit{SHA: c.ID, Unused: unusedOfCommit()}
	signature := gitHubSignature{committerName, gitHubTime(c.Time)}
	out.Commit.Author, out.Commit.Committer, out.Commit.Message = signature, signature, c.Subject
	out.Commit.Tree, out.Commit.URL = gitHubObject{c.TreeID, unusedURL}, unusedURL
	if c.Parent != nil {
		out.Parents = []gitHubObject{{c.Parent.ID, unusedURL}}
	}
	return out
}

type gitHubActivity struct {
	ID        int            `json:"id"`
	NodeID    string         `json:"node_id"`
	Ref       string         `json:"ref"`
	Before    string         `json:"before"`
	After     string         `json:"after"`
	Timestamp time.Time      `json:"timestamp"`
	Type      string         `json:"activity_type"`
	Actor     *gitHubAccount `json:"actor"`
}

// gitHubRef is a branch or a tag.
type gitHubRef struct {
	Name   string         `json:"name"`
	Commit gitHubObject   `json:"commit"`
	Unused jsontext.Value `json:",embed"`
}

type gitHubTree struct {
	SHA       string            `json:"sha"`
	Entries   []gitHubTreeEntry `json:"tree"`
	Truncated bool              `json:"truncated"`
}

type gitHubTreeEntry struct {
	Path string `json:"path"`
	Mode string `json:"mode"`
	Type string `json:"type"`
	SHA  string `json:"sha"`
	Size *int   `json:"size,omitzero"`
}

type gitHubRate struct {
	Limit     int   `json:"limit"`
	Remaining int   `json:"remaining"`
	Used      int   `json:"used"`
	Reset     int64 `json:"reset"`
}

type gitHubRates struct {
	Rate      gitHubRate            `json:"rate"`
	Resources map[string]gitHubRate `json:"resources"`
}

func gitHubTime(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

const unusedURL = "https://github.example/"

var (
	unusedOfAccount = unused(
		`"`+unusedURL+`"`, "url avatar_url events_url followers_url following_url gists_url html_url organizations_url received_events_url repos_url starred_url subscriptions_url",
		`"2020-01-01T00:00:00Z"`, "created_at updated_at",
		`""`, "node_id", `"public"`, "user_view_type", "false", "site_admin", "0", "id followers following public_gists public_repos",
		"null", "gravatar_id bio blog company email hireable location name")
	unusedOfRepo = unused(
		`"`+unusedURL+`"`, `url archive_url assignees_url blobs_url branches_url clone_url collaborators_url comments_url commits_url
			compare_url contents_url contributors_url deployments_url downloads_url events_url forks_url git_commits_url git_refs_url
			git_tags_url git_url hooks_url html_url issue_comment_url issue_events_url issues_url keys_url labels_url languages_url
			merges_url milestones_url notifications_url pulls_url releases_url ssh_url stargazers_url statuses_url subscribers_url
			subscription_url svn_url tags_url teams_url trees_url`,
		`"2020-01-01T00:00:00Z"`, "updated_at", `""`, "node_id",
		"false", "archived fork has_discussions has_downloads has_issues has_pages has_projects has_wiki",
		"0", "forks forks_count network_count open_issues open_issues_count size stargazers_count subscribers_count watchers watchers_count",
		"null", "description homepage language license mirror_url")
	unusedOfCommit = unused(`"`+unusedURL+`"`, "url comments_url html_url", `""`, "node_id", "null", "author committer")
	unusedOfRef    = unused(`"`+unusedURL+`"`, "tarball_url zipball_url", `""`, "node_id", "false", "protected")
)

// unused makes an object from pairs of a JSON value and the names that have it.
func unused(pairs ...string) func() jsontext.Value {
	return sync.OnceValue(func() jsontext.Value {
		var members []string
		for i := 0; i < len(pairs); i += 2 {
			for name := range strings.FieldsSeq(pairs[i+1]) {
				members = append(members, fmt.Sprintf("%q:%s", name, pairs[i]))
			}
		}
		return jsontext.Value("{" + strings.Join(members, ",") + "}")
	})
}
