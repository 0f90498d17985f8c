package schemes

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/payload"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders hold tasks, files, calendars, forms or content.
var _ = register(map[string]preset{
	"linear": {
		title: "Linear", secret: "the webhook's signing secret", evidence: sender.SDK,
		signatures: []Signature{{
			From:      list{"{header.Linear-Signature}"},
			Timestamp: list{"{json.webhookTimestamp}"}, TimestampFormat: "milliseconds",
		}},
		id:    list{"{header.Linear-Delivery}"},
		event: list{"{json.type}.{json.action}", "{json.type}"},
		habits: Habits{
			// Its last retry comes after 7 hours, and is reported to keep the first timestamp.
			Tolerance: 8 * time.Hour, RetriesFor: 8 * time.Hour,
			RetriesDiffer: true, WithoutID: Digest, Ack: emptyOK,
		},
		copies: copyRules{datedBy: list{"{json.webhookTimestamp}"}},
		eventPrefixes: list{
			"Attachment.", "Comment.", "Cycle.", "Document.", "Issue.", "IssueLabel.", "Project.", "ProjectUpdate.", "Reaction.",
		},
	},
	"jira": {
		title: "Jira", secret: "the webhook's secret", evidence: sender.Example,
		note:          "Leave Exclude body off, or nothing of the event is signed.",
		signatures:    inHeader("X-Hub-Signature", "sha256=", "hex"),
		id:            list{"{header.X-Atlassian-Webhook-Identifier}"},
		event:         list{"{json.webhookEvent}"},
		habits:        Habits{MaxBody: 25 << 20, NoBudget: true, ReusesIDs: true, WithoutID: Digest},
		copies:        copyRules{datedBy: list{"{json.timestamp}"}},
		eventPrefixes: list{"attachment_", "comment_", "issuelink_", "jira:", "jira:issue_", "project_", "sprint_", "worklog_"},
	},
	"asana": {
		title: "Asana", secret: "the `X-Hook-Secret` of its handshake", evidence: sender.Documentation,
		note:       "A delivery is a batch.",
		signatures: inHeader("X-Hook-Signature", "", "hex"),
		habits:     Habits{RetriesFor: 24 * time.Hour, WithoutID: Digest, OffersSecret: true, Ack: emptyOK, Headers: list{"X-Hook-Secret"}},
		copies:     copyRules{datedBy: list{"{json.events.0.created_at}"}},
		handshakes: []handshake{
			{unsigned: true, when: []condition{present("{header.X-Hook-Secret}")}, answer: answerAsana},
			answerEmptyBatch,
		},
	},
	"trello": {
		title: "Trello", secret: "the application's secret", evidence: sender.Documentation,
		note:       "The URL must be exactly the one registered: set `public_url` behind a proxy.",
		handshakes: []handshake{answerHead},
		signatures: []Signature{{
			Algorithm: "hmac-sha1", From: list{"{header.X-Trello-Webhook}"}, Encoding: "base64", Signed: "{body}{url}",
		}},
		id:     list{"{json.action.id}"},
		event:  list{"{json.action.type}"},
		habits: Habits{NoBudget: true, ReusesIDs: true, RetriesFor: 4 * time.Minute, WithoutID: Digest, Ack: emptyOK},
	},
	"notion": {
		title: "Notion", secret: "the `verification_token` of its handshake", evidence: sender.SDK,
		note:          "Paste the offered token into Notion too.",
		signatures:    inHeader("X-Notion-Signature", "sha256=", "hex"),
		id:            list{"{json.id}"},
		event:         list{"{json.type}"},
		habits:        Habits{NoBudget: true, RetriesDiffer: true, RetriesFor: 24 * time.Hour, WithoutID: HeaderOrDigest, OffersSecret: true},
		copies:        copyRules{variant: list{"{json.integration_id}"}},
		eventPrefixes: list{"comment.", "data_source.", "database.", "file_upload.", "page.", "view."},
		handshakes: []handshake{
			{unsigned: true, when: []condition{present("{json.verification_token}"), absent("{json.type}")}, answer: answerNotion},
		},
	},
	"airtable": {
		title: "Airtable", secret: "the webhook's `macSecretBase64`", evidence: sender.Documentation,
		signatures: []Signature{{
			KeyEncodings: list{"base64"}, From: list{"{header.X-Airtable-Content-MAC}"}, Prefix: "hmac-sha256=",
		}},
		habits: Habits{NoBudget: true, RetriesFor: 24 * time.Hour, WithoutID: Digest, Ack: emptyOK, BareAnswers: true},
		// A ping says only that something changed, but each has its own time, to the millisecond.
		copies: copyRules{datedBy: list{"{json.timestamp}"}},
	},
	"dropbox": {
		title: "Dropbox", secret: "the app secret", evidence: sender.Documentation,
		note:       "Each change to an account has the same body.",
		signatures: inHeader("X-Dropbox-Signature", "", "hex"),
		// It does retry, but even that is delivered, since it may be all that tells of a later change.
		habits: Habits{NoBudget: true, RepeatsBodies: true, RetriesFor: neverRetried, WithoutID: Unchecked},
		handshakes: []handshake{
			{unsigned: true, method: http.MethodGet, when: []condition{present("{query.challenge}")}, answer: echo("{query.challenge}")},
		},
	},
	"box": {
		title: "Box", secret: "the primary or the secondary signature key", evidence: sender.SDK,
		signatures: []Signature{{
			From: list{"{header.Box-Signature-Primary}", "{header.Box-Signature-Secondary}"}, Encoding: "base64",
			Timestamp: list{"{header.Box-Delivery-Timestamp}"}, TimestampFormat: "rfc3339", Signed: "{body}{timestamp}",
			prepare: nameBoxAlgorithm,
		}},
		id:     list{"{json.id}"},
		event:  list{"{json.trigger}"},
		habits: Habits{Tolerance: 10 * time.Minute, NoBudget: true, WithoutID: HeaderOrDigest},
		copies: copyRules{variant: list{"{json.webhook.id}", "{json.trigger}"}},
		eventPrefixes: list{
			"COLLABORATION.", "COMMENT.", "FILE.", "FOLDER.", "METADATA_INSTANCE.", "SHARED_LINK.", "SIGN_REQUEST.", "TASK_ASSIGNMENT.",
		},
	},
	"docusign": {
		title: "Docusign Connect", secret: "one of the account's Connect keys", evidence: sender.Documentation,
		note: "A retry has another body, so it is not recognised as a duplicate. Raise `max_body` if it includes " +
			"larger documents.",
		signatures: inHeader("X-DocuSign-Signature-*", "", "base64"),
		event:      list{"{json.event}"},
		habits:     Habits{ContentTypes: jsonOrXML, MaxBody: 32 << 20, RetriesFor: 15 * 24 * time.Hour, WithoutID: Digest, Ack: emptyOK},
		// Each of its formats, XML too, says when the message was made.
		copies:        copyRules{datedEvents: list{"*"}},
		eventPrefixes: list{"envelope-", "recipient-", "template-"},
	},
	"typeform": {
		title: "Typeform", secret: "the webhook's secret", evidence: sender.Documentation,
		signatures: inHeader("Typeform-Signature", "sha256=", "base64"),
		id:         list{"{json.event_id}"},
		event:      list{"{json.event_type}"},
		habits:     Habits{RetriesFor: 10 * time.Hour, WithoutID: HeaderOrDigest},
	},
	"calendly": {
		title: "Calendly", secret: "the subscription's signing key", evidence: sender.Documentation,
		signatures:    timestamped("Calendly-Webhook-Signature"),
		event:         list{"{json.event}"},
		habits:        Habits{NoBudget: true, WithoutID: Digest},
		copies:        copyRules{datedBy: list{"{json.created_at}"}},
		eventPrefixes: list{"invitee.", "invitee_no_show.", "routing_form_submission."},
	},
	"cal_com": {
		title: "Cal.com", secret: "the webhook's secret", evidence: sender.Documentation,
		signatures: []Signature{{From: list{"{header.X-Cal-Signature-256}"}, labelsJSONAsForm: isCalTemplate}},
		event:      list{"{json.triggerEvent}"},
		// A payload template that is not itself JSON is labelled as a form, whatever it yields.
		habits:        Habits{ContentTypes: jsonOrForm, AnyPayload: true, NoBudget: true, RetriesFor: neverRetried, WithoutID: Digest},
		copies:        copyRules{datedBy: list{"{json.createdAt}"}},
		eventPrefixes: list{"BOOKING_", "MEETING_", "RECORDING_"},
	},
	"sanity": {
		title: "Sanity", secret: "the webhook's secret", evidence: sender.SDK,
		note: "A projection can give different changes the same body.",
		signatures: []Signature{{
			From: list{"{header.Sanity-Webhook-Signature}"}, Separator: ",", Prefix: "v1=", Encoding: "base64url",
			Timestamp: list{"{item.t}"}, TimestampFormat: "milliseconds", Signed: "{timestamp}.{body}",
		}},
		id: list{"{header.Idempotency-Key}"},
		habits: Habits{
			Methods:  anyMethod,
			NoBudget: true, GivesUpOn4xx: true, RepeatsBodies: true, RetriesFor: 3 * time.Minute, WithoutID: Digest,
		},
	},
	"webflow": {
		title: "Webflow", secret: "the webhook's secret key, or the app's client secret", evidence: sender.SDK,
		signatures: []Signature{{
			From:      list{"{header.X-Webflow-Signature}"},
			Timestamp: list{"{header.X-Webflow-Timestamp}"}, TimestampFormat: "milliseconds", Signed: "{timestamp}:{body}",
		}},
		event:  list{"{json.triggerType}"},
		habits: Habits{WithoutID: Digest, DigestFor: 35 * time.Minute, RetriesFor: 35 * time.Minute, Ack: emptyOK},
		// The others hold only a state, such as an item's stock, which may come back.
		copies: copyRules{datedEvents: list{
			"form_submission", "site_publish", "page_*", "comment_created", "ecomm_new_order",
			"collection_item_created", "collection_item_changed", "collection_item_deleted",
		}},
		eventPrefixes: list{"collection_item_", "ecomm_", "page_"},
	},
	"segment": {
		title: "Segment", secret: "the destination's shared secret", evidence: sender.Documentation,
		signatures: []Signature{{Algorithm: "hmac-sha1", From: list{"{header.X-Signature}"}, explain: explainSegment}},
		id:         list{"{json.messageId}"},
		event:      list{"{json.type}"},
		habits: Habits{
			Methods:  list{http.MethodPost, http.MethodPut, http.MethodPatch},
			NoBudget: true, GivesUpOn4xx: true, ReusesIDs: true, WithoutID: Digest,
		},
		// A mapping may leave out all that tells two events apart.
		copies: copyRules{datedBy: list{"{json.0.messageId}"}},
	},
})

