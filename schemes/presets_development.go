package schemes

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders host, build, deploy or watch software.
var _ = register(map[string]preset{
	"gitlab": {
		title: "GitLab", secret: "the signing token, `whsec_…`, or else the secret token", evidence: sender.Documentation,
		note:       neverRetries + " Prefer the signing token: with a secret token nothing is signed, not even the body.",
		signatures: gitLabSignatures(),
		id:         list{"{header.Webhook-Id}", "{header.Idempotency-Key}"},
		event:      list{"{json.object_kind}", "{json.event_name}"},
		habits: Habits{
			MaxBody: 25 << 20, NoBudget: true, WithoutID: Unchecked, RetriesFor: neverRetried,
			// Its user may template the body, and a push holds no time.
			RepeatsBodies: true,
		},
		bareEvents: true,
	},
	"bitbucket": {
		title: "Bitbucket", secret: "the webhook's secret", evidence: sender.Documentation,
		signatures: inHeader("X-Hub-Signature", "sha256=", "hex"),
		id:         list{"{header.X-Request-UUID}", "{header.X-Request-Id}"},
		event:      list{"{header.X-Event-Key}"},
		habits:     Habits{NoBudget: true, GivesUpOn4xx: true, SharesBodies: true, WithoutID: Digest},
		copies: copyRules{
			// Cloud's repo:push holds no time of its own, so a push that is undone and made again repeats it.
			datedEvents: words(`pullrequest:created pullrequest:fulfilled pullrequest:rejected pullrequest:approved
				pullrequest:comment_created repo:commit_comment_created repo:fork issue:created issue:comment_created`),
			// Data Center's events have a time in whole seconds.
			datedWith: []sender.Dating{{
				Events: words(`repo:refs_changed repo:forked repo:comment:added pr:opened pr:from_ref_updated pr:merged
					pr:deleted pr:comment:added`),
				Fields: list{"{json.date}"},
			}},
		},
		eventPrefixes: words("issue: pr: pr:comment: pr:reviewer: project: pullrequest: repo: repo:comment:"),
		// Data Center does not sign its "Test connection".
		handshakes: []handshake{
			{unsigned: true, when: []condition{equals("{header.X-Event-Key}", "diagnostics:ping")}, answer: constant(emptyOK)},
		},
	},
	"buildkite": {
		title: "Buildkite", secret: "the webhook's token", evidence: sender.SDK,
		note: "Have it send a signature. By default it sends the token itself, and then nothing is signed, not even " +
			"the body.",
		signatures: []Signature{
			{
				From: list{"{header.X-Buildkite-Signature}"}, Separator: ",", Prefix: "signature=",
				Timestamp: list{"{item.timestamp}"}, Signed: "{timestamp}.{body}",
			},
			tokenIn("X-Buildkite-Token"),
		},
		event:  list{"{json.event}"},
		habits: Habits{ContentTypes: jsonOrForm, NoBudget: true, WithoutID: Digest},
		// An agent's events and the ping only describe a state, which can come back.
		copies: copyRules{datedEvents: words(`build.scheduled build.finished job.scheduled job.started job.finished
			job.activated package.created`)},
		eventPrefixes: words("agent. build. cluster_token. job. package."),
	},
	"circleci": {
		title: "CircleCI", secret: "the webhook's secret token", evidence: sender.Example,
		signatures:    []Signature{{From: list{"{header.Circleci-Signature}"}, Separator: ",", Prefix: "v1="}},
		id:            list{"{json.id}"},
		event:         list{"{json.type}"},
		habits:        Habits{NoBudget: true, WithoutID: Digest},
		eventPrefixes: words("job- workflow-"),
	},
	"vercel": {
		title: "Vercel", secret: "the webhook's or the drain's secret, or an integration's client secret",
		evidence:   sender.Documentation,
		signatures: []Signature{{Algorithm: "hmac-sha1", From: list{"{header.X-Vercel-Signature}"}}},
		id:         list{"{json.id}"},
		event:      list{"{json.type}"},
		habits: Habits{
			// A drain sends JSON lines, whatever their label, or traces in Protobuf.
			ContentTypes: list{jsonType, "*/*+json", "*/*ndjson", "*/*protobuf", "text/plain"}, AnyPayload: true,
			NoBudget: true, WithoutID: Digest, RetriesFor: day,
		},
		// "deployment" is a type of its own in the older format.
		eventPrefixes: words("domain. integration-configuration. marketplace. marketplace.invoice. project."),
	},
	"heroku": {
		title: "Heroku", secret: "the subscription's secret", evidence: sender.Documentation,
		signatures:    inHeader("Heroku-Webhook-Hmac-SHA256", "", "base64"),
		id:            list{"{json.id}"},
		event:         list{"{json.resource}.{json.action}"},
		habits:        Habits{NoBudget: true, RetriesDiffer: true},
		eventPrefixes: words("addon. addon-attachment. app. build. collaborator. domain. dyno. formation. release. sni-endpoint."),
	},
	"terraform_cloud": {
		title: "HCP Terraform", secret: "the notification's token", evidence: sender.Documentation,
		signatures:    []Signature{{Algorithm: "hmac-sha512", From: list{"{header.X-TFE-Notification-Signature}"}}},
		event:         list{"{json.notifications.0.trigger}"},
		habits:        Habits{NoBudget: true, WithoutID: Digest},
		copies:        copyRules{datedBy: list{"{json.notifications.0.run_updated_at}"}},
		eventPrefixes: list{"run:"},
		handshakes: []handshake{
			{when: []condition{equals("{json.notifications.0.trigger}", "verification")}, answer: constant(emptyOK)},
		},
	},
	"tailscale": {
		title: "Tailscale", secret: "the endpoint's secret", evidence: sender.Documentation,
		note:       "A delivery is a batch.",
		signatures: timestamped("Tailscale-Webhook-Signature"),
		habits:     Habits{NoBudget: true, WithoutID: Digest},
		copies:     copyRules{datedBy: list{"{json.0.timestamp}"}},
	},
	"sentry": {
		title: "Sentry", secret: "the integration's client secret", evidence: sender.Documentation,
		note:       "Requests from an integration's UI components are signed in another way: give them a path of their own.",
		signatures: inHeader("Sentry-Hook-Signature", "", "hex"),
		event:      list{"{header.Sentry-Hook-Resource}.{json.action}"},
		habits:     Habits{NoBudget: true, GivesUpOn4xx: true, WithoutID: Digest, RetriesFor: 15 * time.Minute},
		// The body holds no time. An issue that is resolved or assigned a second time can repeat it.
		copies: copyRules{datedEvents: words(`error.created event_alert.triggered issue.created comment.created
			comment.deleted installation.created installation.deleted`)},
		eventPrefixes: words("comment. error. event_alert. installation. issue. metric_alert. seer."),
	},
	"pagerduty": {
		title: "PagerDuty", secret: "the subscription's secret", evidence: sender.SDK,
		signatures: []Signature{{From: list{"{header.X-PagerDuty-Signature}"}, Separator: ",", Prefix: "v1="}},
		id:         list{"{json.event.id}"},
		event:      list{"{json.event.event_type}"},
		// It sends at most 256 KB.
		habits:        Habits{MaxBody: sender.DefaultMaxBody, GivesUpOn4xx: true, RetriesFor: 2 * day},
		eventPrefixes: words("incident. incident.responder. incident.workflow. pagey. service."),
	},
	"grafana": {
		title: "Grafana Alerting", secret: "the contact point's HMAC secret", evidence: sender.Documentation,
		signs: "{body}, or {timestamp}:{body} with a timestamp header",
		note:  "Name a timestamp header at both ends, or a captured request can be sent again.",
		settings: []sender.Setting{
			{Name: "signature_header", Meaning: "the signature's header, if renamed", NamesHeader: true},
			{Name: "timestamp_header", Meaning: "the timestamp's header, if any", NamesHeader: true},
		},
		declare: declareGrafana,
		habits: Habits{
			// Its user may template the body, and set any Content-Type.
			Methods: list{http.MethodPost, http.MethodPut}, ContentTypes: list{"*"}, AnyPayload: true, Bodyless: true,
			// A reminder repeats the body, and so does the notification that follows a failed one.
			WithoutID: Digest, RepeatsBodies: true, RetriesFor: neverRetried,
			NoBudget: true, GivesUpOn4xx: true,
		},
	},
	"workos": {
		title: "WorkOS", secret: "the endpoint's secret", evidence: sender.SDK,
		signatures: []Signature{{
			From: list{"{header.WorkOS-Signature}"}, Separator: ",", Prefix: "v1=",
			Timestamp: list{"{item.t}"}, TimestampFormat: "milliseconds", Signed: "{timestamp}.{body}",
		}},
		id:    list{"{json.id}"},
		event: list{"{json.event}"},
		habits: Habits{
			NoBudget: true, RetriesFor: 3 * day, Ack: emptyOK,
			ReadsReply:   true,
			IgnoresReply: func(r *Request) bool { return !strings.HasSuffix(r.JSON("object"), "_action_context") },
		},
		inline: "the Actions that allow or deny a sign-in or a registration",
		eventPrefixes: words(`authentication. connection. dsync. dsync.group. dsync.user. invitation. organization.
			organization_domain. organization_membership. role. session. user.`),
	},
})

// gitLabSignatures lets the secret choose, so that a signing token is never taken as a plain one.
func gitLabSignatures() []Signature {
	signed := standardSignature("Webhook")
	signed.needsKeyPrefix = true
	return []Signature{signed, tokenIn("X-Gitlab-Token")}
}

func declareGrafana(values sender.Settings) Declaration {
	signatures := inHeader(cmp.Or(setting(values, "signature_header"), "X-Grafana-Alerting-Signature"), "", "hex")
	if header := setting(values, "timestamp_header"); header != "" {
		signatures[0].Timestamp, signatures[0].Signed = list{"{header." + header + "}"}, "{timestamp}:{body}"
	}
	return Declaration{Signatures: signatures, Event: list{"{json.status}"}}
}
