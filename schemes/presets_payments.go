package schemes

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders take payments, sell or keep books.
var _ = register(map[string]preset{
	"paddle": {
		title: "Paddle Billing", secret: "the destination's secret key, `pdl_ntfset_…`", evidence: sender.SDK,
		signatures: []Signature{{
			From: list{"{header.Paddle-Signature}"}, Separator: ";", Prefix: "h1=",
			Timestamp: list{"{item.ts}"}, Signed: "{timestamp}:{body}",
		}},
		id:     list{"{json.event_id}"},
		event:  list{"{json.event_type}"},
		habits: Habits{RetriesDiffer: true, RetriesFor: 3 * day, Ack: emptyOK},
		eventPrefixes: words(`address. adjustment. api_key. business. client_token. customer. discount. payment_method.
			payout. price. product. report. subscription. transaction.`),
	},
	"square": {
		title: "Square", secret: "the subscription's signature key", evidence: sender.SDK,
		note: "The URL must be exactly the one registered: set `public_url` behind a proxy.",
		signatures: []Signature{{
			From: list{"{header.X-Square-HmacSha256-Signature}"}, Encoding: "base64", Signed: "{url}{body}",
		}},
		id:     list{"{json.event_id}"},
		event:  list{"{json.type}"},
		habits: Habits{RetriesFor: day},
		eventPrefixes: words(`bank_account. booking. card. catalog. customer. dispute. gift_card. inventory. invoice. labor.
			location. loyalty. oauth. order. order.fulfillment. payment. payout. refund. subscription. team_member.
			terminal. terminal.checkout. terminal.refund.`),
	},
	"razorpay": {
		title: "Razorpay", secret: "the webhook's secret", evidence: sender.SDK,
		note:       "A retry is signed with the secret of the first attempt, so keep an old secret for 24 hours.",
		signatures: inHeader("X-Razorpay-Signature", "", "hex"),
		id:         list{"{header.X-Razorpay-Event-Id}"},
		event:      list{"{json.event}"},
		habits:     Habits{WithoutID: Digest, RetriesFor: day},
		// At the top, created_at is the event's. The entity has its own.
		copies: copyRules{datedBy: list{"{json.created_at}"}},
		eventPrefixes: words(`invoice. order. payment. payment.dispute. payment.downtime. payment_link. payout. qr_code.
			refund. settlement. subscription. transfer. virtual_account.`),
	},
	"lemonsqueezy": {
		title: "Lemon Squeezy", secret: "the webhook's signing secret", evidence: sender.Documentation,
		note:       "It retries for only about three minutes.",
		signatures: inHeader("X-Signature", "", "hex"),
		event:      list{"{json.meta.event_name}"},
		habits:     Habits{NoBudget: true, WithoutID: Digest, RetriesFor: 3 * time.Minute, Ack: emptyOK},
		copies: copyRules{
			datedBy:         list{"{json.data.attributes.updated_at}"},
			repeatingEvents: list{"subscription_updated", "subscription_payment_failed", "license_key_updated"},
		},
		eventPrefixes: words("license_key_ order_ subscription_ subscription_payment_"),
	},
	"coinbase_commerce": {
		title: "Coinbase Commerce", secret: "the webhook's shared secret", evidence: sender.SDK,
		note:          "Coinbase Business signs in another way.",
		signatures:    inHeader("X-CC-Webhook-Signature", "", "hex"),
		id:            list{"{json.event.id}"},
		event:         list{"{json.event.type}"},
		habits:        Habits{RetriesDiffer: true, RetriesFor: 3 * day, Ack: emptyOK},
		eventPrefixes: words("charge: invoice:"),
	},
	"paystack": {
		title: "Paystack", secret: "the API secret key, `sk_…`", evidence: sender.Documentation,
		signatures: []Signature{{Algorithm: "hmac-sha512", From: list{"{header.X-Paystack-Signature}"}}},
		event:      list{"{json.event}"},
		habits:     Habits{WithoutID: Digest, RetriesFor: 3 * day, Ack: emptyOK},
		// These happen once to an object. Two partial refunds of one amount can look alike.
		copies: copyRules{datedEvents: words(`charge.success charge.dispute.create invoice.create paymentrequest.success
			subscription.create transfer.success transfer.reversed`)},
		eventPrefixes: words(`charge. charge.dispute. customeridentification. dedicatedaccount. invoice. paymentrequest.
			refund. subscription. transfer.`),
	},
	"gocardless": {
		title: "GoCardless", secret: "the endpoint's secret", evidence: sender.SDK,
		note:       "A delivery is a batch, and a retry may have another body: go by each event's `id`.",
		signatures: inHeader("Webhook-Signature", "", "hex"),
		habits:     Habits{NoBudget: true, WithoutID: Digest},
		copies:     copyRules{datedBy: list{"{json.events.0.id}"}},
	},
	"checkout_com": {
		title: "Checkout.com", secret: "the workflow's signature key", evidence: sender.Documentation,
		signatures:    inHeader("Cko-Signature", "", "hex"),
		id:            list{"{json.id}"},
		event:         list{"{json.type}"},
		habits:        Habits{NoBudget: true, WithoutID: Digest},
		eventPrefixes: words("authentication_ dispute_ payment_"),
	},
	"revolut": {
		title: "Revolut", secret: "the webhook's signing secret, `wsk_…`", evidence: sender.Example,
		signatures: []Signature{{
			From: list{"{header.Revolut-Signature}"}, Separator: ",", Prefix: "v1=",
			Timestamp: list{"{header.Revolut-Request-Timestamp}"}, TimestampFormat: "milliseconds",
			Signed: "v1.{timestamp}.{body}",
		}},
		event:  list{"{json.event}"},
		habits: Habits{NoBudget: true, WithoutID: Digest, RetriesFor: 35 * time.Minute},
		// The Business API's events have a time. The Merchant API's hold only a type and an order's id.
		copies:        copyRules{datedBy: list{"{json.timestamp}"}, datedEvents: list{"ORDER_COMPLETED", "ORDER_CANCELLED"}},
		eventPrefixes: words("DISPUTE_ ORDER_ ORDER_PAYMENT_ PAYOUT_ SUBSCRIPTION_"),
	},
	"wise": {
		title: "Wise", secret: "Wise's published public key, for production or the sandbox", evidence: sender.Example,
		note: "Wise signs for all its customers with one key, so `subscription` says which deliveries are yours. Its " +
			"test on registering is answered whatever that is set to: start with any value, then put in the id that " +
			"Wise gives.",
		settings: []sender.Setting{{Name: wiseSubscription, Meaning: "the subscription's id", Required: true, Many: true}},
		signatures: []Signature{{
			Algorithm: "rsa-sha256", From: list{"{header.X-Signature-SHA256}"}, Encoding: "base64",
			admit: admitWiseSubscription, prepare: addWiseSubscription,
		}},
		id:            list{"{header.X-Delivery-Id}"},
		event:         list{"{json.event_type}"},
		habits:        Habits{NoBudget: true, RetriesDiffer: true, WithoutID: Digest, RetriesFor: 14 * day, Ack: emptyOK},
		copies:        copyRules{datedBy: list{"{json.sent_at}"}},
		eventPrefixes: words("balances# cards# profiles# transfers#"),
		handshakes: []handshake{
			{unsigned: true, when: []condition{equals("{header.X-Test-Notification}", "true")}, answer: constant(emptyOK)},
		},
	},
	"xero": {
		title: "Xero", secret: "the app's webhook key", evidence: sender.Documentation,
		note:       "A delivery is a batch.",
		signatures: inHeader("X-Xero-Signature", "", "base64"),
		habits:     Habits{WithoutID: Digest, RetriesFor: day, Ack: emptyOK, BareAnswers: true},
		copies:     copyRules{datedBy: list{"{json.lastEventSequence}"}},
		handshakes: []handshake{answerEmptyBatch},
	},
	"quickbooks": {
		title: "QuickBooks Online", secret: "the app's verifier token", evidence: sender.Documentation,
		note:       "A delivery is a batch.",
		signatures: inHeader("Intuit-Signature", "", "base64"),
		habits:     Habits{NoBudget: true, WithoutID: Digest, Ack: emptyOK},
		// CloudEvents have ids. The older format has only each entity's last change, in whole seconds.
		copies: copyRules{datedBy: list{"{json.0.id}"}},
	},
	"woocommerce": {
		title: "WooCommerce", secret: "the webhook's secret", evidence: sender.Documentation,
		note: "It never retries, and disables a webhook that keeps failing. Different events can share a body and a " +
			"delivery id.",
		signatures: []Signature{{
			From: list{"{header.X-WC-Webhook-Signature}"}, Encoding: "base64", readSecret: decodeAsWordPress,
		}},
		event:         list{"{header.X-WC-Webhook-Topic}"},
		habits:        Habits{NoBudget: true, WithoutID: Unchecked, RetriesFor: neverRetried, Ack: emptyOK},
		eventPrefixes: words("action. coupon. customer. order. product. subscription."),
		handshakes: []handshake{
			{unsigned: true, when: []condition{isWooCommercePing}, answer: constant(emptyOK)},
		},
	},
})