func answerAsana(s *scope, _ cryptoKey) *Reply {
	secret := s.Header.Get("X-Hook-Secret")
	return &Reply{Status: http.StatusOK, Header: http.Header{"X-Hook-Secret": {secret}}, Offer: secret}
}

func answerNotion(s *scope, _ cryptoKey) *Reply {
	return &Reply{Status: http.StatusOK, Offer: s.JSON("verification_token")}
}

// isCalTemplate reports whether JSON that came as a form is a template's, or harmless as one. What
// Cal.com labels as JSON is compact, and a form's parser finds no value in it without an = after a separator.
func isCalTemplate(s *scope) bool {
	separator := bytes.IndexAny(s.Body, "&;")
	if separator < 0 || !bytes.Contains(s.Body[separator:], []byte("=")) {
		return true
	}
	var compact bytes.Buffer
	return json.Compact(&compact, s.Body) == nil && compact.Len() < len(s.Body)
}

var errSegmentBatch = &Error{InvalidSignature, "the secret is right, but Segment signed only the first event of this " +
	"batch, so the others could be forged: switch off Enable Batching in the destination's mapping"}

func explainSegment(s *scope, key cryptoKey, signatures [][]byte) *Error {
	if first := payload.Value(s.Body).Find("0"); first != nil && key.signedAny(message{first}, signatures) {
		return errSegmentBatch
	}
	return nil
}

// nameBoxAlgorithm adds the headers without which Box's SDKs refuse any signature.
func nameBoxAlgorithm(s *scope) {
	s.Header.Set("Box-Signature-Version", "1")
	s.Header.Set("Box-Signature-Algorithm", "HmacSHA256")
}
