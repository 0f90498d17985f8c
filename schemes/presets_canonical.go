package schemes

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// These senders sign a rearranged request, which takes a little code.
var _ = register(map[string]preset{
	"mailchimp_transactional": {
		title: "Mailchimp Transactional (Mandrill)", secret: "the webhook's key", evidence: sender.Documentation,
		signs: "{url}, then each form field's name and value, sorted",
		note:  "The URL must be exactly the one registered: set `public_url` behind a proxy.",
		signatures: []Signature{{
			Algorithm: "hmac-sha1", From: list{"{header.X-Mandrill-Signature}"}, Encoding: "base64",
			Signed: "{url}{body}", messages: mandrillMessages,
			// A form has many spellings, and each must count as the same delivery.
			amend:   func(s *scope, verdict *Verdict) { verdict.Content = sortedFields(s) },
			explain: explainByLimit(fromForm),
		}},
		habits: Habits{ContentTypes: list{formType}, MaxBody: largestMail, NoBudget: true, WithoutID: Digest, Ack: emptyOK},
		// Each event of a batch has its time.
		copies: copyRules{datedBy: list{"{form.mandrill_events}"}},
		handshakes: []handshake{
			answerHead,
			{unsigned: true, when: []condition{equals("{form.mandrill_events}", "[]")}, answer: constant(emptyOK)},
		},
	},
	"hubspot": {
		title: "HubSpot", secret: "the app's client secret", evidence: sender.SDK,
		note: "Only the v3 signature counts. Set `public_url` behind a proxy. The retry of a batch has another body, so it is " +
			"not recognised as a duplicate: go by each event's `eventId`. A card's request is never taken for a retry.",
		signatures: []Signature{{
			From: list{"{header.X-HubSpot-Signature-V3}"}, Encoding: "base64",
			Timestamp: list{"{header.X-HubSpot-Request-Timestamp}"}, TimestampFormat: "milliseconds",
			Signed: "{method}{url}{body}{timestamp}", messages: hubspotMessages,
			amend: amendHubSpot,
		}},
		habits: Habits{
			// Workflows, cards and UI extensions choose their method, and use the reply. An app's batches do not.
			Methods: anyMethod, ContentTypes: jsonOrForm, Bodyless: true,
			ReadsReply: true, IgnoresReply: func(r *Request) bool { return r.document().Find("0") != nil },
			NoBudget: true, GivesUpOn4xx: true, RetriesDiffer: true, RetriesFor: 3 * 24 * time.Hour, WithoutID: Digest,
			// Cards and UI extensions name the user who is looking, and who wants a fresh answer next time.
			AwaitsNoRetry: func(r *Request) bool { return r.query().Has("userId") },
		},
		inline: "the requests of workflows, cards and UI extensions",
		// A workflow's webhook holds only the object, whose times are not the event's.
		copies: copyRules{datedBy: list{"{json.0.eventId}", "{json.callbackId}"}},
	},
	"contentful": {
		title: "Contentful", secret: "the space's webhook signing secret, or the app's", evidence: sender.SDK,
		signs: "{method}, {uri}, the headers that X-Contentful-Signed-Headers lists, and {body}, one to a line",
		signatures: []Signature{{
			From:      list{"{header.X-Contentful-Signature}"},
			Timestamp: list{"{header." + contentfulTimestamp + "}"}, TimestampFormat: "milliseconds",
			Signed:   "{method}{uri}{timestamp}{body}",
			messages: contentfulMessages, prepare: listContentfulHeaders, amend: amendContentful,
		}},
		id:    list{"{header." + contentfulID + "}"},
		event: list{"{header." + contentfulTopic + "}"},
		habits: Habits{
			// A transformation chooses the method and the content type, and any JSON value as the body.
			Methods: anyMethod, ContentTypes: jsonOrForm, AnyPayload: true,
			NoBudget: true, GivesUpOn4xx: true, SharesBodies: true, WithoutID: Digest,
			Headers: list{http.CanonicalHeaderKey(contentfulList)},
		},
		copies: copyRules{datedBy: list{"{json.sys.updatedAt}"}},
		eventPrefixes: list{
			"ContentManagement.", "ContentManagement.Asset.", "ContentManagement.ContentType.", "ContentManagement.Entry.",
		},
	},
	"mercado_pago": {
		title: "Mercado Pago", secret: "the application's secret signature", evidence: sender.SDK,
		signs: "`id:{query.data.id};request-id:{header.X-Request-Id};ts:{timestamp};`, less any part that is absent",
		note: "The body is not signed, but the URL's `data.id` is, and the body's must agree with it. Fetch that " +
			"resource from the API, and trust nothing else.",
		signatures: []Signature{{
			From: list{"{header.X-Signature}"}, Separator: ",", Prefix: "v1=", Timestamp: list{"{item.ts}"},
			Signed:   "id:{query.data.id};request-id:{header.X-Request-Id};ts:{timestamp};",
			messages: mercadoPagoMessages, prepare: addMercadoPagoResource, amend: amendMercadoPago,
			explain: explainByLimit(fromJSON, fromQuery),
		}},
		id:    list{"{header.X-Request-Id}"},
		event: list{"{json.type}", "{query.type}"},
		habits: Habits{
			// It does not say that it signs a retry afresh.
			Tolerance: 97 * time.Hour, RetriesFor: 4 * 24 * time.Hour,
			NoBudget: true, WithoutID: Digest, Ack: emptyOK,
		},
		// The body's id is the notification's. Its date_created is the resource's.
		copies: copyRules{datedBy: list{"{json.id}"}},
	},
})

