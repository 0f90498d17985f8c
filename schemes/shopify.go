package schemes

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

var _ = register(map[string]preset{
	"shopify": {
		title: "Shopify", secret: "the app's client secret", evidence: sender.SDK,
		signs: "{body}; of a GET of `fetch_stock` or `fetch_tracking_numbers`, {query}",
		signatures: []Signature{
			{
				From: shopifySignature, Encoding: "base64", chosen: func(s *scope) bool { return s.Method != http.MethodGet },
				admit: admitShopifyBody,
			},
			{
				From: shopifySignature, Encoding: "base64", chosen: isShopifyFetch, Signed: "{query}{body}",
				// Its body is empty.
				amend: func(s *scope, verdict *Verdict) { verdict.Content = []byte(s.urlParts().query) },
			},
		},
		id: list{"{header.X-Shopify-Webhook-Id}", "{header.Shopify-Webhook-Id}"},
		event: list{
			"{header.X-Shopify-Topic}", "{header.Shopify-Topic}/{header.Shopify-Action}", "{header.Shopify-Topic}",
		},
		habits: Habits{
			Methods: list{http.MethodPost, http.MethodGet}, ContentTypes: jsonOrXML, SharesBodies: true,
			// A callback has no id, and is not known to be retried. Its body can be the same for
			// every shop, so the next one must not pass for a retry. Webhooks, which are retried, have ids.
			WithoutID: Digest, NoBudget: true, RetriesFor: neverRetried,
			ReadsReply: true, IgnoresReply: isShopifyWebhook,
		},
		inline: "requests without a topic: the callbacks of carrier and fulfillment services, and Flow actions",
		// The event's time and the shop are in headers, and include_fields can leave any field out. So a body
		// needs an id, which no other shop has, and a topic that happens once to it or that sets its updated_at.
		copies: copyRules{
			datedWith: []sender.Dating{
				{
					Events: words(`orders/create orders/delete draft_orders/create refunds/create tender_transactions/create
						fulfillments/create fulfillment_events/create disputes/create customers/create customers/delete
						products/create products/delete subscription_billing_attempts/success`),
					Fields: list{"{json.id}"},
				},
				{
					Events: words(`orders/paid orders/cancelled orders/fulfilled orders/partially_fulfilled orders/updated
						draft_orders/update fulfillments/update disputes/update customers/update products/update carts/create carts/update
						checkouts/create checkouts/update collections/create inventory_items/create inventory_items/update`),
					Fields: list{"{json.id}", "{json.updated_at}"},
				},
				{Events: list{"order_transactions/create"}, Fields: list{"{json.id}", "{json.status}"}},
				{Events: list{"orders/edited"}, Fields: list{"{json.order_edit.id}"}},
				{
					Events: list{"app_subscriptions/update"},
					Fields: list{"{json.app_subscription.admin_graphql_api_id}", "{json.app_subscription.updated_at}"},
				},
			},
			repeatsIf:     func(r *Request) bool { return r.Header.Get("X-Shopify-Test") == "true" },
			repeatsIfText: "a test notification",
			asJSON:        topOfXML,
		},
		// The Events format has topics without a slash, in the singular, so shop is not listed.
		eventPrefixes: words(`app/ app_purchases_one_time/ app_subscriptions/ bulk_operations/ carts/ channels/ checkouts/
			collection_listings/ collection_publications/ collections/ companies/ company_contact_roles/ company_contacts/
			company_locations/ customer_groups/ customer_payment_methods/ customers/ discounts/ disputes/ domains/
			draft_orders/ fulfillment_events/ fulfillment_orders/ fulfillments/ inventory_items/ inventory_levels/ locales/
			locations/ markets/ metaobjects/ order_transactions/ orders/ payment_schedules/ payment_terms/ product_feeds/
			product_listings/ product_publications/ products/ profiles/ refunds/ returns/ reverse_deliveries/
			reverse_fulfillment_orders/ scheduled_product_listings/ segments/ selling_plan_groups/
			subscription_billing_attempts/ subscription_billing_cycle_edits/ subscription_billing_cycles/
			subscription_contracts/ tax_services/ tender_transactions/ themes/ variants/`),
	},
})

var shopifySignature = list{"{header.X-Shopify-Hmac-Sha256}", "{header.Shopify-Hmac-Sha256}"}

func isShopifyWebhook(r *Request) bool {
	return r.Header.Get("X-Shopify-Topic") != "" || r.Header.Get("Shopify-Topic") != ""
}

// startsAsQuery tells the queries that Shopify signs from its bodies, which are JSON or XML.
// One secret signs both, and merchants see the signature of the query that opens the app.
var startsAsQuery = regexp.MustCompile(`^[\w%][^=&\s]{0,200}=`)

func admitShopifyBody(s *scope) *Error {
	if startsAsQuery.Match(s.Body) {
		return &Error{InvalidSignature, "the body is a query that Shopify signed for a merchant's browser, and no webhook: this is a forgery"}
	}
	return nil
}

// isShopifyFetch picks the two GETs by which Shopify asks a fulfillment service.
// A query that opens the app has host or code, so it is not taken for one.
func isShopifyFetch(s *scope) bool {
	if s.Method != http.MethodGet || len(s.Body) > 0 || !startsAsQuery.MatchString(s.urlParts().query) {
		return false
	}
	name, _, _ := strings.Cut(path.Base(s.urlParts().path), ".")
	query := s.query()
	return slices.Contains(list{"fetch_stock", "fetch_tracking_numbers"}, name) &&
		query.Has("shop") && !query.Has("host") && !query.Has("code")
}

// topOfXML is the asJSON of a webhook in XML: the root's children, named as in JSON.
func topOfXML(r *Request) []byte {
	if !bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("<")) {
		return nil
	}
	var root struct {
		Children []struct {
			XMLName xml.Name
			Text    string `xml:",chardata"`
		} `xml:",any"`
	}
	if xml.Unmarshal(r.Body, &root) != nil {
		return nil
	}
	fields := map[string]string{}
	for _, child := range root.Children {
		fields[strings.ReplaceAll(child.XMLName.Local, "-", "_")] = strings.TrimSpace(child.Text)
	}
	object, _ := json.Marshal(fields) // strings always encode
	return object
}
