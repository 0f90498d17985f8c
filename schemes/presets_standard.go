package schemes

import (
	"net/http"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders follow Standard Webhooks.
var _ = register(map[string]preset{
	"standard_webhooks": {
		title: "Standard Webhooks", secret: "the `whsec_…` secret, or the `whpk_…` public key", evidence: sender.SDK,
		note:       "Signatures `v1` and `v1a` count. `v2a`, an extension of the JavaScript library, does not.",
		signatures: standardOrEd25519("Webhook", "Svix"),
		id:         list{"{header.Webhook-Id}", "{header.Svix-Id}"}, event: list{"{json.type}"},
		habits: Habits{Headers: list{"Webhook-Challenge"}},
		handshakes: []handshake{
			{unsigned: true, when: []condition{present("{header.Webhook-Challenge}")}, answer: answerWebhookChallenge},
		},
	},
	"svix": {
		title: "Svix", secret: "the `whsec_…` secret, or the `whpk_…` public key", evidence: sender.SDK,
		signatures: standardOrEd25519("Svix", "Webhook"),
		id:         list{"{header.Svix-Id}", "{header.Webhook-Id}"}, event: list{"{json.type}"},
		// Its customers may send raw payloads, of any content type.
		habits: Habits{Methods: svixMethods, ContentTypes: list{"*"}, AnyPayload: true, RetriesFor: svixRetries},
	},
	"clerk": {
		title: "Clerk", secret: "the endpoint's signing secret, `whsec_…`", evidence: sender.SDK,
		signatures: []Signature{standardSignature("Svix", "Webhook")},
		id:         list{"{header.Svix-Id}", "{header.Webhook-Id}"}, event: list{"{json.type}"},
		habits:        Habits{Methods: svixMethods, RetriesFor: svixRetries},
		eventPrefixes: list{"organization.", "organizationInvitation.", "organizationMembership.", "session.", "user."},
	},
	"resend": {
		title: "Resend", secret: "the endpoint's signing secret, `whsec_…`", evidence: sender.SDK,
		signatures: []Signature{standardSignature("Svix", "Webhook")},
		id:         list{"{header.Svix-Id}", "{header.Webhook-Id}"}, event: list{"{json.type}"},
		habits:        Habits{RetriesFor: svixRetries},
		eventPrefixes: list{"contact.", "domain.", "email.", "suppression."},
	},
	"openai": {
		title: "OpenAI", secret: "the endpoint's signing secret, `whsec_…`", evidence: sender.SDK,
		signatures: []Signature{standardSignature("Webhook")},
		id:         list{"{header.Webhook-Id}"}, event: list{"{json.type}"},
		habits: Habits{RetriesFor: 3 * 24 * time.Hour},
		eventPrefixes: list{
			"batch.", "eval.", "eval.run.", "fine_tuning.", "fine_tuning.job.", "realtime.", "realtime.call.", "response.",
		},
	},
	"replicate": {
		title: "Replicate", secret: "the account's signing key, `whsec_…`", evidence: sender.SDK,
		signatures: []Signature{standardSignature("Webhook")},
		id:         list{"{header.Webhook-Id}"},
		habits:     Habits{NoBudget: true},
	},
	"supabase": {
		title: "Supabase Auth hooks", secret: "the hook's secret, `v1,whsec_…`", evidence: sender.Documentation,
		note: "Each attempt has a new id, so a retry is not recognised. Database webhooks are not signed: use `bearer` " +
			"for them.",
		signatures: []Signature{standardSignature("Webhook")},
		id:         list{"{header.Webhook-Id}"},
		habits:     Habits{NoBudget: true, GivesUpOn4xx: true, ReadsReply: true, RetriesFor: 5 * time.Second},
	},
	"polar": {
		title: "Polar", secret: "the endpoint's secret, exactly as shown", evidence: sender.SDK,
		note:       "Choose the Raw format.",
		signatures: []Signature{polarSignature()},
		id:         list{"{header.Webhook-Id}"},
		event:      list{"{json.type}"},
		habits:     Habits{NoBudget: true},
		eventPrefixes: list{
			"benefit.", "benefit_grant.", "checkout.", "customer.", "customer_seat.", "member.", "order.", "organization.",
			"product.", "refund.", "subscription.",
		},
	},
})

const svixRetries = 28 * time.Hour

// svixMethods are those that an endpoint's transformation may choose.
var svixMethods = list{http.MethodPost, http.MethodPut, http.MethodPatch}

// standardHeaders lists one header under each of the stems that a sender uses.
func standardHeaders(stems list, name string) (places list) {
	for _, stem := range stems {
		places = append(places, "{header."+stem+"-"+name+"}")
	}
	return places
}

func standardSignature(stems ...string) Signature {
	return Signature{
		KeyEncodings: list{"base64"}, KeyPrefixes: list{"whsec_", "v1,whsec_"},
		From: standardHeaders(stems, "Signature"), Separator: " ", Prefix: "v1,", Encoding: "base64",
		Timestamp: standardHeaders(stems, "Timestamp"), Signed: "{id}.{timestamp}.{body}",
	}
}

func standardOrEd25519(stems ...string) []Signature {
	v1a := standardSignature(stems...)
	v1a.Algorithm, v1a.Prefix, v1a.KeyPrefixes = "ed25519", "v1a,", list{"whpk_", "v1a,whpk_", privateKeyPrefix}
	return []Signature{standardSignature(stems...), v1a}
}

// polarSignature reads a secret both ways: Polar signs with an older one's text, and both kinds look alike.
func polarSignature() Signature {
	signature := standardSignature("Webhook")
	signature.KeyEncodings = list{"base64", "text"}
	return signature
}