const wiseSubscription = "subscription"

func admitWiseSubscription(s *scope) *Error {
	id := s.JSON("subscription_id")
	if slices.ContainsFunc(s.settings[wiseSubscription], func(ours string) bool { return strings.EqualFold(ours, id) }) {
		return nil
	}
	return refuse(KeyNotBound, "Wise signed this for the subscription %.64q: if that is yours, add it to subscription", id)
}

// addWiseSubscription makes a test delivery ours, unless it names a subscription.
func addWiseSubscription(s *scope) {
	if !s.KeepBody && s.JSON("subscription_id") == "" {
		_ = setJSON(s.Request, list{"subscription_id"}, s.settings[wiseSubscription][0]) // a body with no room is signed as it is
	}
}

var wordPressEntities = strings.NewReplacer("&amp;", "&", "&#038;", "&", "&lt;", "<", "&gt;", ">",
	"&quot;", `"`, "&#039;", "'", "&#39;", "'", "&#x27;", "'", "&apos;", "'")

func decodeAsWordPress(secret string) (string, error) { return wordPressEntities.Replace(secret), nil }

var wooCommercePing = regexp.MustCompile(`^webhook_id=\d+$`)

// isWooCommercePing goes by the bytes, since the ping may have no content type.
func isWooCommercePing(s *scope) bool { return wooCommercePing.Match(s.Body) }
