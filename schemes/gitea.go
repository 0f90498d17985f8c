package schemes

import (
	"net/http"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

var _ = register(map[string]preset{
	"gitea":   giteaLike("Gitea", sender.SDK, "Gitea"),
	"forgejo": giteaLike("Forgejo", sender.Documentation, "Forgejo", "Gitea"),
})

// giteaLike is Gitea or a fork of it, whose headers are named for any of brands.
func giteaLike(title string, evidence sender.Evidence, brands ...string) preset {
	headers := func(name string) (all list) {
		for _, brand := range brands {
			all = append(all, "{header.X-"+brand+"-"+name+"}")
		}
		return all
	}
	from := headers("Signature")
	return preset{
		title: title, secret: "the webhook's secret", evidence: evidence,
		signs: "{body}; of a form or a GET, the payload field",
		note:  neverRetries,
		// These all cover the same JSON, wherever the hook was set to put it.
		signatures: []Signature{
			{From: from, chosen: func(s *scope) bool { return !s.isForm() && len(s.Body) > 0 }},
			{From: from, Signed: "{form.payload}", isPayload: true},
			{From: from, Signed: "{query.payload}", isPayload: true},
		},
		id:    headers("Delivery"),
		event: headers("Event"),
		habits: Habits{
			Methods: list{http.MethodPost, http.MethodGet}, ContentTypes: jsonOrForm, MaxBody: 25 << 20,
			NoBudget: true, SharesBodies: true, RetriesFor: neverRetried,
		},
		// A wiki edit, a release and a review hold no time of their own, and an issue's is in whole seconds.
		copies: copyRules{
			datedEvents: words(`push fork status issue_comment.created issue_comment.deleted issues.opened issues.deleted
				pull_request.opened pull_request.deleted repository.created repository.deleted workflow_job.completed
				workflow_run.completed`),
			datedWith:     []sender.Dating{mergedPullRequest},
			repeatsIf:     movesNoBranch,
			repeatsIfText: "a test delivery, or a push that only creates or deletes a branch or a tag",
			action:        "{json.action}",
			asJSON:        payloadField,
		},
		bareEvents: true,
	}
}

// movesNoBranch picks the pushes that do not lead from one commit to another. A push is dated
// only by the second of the push before it, and a script can create a ref twice in that time.
func movesNoBranch(r *Request) bool {
	isZero := func(commit string) bool { return commit != "" && strings.Trim(commit, "0") == "" }
	before, after := r.JSON("before"), r.JSON("after")
	return isZero(before) || isZero(after) || before != "" && before == after
}
