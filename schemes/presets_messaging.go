package schemes

import (
	"crypto"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders carry mail, chat, calls or video.
var _ = register(map[string]preset{
	"sendgrid": {
		title: "SendGrid", secret: "the webhook's verification key, which is a public key", evidence: sender.SDK,
		note: "A delivery is a batch: go by each event's `sg_event_id`.",
		signatures: []Signature{{
			Algorithm: "ecdsa-sha256", From: list{"{header.X-Twilio-Email-Event-Webhook-Signature}"}, Encoding: "base64",
			Timestamp: list{"{header.X-Twilio-Email-Event-Webhook-Timestamp}"}, Signed: "{timestamp}{body}",
		}},
		habits: Habits{
			// It does not say that it signs a retry afresh.
			Tolerance: 25 * time.Hour, RetriesFor: 24 * time.Hour,
			ContentTypes: list{jsonType, multipartType}, MaxBody: largestMail, WithoutID: Digest,
		},
		// An inbound mail is dated by its headers, which come parsed or in the raw message.
		copies: copyRules{datedBy: list{"{json.0.sg_event_id}", "{form.headers}", "{form.email}"}},
	},
	"mailgun": {
		title: "Mailgun", secret: "the HTTP webhook signing key", evidence: sender.SDK,
		signs: "{timestamp}{token}",
		note:  "The body is not signed. A signature is accepted only with the first body that it came with.",
		signatures: []Signature{
			mailgunSignature("json.signature.", "{json.signature.parent-signature}"),
			mailgunSignature("form."),
		},
		id:    list{"{json.event-data.id}:{json.event-data.timestamp}"},
		event: list{"{json.event-data.event}", "{form.event}"},
		token: list{"{json.signature.token}", "{form.token}"},
		habits: Habits{
			ContentTypes: list{jsonType, formType, multipartType}, MaxBody: largestMail,
			// Mailgun warns of delays, and does not say that it signs its 8 hours of retries afresh.
			Tolerance: 9 * time.Hour, RetriesFor: 8 * time.Hour,
			// It never retries the notice of a delivered mail.
			NoBudget:      true,
			RetriesDiffer: true, WithoutID: Digest, Ack: emptyOK,
		},
		copies: copyRules{datedBy: list{"{json.signature.token}", "{form.token}"}},
	},
	"customer_io": {
		title: "Customer.io", secret: "the reporting webhook's signing key", evidence: sender.SDK,
		signatures: versioned("X-CIO-Signature", "", "X-CIO-Timestamp"),
		id:         list{"{json.event_id}"},
		event:      list{"{json.object_type}_{json.metric}"},
		// It does not say that it signs a retry afresh.
		habits:        Habits{Tolerance: 7 * 24 * time.Hour, RetriesFor: 7 * 24 * time.Hour, WithoutID: Digest},
		eventPrefixes: list{"customer_", "email_", "push_", "slack_", "sms_", "webhook_"},
	},
	"klaviyo": {
		title: "Klaviyo", secret: "the webhook's secret key", evidence: sender.Documentation,
		note: "A delivery is a batch of up to 1,000 events, and its timestamp can be hours off.",
		signatures: []Signature{{
			From:      list{"{header.Klaviyo-Signature}"},
			Timestamp: list{"{header.Klaviyo-Timestamp}"}, TimestampFormat: "http_date", Signed: "{body}{timestamp}",
		}},
		habits: Habits{MaxBody: 16 << 20, Tolerance: 48 * time.Hour, NoBudget: true, WithoutID: Digest},
		copies: copyRules{datedBy: list{"{json.data.0.external_id}", "{json.meta.timestamp}"}},
	},
	"discord": {
		title: "Discord", secret: "the application's public key", evidence: sender.SDK,
		note: "It takes both interactions and webhook events. The event type of an interaction is its number.",
		signatures: []Signature{{
			Algorithm: "ed25519", From: list{"{header.X-Signature-Ed25519}"},
			Timestamp: list{"{header.X-Signature-Timestamp}"}, Signed: "{timestamp}{body}",
		}},
		id:    list{"{json.id}"},
		event: list{"{json.event.type}", "{json.type}"},
		habits: Habits{
			// It does not say that it signs an event's retry afresh.
			Tolerance: 15 * time.Minute, RetriesFor: 10 * time.Minute,
			NoBudget: true, WithoutID: Digest, Ack: discordAck,
			ReadsReply: true, IgnoresReply: func(r *Request) bool { return r.JSON("event", "type") != "" },
		},
		inline:        "interactions",
		copies:        copyRules{datedBy: list{"{json.event.timestamp}"}},
		eventPrefixes: list{"APPLICATION_", "ENTITLEMENT_", "GAME_DIRECT_MESSAGE_", "LOBBY_MESSAGE_"},
		handshakes: []handshake{
			{when: []condition{equals("{json.type}", "0")}, answer: constant(discordAck)},
			// Among webhook events, type 1 is a real event.
			{
				when:   []condition{equals("{json.type}", "1"), absent("{json.event.type}")},
				answer: constant(typedReply(jsonType, `{"type":1}`)),
			},
		},
	},
	"meta": {
		title: "Meta (Facebook, Instagram, WhatsApp)", secret: "the app secret", evidence: sender.SDK,
		note: "To register the URL, set `verify_token` to the text that you give Meta as Verify token. A delivery is a " +
			"batch.",
		settings:   []sender.Setting{{Name: metaVerifyToken, Meaning: "the verify token that you give Meta"}},
		signatures: inHeader("X-Hub-Signature-256", "sha256=", "hex"),
		event:      list{"{json.object}"},
		habits: Habits{
			NoBudget: true, RetriesFor: 7 * 24 * time.Hour, WithoutID: Digest, Ack: emptyOK,
			// A WhatsApp Flow gets its next screen from the reply.
			ReadsReply: true, IgnoresReply: func(r *Request) bool { return r.document().Find("encrypted_flow_data") == nil },
		},
		inline: "the requests of a WhatsApp Flow",
		copies: copyRules{datedBy: list{
			"{json.entry.0.time}", "{json.entry.0.changes.0.value.messages.0.id}",
			"{json.entry.0.changes.0.value.statuses.0.id}", "{json.entry.0.changes.0.value.calls.0.id}", "{json.initial_vector}",
		},
			// These only name the fields that changed, and are timed to the second.
			repeatingEvents: list{"user", "permissions", "payments"},
		},
		handshakes: []handshake{
			{unsigned: true, method: http.MethodGet, when: []condition{equals("{query.hub.mode}", "subscribe")}, answer: answerMeta},
		},
	},
	"telegram": {
		title: "Telegram", secret: "the `secret_token` given to `setWebhook`", evidence: sender.Documentation,
		note: "The event type is the kind of update, such as `message`.",
		signatures: []Signature{{
			Algorithm: "token", From: list{"{header.X-Telegram-Bot-Api-Secret-Token}"}, Encoding: "text",
			amend: nameTelegramUpdate,
		}},
		id:     list{"{json.update_id}"},
		habits: Habits{ReadsReply: true, ReusesIDs: true, RetriesFor: 24 * time.Hour, WithoutID: HeaderOrDigest, Ack: emptyOK},
	},
	"line": {
		title: "LINE", secret: "the channel secret", evidence: sender.SDK,
		note: "It retries only if you switch redelivery on. A delivery is a batch, and a retry has another body: go by " +
			"each event's `webhookEventId`.",
		signatures: inHeader("X-Line-Signature", "", "base64"),
		habits:     Habits{NoBudget: true, WithoutID: Digest, Ack: emptyOK},
		copies:     copyRules{datedBy: list{"{json.events.0.webhookEventId}"}},
		handshakes: []handshake{answerEmptyBatch},
	},
	"zoom": {
		title: "Zoom", secret: "the app's secret token", evidence: sender.SDK,
		signatures: versioned("X-Zm-Signature", "v0=", "X-Zm-Request-Timestamp"),
		event:      list{"{json.event}"},
		habits: Habits{
			// Zoom does not say that it signs a retry afresh, and takes a 401 as final.
			Tolerance: 90 * time.Minute, RetriesFor: 90 * time.Minute,
			NoBudget: true, GivesUpOn4xx: true, WithoutID: Digest, Ack: emptyOK,
		},
		copies:        copyRules{datedBy: list{"{json.event_ts}", "{json.payload.timestamp}"}},
		eventPrefixes: list{"account.", "chat_message.", "meeting.", "phone.", "recording.", "user.", "webinar.", "zoomroom."},
		handshakes: []handshake{
			{when: []condition{equals("{json.event}", "endpoint.url_validation")}, answer: answerZoom},
		},
	},
	"twitch": {
		title: "Twitch EventSub", secret: "the subscription's secret", evidence: sender.Documentation,
		note: "`Twitch-Eventsub-Message-Type` is not signed: tell a revocation by `subscription.status`.",
		signatures: []Signature{{
			From: list{"{header.Twitch-Eventsub-Message-Signature}"}, Prefix: "sha256=",
			Timestamp: list{"{header.Twitch-Eventsub-Message-Timestamp}"}, TimestampFormat: "rfc3339",
			Signed: "{id}{timestamp}{body}",
		}},
		id:     list{"{header.Twitch-Eventsub-Message-Id}"},
		event:  list{"{json.subscription.type}"},
		habits: Habits{Tolerance: 10 * time.Minute, NoBudget: true},
		copies: copyRules{variant: list{"{json.subscription.id}"}},
		eventPrefixes: list{
			"channel.", "channel.charity_campaign.", "channel.goal.", "channel.hype_train.", "channel.poll.",
			"channel.prediction.", "channel.subscription.", "stream.", "user.", "user.authorization.",
		},
		handshakes: []handshake{
			{when: []condition{present("{json.challenge}")}, answer: echo("{json.challenge}")},
		},
	},
	"telnyx": {
		title: "Telnyx", secret: "the account's public key", evidence: sender.SDK,
		note: "The method and the URL are not signed, and a GET has its fields in the query: have TeXML use POST. A " +
			"request for TeXML is a copy only at the same URL.",
		signatures: []Signature{{
			Algorithm: "ed25519", From: list{"{header.Telnyx-Signature-Ed25519}"}, Encoding: "base64",
			Timestamp: list{"{header.Telnyx-Timestamp}"}, Signed: "{timestamp}|{body}", amend: amendTelnyx,
		}},
		id:    list{"{json.data.id}"},
		event: list{"{json.data.event_type}"},
		habits: Habits{
			// TeXML comes as a form or a GET, and an assistant's tool chooses its method.
			Methods: anyMethod, ContentTypes: jsonOrForm,
			NoBudget: true, RetriesDiffer: true, WithoutID: Digest, ReadsReply: true, IgnoresReply: isTelnyxReport,
		},
		inline: "requests for TeXML, and an assistant's requests for variables or to a tool",
		// A caller who presses the same key twice makes the same request twice.
		copies: copyRules{datedBy: list{"{form.SequenceNumber}", "{form.RecordingStatus}"}},
		eventPrefixes: list{
			"call.", "call.machine.", "call.playback.", "call.recording.", "call.speak.", "conference.",
			"conference.participant.", "fax.", "message.", "porting_order.", "portout.", "streaming.",
		},
	},
	"mux": {
		title: "Mux", secret: "the webhook's signing secret", evidence: sender.SDK,
		signatures:    timestamped("Mux-Signature"),
		id:            list{"{json.id}"},
		event:         list{"{json.type}"},
		habits:        Habits{NoBudget: true, RetriesDiffer: true, RetriesFor: 24 * time.Hour, WithoutID: HeaderOrDigest},
		eventPrefixes: list{"video.", "video.asset.", "video.asset.track.", "video.live_stream.", "video.upload."},
	},
	"elevenlabs": {
		title: "ElevenLabs", secret: "the webhook's secret, `wsec_…`", evidence: sender.SDK,
		signatures: []Signature{{
			From: list{"{header.ElevenLabs-Signature}"}, Separator: ",", Prefix: "v0=",
			Timestamp: list{"{item.t}"}, Signed: "{timestamp}.{body}",
		}},
		event: list{"{json.type}"},
		habits: Habits{
			// A call's audio comes whole, in base64. This holds two hours of it at 128 kbit/s.
			MaxBody:   150 << 20,
			Tolerance: 30 * time.Minute, NoBudget: true, GivesUpOn4xx: true, WithoutID: Digest, Ack: emptyOK,
		},
		copies:        copyRules{datedBy: list{"{json.event_timestamp}", "{json.data.conversation_id}", "{json.data.request_id}"}},
		eventPrefixes: list{"post_call_"},
	},
	"intercom": {
		title: "Intercom", secret: "the app's client secret", evidence: sender.Documentation,
		handshakes:    []handshake{answerHead},
		signatures:    []Signature{{Algorithm: "hmac-sha1", From: list{"{header.X-Hub-Signature}"}, Prefix: "sha1="}},
		id:            list{"{json.id}"},
		event:         list{"{json.topic}"},
		habits:        Habits{NoBudget: true, RetriesDiffer: true, WithoutID: Digest},
		eventPrefixes: list{"company.", "contact.", "conversation.", "conversation.admin.", "conversation.user.", "ticket."},
	},
	"zendesk": {
		title: "Zendesk", secret: "the webhook's signing secret", evidence: sender.Documentation,
		note: "The method and the query are not signed, so put a trigger's data in the body. A test made before the " +
			"webhook is saved is signed with a secret that everyone knows, and is refused.",
		signatures: []Signature{{
			From: list{"{header.X-Zendesk-Webhook-Signature}"}, Encoding: "base64",
			Timestamp: list{"{header.X-Zendesk-Webhook-Signature-Timestamp}"}, TimestampFormat: "rfc3339",
			Signed: "{timestamp}{body}", explain: explainZendesk,
		}},
		id:    list{"{header.X-Zendesk-Webhook-Invocation-Id}"},
		event: list{"{json.type}"},
		habits: Habits{
			// A trigger fills in its user's template, and does not check what comes of it.
			Methods: anyMethod, ContentTypes: jsonFormOrXML, Bodyless: true, AnyPayload: true,
			NoBudget: true, WithoutID: Digest,
		},
		// A subscribed event has an id and a time in its body. A trigger's body may have neither.
		copies: copyRules{datedEvents: list{"zen:event-type:*"}},
		eventPrefixes: list{
			"zen:event-type:", "zen:event-type:article.", "zen:event-type:organization.", "zen:event-type:ticket.", "zen:event-type:user.",
		},
	},
})

// largestMail has room for the 25 or 30 MB that mail services take, and the fields around it.
const largestMail = 32 << 20

// mailgunSignature finds its three fields under stem.
func mailgunSignature(stem string, alsoFrom ...string) Signature {
	token := placeholder("{" + stem + "token}")
	return Signature{
		From:      append(list{"{" + stem + "signature}"}, alsoFrom...),
		Timestamp: list{"{" + stem + "timestamp}"}, Signed: "{timestamp}{" + stem + "token}",
		// Nothing separates the two, so only both together are the signed value.
		amend: func(s *scope, verdict *Verdict) { verdict.Token = s.timestamp + s.value(token) },
	}
}

// Discord wants a content type even on an empty answer.
var discordAck = &Reply{Status: http.StatusNoContent, Header: http.Header{"Content-Type": {jsonType}}}

const metaVerifyToken = "verify_token"

func answerMeta(s *scope, _ cryptoKey) *Reply {
	query, token := s.query(), setting(s.settings, metaVerifyToken)
	if token == "" {
		return refuseHandshake("Meta's check of the URL needs verify_token, which is not set: set it to the text " +
			"that you give Meta as Verify token")
	}
	if !tokenKey(token).signedAny(nil, [][]byte{[]byte(query.Get("hub.verify_token"))}) {
		return refuseHandshake("the token in Meta's check of the URL is not the endpoint's verify_token: " +
			"give both the same text")
	}
	return typedReply(plainText, query.Get("hub.challenge"))
}

// answerZoom signs the caller's text with the key that signs deliveries, so it
// must never answer an unsigned request.
func answerZoom(s *scope, key cryptoKey) *Reply {
	token := s.JSON("payload", "plainToken")
	proof, _ := key.sign(message{[]byte(token)}) // an HMAC cannot fail
	body, _ := json.Marshal(map[string]string{"plainToken": token, "encryptedToken": hex.EncodeToString(proof)})
	return typedReply(jsonType, string(body))
}

// isTelnyxReport tells an event or a status callback from a request for TeXML, or an assistant's for data.
func isTelnyxReport(r *Request) bool {
	if event := r.JSON("data", "event_type"); event != "" {
		return event != "assistant.initialization"
	}
	return isStatusCallback(callbackFields(r))
}

// amendTelnyx tells TeXML requests apart by their URL too. Those of one second share a signature if
// they have no body, or if one is a Redirect from the other.
func amendTelnyx(s *scope, verdict *Verdict) {
	if len(s.Body) == 0 || s.isForm() && !isStatusCallback(s.fields()) {
		verdict.Content = slices.Concat([]byte(s.urlParts().target+"\n"), s.Body)
	}
}

// zendeskTestKey is the published key with which Zendesk signs the test of a webhook that is not saved yet.
var zendeskTestKey = hmacAlgorithm(crypto.SHA256).withSecret([]byte("dGhpc19zZWNyZXRfaXNfZm9yX3Rlc3Rpbmdfb25seQ=="))

var errZendeskTest = &Error{InvalidSignature, "it is signed with the public secret that Zendesk uses to test a " +
	"webhook before it is saved: save the webhook, set its own signing secret here, and test again"}

func explainZendesk(s *scope, _ cryptoKey, signatures [][]byte) *Error {
	if zendeskTestKey.signedAny(message{[]byte(s.timestamp), s.Body}, signatures) {
		return errZendeskTest
	}
	return nil
}

// nameTelegramUpdate takes the one key that an update has besides its id.
func nameTelegramUpdate(s *scope, verdict *Verdict) {
	for key := range s.document().Find().Children() {
		if name := key.Text(); name != "update_id" {
			verdict.Event = name
			return
		}
	}
}
