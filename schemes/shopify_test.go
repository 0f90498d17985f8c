package schemes

import (
	"crypto"
	"testing"
)

func TestShopifySignsTheQueryOfAFetch(t *testing.T) {
	get := func(target, signed string) wire {
		return wire("GET https://a.example/in/" + target + "\nX-Shopify-Hmac-Sha256: " + wireBase64(crypto.SHA256, signed) + "\n\n")
	}
	const query, opening = "shop=a.myshopify.com&sku=tea&timestamp=1", "host=YQ&shop=a.myshopify.com&timestamp=1"
	const body = `{"note":"&shop=b.myshopify.com&"}`
	valid := get("fetch_stock.json?"+query, query)
	checkWires(t, wireKeyring(t, "shopify", Key{Secret: wireSecret}, nil), []wireCase{
		{"stock", valid, "body"},
		{"tracking numbers", valid.with("fetch_stock.json", "fetch_tracking_numbers"), "body"},
		{"another shop", valid.with("shop=a", "shop=b"), ""},
		{"another path", valid.with("fetch_stock", "orders"), ""},
		{"a POST", valid.with("GET", "POST"), ""},
		{"a part of the query moved to the body", valid.with("timestamp=1", "timestamp=") + "1", ""},
		{"a webhook's body and signature", get("fetch_stock.json?"+query, "{}") + "{}", ""},
		{"a webhook's body as the query", get("fetch_stock.json?"+body, body), ""},
		{"the query that opens the app, as a body", get("", opening).with("GET", "POST") + opening, ""},
		{"the query that opens the app", get("fetch_stock.json?"+opening, opening), ""},
	})
}
