package schemes

import (
	"net/http"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

type list = []string

const day = 24 * time.Hour

var (
	jsonOrForm    = list{jsonType, "*/*+json", formType}
	jsonOrXML     = list{jsonType, "*/*+json", "application/xml", "text/xml"}
	jsonFormOrXML = append(list{formType}, jsonOrXML...)
	// anyMethod is for senders that let their user choose.
	anyMethod = list{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet}
)

// neverRetries is the note of senders for which any failure is final.
const neverRetries = "It never retries: what fails is lost unless you resend it by hand."

// timestamped is the layout that Stripe made common: "t=…,v1=…" over "t.body".
func timestamped(header string) []Signature {
	return []Signature{{
		From: list{"{header." + header + "}"}, Separator: ",", Prefix: "v1=",
		Timestamp: list{"{item.t}"}, Signed: "{timestamp}.{body}",
	}}
}

// inHeader is a signature of the body, alone in a header.
func inHeader(header, prefix, encoding string) []Signature {
	return []Signature{{From: list{"{header." + header + "}"}, Prefix: prefix, Encoding: encoding}}
}

// versioned is Slack's layout: "v0=…" over "v0:t:body", with the time in a header of its own.
func versioned(header, prefix, timestampHeader string) []Signature {
	return []Signature{{
		From: list{"{header." + header + "}"}, Prefix: prefix,
		Timestamp: list{"{header." + timestampHeader + "}"}, Signed: "v0:{timestamp}:{body}",
	}}
}

var _ = register(map[string]preset{
	"openemail": {
		title: "OpenEmail", secret: "the webhook's signing secret", evidence: sender.Documentation,
		note: "This is the service at openemail.uk. It waits five seconds for an answer. For the other product of that " +
			"name, which sends `sha256=…`, use [`custom`](custom.md).",
		signatures: timestamped("X-OpenEmail-Signature"),
		id:         list{"{json.id}"},
		event:      list{"{json.type}"},
		habits:     Habits{NoBudget: true},
	},
	"slack": {
		title: "Slack", secret: "the app's signing secret", evidence: sender.SDK,
		signatures: versioned("X-Slack-Signature", "v0=", "X-Slack-Request-Timestamp"),
		id:         list{"{json.event_id}"},
		event:      list{"{json.event.type}"},
		handshakes: []handshake{
			{when: []condition{equals("{json.type}", "url_verification")}, answer: echo("{json.challenge}")},
			{unsigned: true, when: []condition{equals("{form.ssl_check}", "1")}, answer: constant(emptyOK)},
		},
		habits: Habits{
			ContentTypes: jsonOrForm, NoBudget: true, WithoutID: Digest, Ack: emptyOK,
			// Only events are retried, and they have ids. A menu that is opened again is no retry.
			RetriesFor: neverRetried,
			ReadsReply: true,
			IgnoresReply: func(r *Request) bool {
				return slices.Contains(list{"event_callback", "app_rate_limited"}, r.JSON("type"))
			},
		},
		inline: "commands, interactions and requests for a menu's options",
		copies: copyRules{
			// Two apps in one channel get one message under one id.
			variant: list{"{json.api_app_id}"},
			// A block_suggestion has none of these. Its message_ts is that of the menu's message.
			datedBy: list{
				"{form.trigger_id}", "{json.trigger_id}", "{json.action_ts}", "{json.actions.0.action_ts}",
				"{json.minute_rate_limited}",
			},
			asJSON: payloadField,
		},
		bareEvents: true,
	},
})