func mandrillMessages(s *scope) []message {
	fields := sortedFields(s)
	if fields == nil {
		return nil
	}
	for _, values := range s.fields() {
		if len(values) > 1 {
			return nil
		}
	}
	return []message{{[]byte(s.URL), fields}}
}

var hubspotUnescapes = strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
	"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";")

func hubspotMessages(s *scope) (messages []message) {
	spellings := list{hubspotUnescapes.Replace(s.URL), s.URL}
	// Escaping the question mark would hide a signed query from the application.
	if strings.Contains(s.urlParts().path, "%3F") {
		spellings = spellings[1:]
	}
	for _, spelling := range slices.Compact(spellings) {
		messages = append(messages, message{[]byte(s.Method + spelling), s.Body, []byte(s.timestamp)})
	}
	return messages
}

// amendHubSpot tells requests without a body apart by their URL, in one spelling.
func amendHubSpot(s *scope, verdict *Verdict) {
	if len(s.Body) == 0 {
		verdict.Content = []byte(s.Method + hubspotUnescapes.Replace(s.URL))
	}
}

// Contentful signs these names in lower case.
const (
	contentfulList      = "x-contentful-signed-headers"
	contentfulTimestamp = "x-contentful-timestamp"
	contentfulID        = "x-contentful-idempotency-key"
	contentfulTopic     = "x-contentful-topic"
)

// contentfulHeaders returns, sorted, the signed headers that the request has.
// The list itself and the timestamp are always signed.
func contentfulHeaders(s *scope, more ...string) []string {
	names := strings.Split(strings.ToLower(strings.ReplaceAll(s.Header.Get(contentfulList), " ", "")), ",")
	names = slices.DeleteFunc(append(names, more...), func(name string) bool { return s.Header.Values(name) == nil })
	return slices.Compact(slices.Sorted(slices.Values(append(names, contentfulList, contentfulTimestamp))))
}

func contentfulMessages(s *scope) []message {
	u := s.urlParts()
	target := u.path
	if u.query != "" {
		target += "?" + percentEncode(u.query, componentMarks)
	}
	headers := contentfulHeaders(s)
	for i, name := range headers {
		headers[i] += ":" + strings.TrimSpace(strings.Join(s.Header.Values(name), ", "))
	}
	head := strings.Join(list{s.Method, percentEncode(target, uriMarks), strings.Join(headers, ";"), ""}, "\n")
	return []message{{[]byte(head), s.Body}}
}

func listContentfulHeaders(s *scope) {
	s.Header.Set(contentfulList, strings.Join(contentfulHeaders(s, "content-type", contentfulID, contentfulTopic), ","))
}

func amendContentful(s *scope, verdict *Verdict) {
	names := contentfulHeaders(s)
	verdict.Signed |= ID.when(slices.Contains(names, contentfulID)) | Event.when(slices.Contains(names, contentfulTopic))
	for i, name := range names {
		names[i] = http.CanonicalHeaderKey(name)
	}
	verdict.SignedHeaders = names
}

const mercadoPagoResource = "data.id"

// asPHPKey makes of a query's key what PHP does.
var asPHPKey = strings.NewReplacer(".", "_", " ", "_", "[", "_")

func mercadoPagoMessages(s *scope) (messages []message) {
	query := s.query()
	resource := query.Get(mercadoPagoResource)
	if strings.Contains(resource+s.Header.Get("X-Request-Id"), ";") || s.isForm() ||
		s.hidesJSON("data", "id") || s.limitOn(fromQuery) != nil {
		return nil
	}
	for key := range query {
		if key != mercadoPagoResource && strings.EqualFold(asPHPKey.Replace(key), "data_id") {
			return nil
		}
	}
	// Applications read the body's copy, which is not signed.
	if copied := s.document().Find("data", "id"); copied != nil && resource != "" && !strings.EqualFold(copied.Text(), resource) {
		return nil
	}
	// The SDK signs the resource's id as it is, and the documentation in lower case.
	for _, spelling := range slices.Compact(list{resource, strings.ToLower(resource)}) {
		messages = append(messages, message{[]byte(mercadoPagoManifest(s, spelling))})
	}
	return messages
}

func mercadoPagoManifest(s *scope, resource string) (manifest string) {
	for _, part := range [...][2]string{{"id", resource}, {"request-id", s.Header.Get("X-Request-Id")}, {"ts", s.timestamp}} {
		if part[1] != "" {
			manifest += part[0] + ":" + part[1] + ";"
		}
	}
	return manifest
}

func addMercadoPagoResource(s *scope) {
	if resource := s.JSON("data", "id"); resource != "" && !s.query().Has(mercadoPagoResource) {
		s.setQuery(mercadoPagoResource, resource)
	}
}

func amendMercadoPago(s *scope, verdict *Verdict) {
	verdict.Token = mercadoPagoManifest(s, strings.ToLower(s.query().Get(mercadoPagoResource)))
	// The SDK reads seconds, and the documentation also shows milliseconds.
	const millisecondDigits = 13
	if len(s.timestamp) >= millisecondDigits {
		verdict.Timestamp, _ = timestampFormats["milliseconds"].parse(s.timestamp) // it has parsed as seconds
	}
}
