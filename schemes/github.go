package schemes

import (
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/payload"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

var _ = register(map[string]preset{
	"github": {
		title: "GitHub", secret: "the webhook's secret", evidence: sender.SDK,
		note:       neverRetries + " Its `ping` is an ordinary delivery.",
		signatures: []Signature{{From: list{"{header.X-Hub-Signature-256}"}, Prefix: "sha256=", amend: tellDispatchesApart}},
		id:         list{"{header.X-GitHub-Delivery}"},
		event:      list{"{header.X-GitHub-Event}"},
		habits:     Habits{ContentTypes: jsonOrForm, MaxBody: 25 << 20, NoBudget: true, ReusesIDs: true, RetriesFor: neverRetried},
		// These happen once to something with an id of its own, move a branch, or leave their time in what
		// they change. Others, such as a label that a bot adds, removes and adds in one second, can repeat every byte.
		copies: copyRules{
			datedEvents: words(`push fork gollum page_build status check_run.created code_scanning_alert.created
				commit_comment.created dependabot_alert.created deploy_key.created deployment.created
				deployment_protection_rule.requested deployment_status.created discussion.created
				discussion_comment.created installation.created installation.deleted issue_comment.created
				issue_comment.deleted issues.opened issues.deleted label.created merge_group.checks_requested
				milestone.created pull_request.opened pull_request.synchronize pull_request_review.submitted
				pull_request_review_comment.created release.created release.published release.deleted
				repository.created repository.deleted secret_scanning_alert.created sponsorship.created
				workflow_job.completed workflow_run.completed`),
			datedWith: []sender.Dating{
				mergedPullRequest,
				{Events: words("issues.closed issues.reopened issues.edited"), Fields: list{"{json.issue.updated_at}"}},
				{
					Events: words("pull_request.closed pull_request.reopened pull_request.edited pull_request.ready_for_review"),
					Fields: list{"{json.pull_request.updated_at}"},
				},
				{
					Events: words("issue_comment.edited discussion_comment.edited pull_request_review_comment.edited"),
					Fields: list{"{json.comment.updated_at}"},
				},
				{Events: list{"check_run.completed"}, Fields: list{"{json.check_run.completed_at}"}},
				{Events: list{"check_suite.completed"}, Fields: list{"{json.check_suite.updated_at}"}},
				{Events: list{"workflow_job.queued"}, Fields: list{"{json.workflow_job.id}"}},
				{Events: list{"star.created"}, Fields: list{"{json.starred_at}"}},
			},
			// The type is not signed, and only a push has this.
			datedBy: list{"{json.commits}"},
			action:  "{json.action}",
			asJSON:  payloadField,
		},
		bareEvents: true,
	},
})

var mergedPullRequest = sender.Dating{Events: list{"pull_request.closed"}, Fields: list{"{json.pull_request.merged_at}"}}

// gitHubDispatches are the events that a user sends at will, each with a member that only it has.
var gitHubDispatches = map[string]string{"workflow_dispatch": "inputs", "repository_dispatch": "client_payload"}

// tellDispatchesApart adds a dispatch's id to its content, so that not even a written body_guard
// drops a second, identical one. Stored receipts hold a digest of this content.
func tellDispatchesApart(s *scope, verdict *Verdict) {
	member, repeats := gitHubDispatches[verdict.Event]
	if !repeats {
		return
	}
	event := s.document()
	if s.isForm() {
		event, _ = payload.Parse([]byte(s.Form("payload"))) // a failure leaves no members
	}
	// The event's header is not signed, so the body must bear it out.
	if event.Find(member) != nil {
		verdict.Content = slices.Concat(s.Body, []byte(verdict.ID))
	}
}
