package schemes

import (
	"errors"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders show a secret instead of signing with it.
var _ = register(map[string]preset{
	"basic_auth": {
		title: "HTTP Basic authentication", secret: "`user:password`", evidence: sender.Documentation,
		signatures: basicAuth,
		habits:     Habits{WithoutID: HeaderOrDigest, Guessable: true, Challenge: basicChallenge},
	},
	"bearer": {
		title: "A bearer token", secret: "the token, without `Bearer`", evidence: sender.Documentation,
		signatures: []Signature{{
			Algorithm: "token", From: list{"{header.Authorization}"}, Prefix: "Bearer ", Encoding: "text",
			readSecret: withoutBearer,
		}},
		habits: Habits{WithoutID: HeaderOrDigest},
	},
	"header_token": {
		title: "A token in a header", secret: "the header's whole value", evidence: sender.Documentation,
		settings: []sender.Setting{{Name: "header", Meaning: "the header's name", Required: true, NamesHeader: true}},
		declare: func(values sender.Settings) Declaration {
			return Declaration{Signatures: []Signature{tokenIn(setting(values, "header"))}}
		},
		habits: Habits{WithoutID: HeaderOrDigest},
	},
	"chargebee": {
		title: "Chargebee", secret: "the webhook's `user:password`", evidence: sender.SDK,
		signatures: basicAuth,
		id:         list{"{json.id}"},
		event:      list{"{json.event_type}"},
		habits: Habits{
			NoBudget: true, RetriesDiffer: true, RetriesFor: 4 * 24 * time.Hour, WithoutID: HeaderOrDigest,
			Guessable: true, Challenge: basicChallenge,
		},
		copies:        copyRules{variant: list{"{json.api_version}"}},
		eventPrefixes: list{"card_", "credit_note_", "customer_", "invoice_", "payment_", "subscription_"},
	},
	"postmark": {
		title: "Postmark", secret: "the `user:password` that you put in the webhook's URL", evidence: sender.Documentation,
		signatures: basicAuth,
		event:      list{"{json.RecordType}"},
		habits: Habits{
			MaxBody: 50 << 20, GivesUpOn4xx: true, WithoutID: Digest, Ack: emptyOK, Guessable: true, Challenge: basicChallenge,
			RetriesFor: 11 * time.Hour,
		},
		// Opens and clicks are timed to the second, and a mail client may make two in one.
		copies: copyRules{datedBy: list{"{json.MessageID}", "{json.ChangedAt}"}, repeatingEvents: list{"Open", "Click"}},
	},
})

const basicChallenge = `Basic realm="webhook"`

func tokenIn(header string) Signature {
	return Signature{Algorithm: "token", From: list{"{header." + header + "}"}, Encoding: "text"}
}

var basicAuth = []Signature{{
	Algorithm: "token", From: list{"{header.Authorization}"}, Prefix: "Basic ", Encoding: "base64",
	readSecret: func(secret string) (string, error) {
		if !strings.Contains(secret, ":") || secret == ":" {
			return "", errors.New("write it as user:password")
		}
		return secret, nil
	},
}}

// withoutBearer forgives a secret that was copied with the word before it.
func withoutBearer(secret string) (string, error) {
	token, _ := cutPrefixFold(secret, "Bearer ")
	return strings.TrimSpace(token), nil
}
