package gateway

import (
	"cmp"
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/internal/site"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// Checked is how an unsigned POST was answered.
type Checked struct {
	Endpoint string `json:"endpoint,omitempty"`
	URL      string `json:"url,omitempty"`
	// Refused says that Hookwall refused it, with Code. Otherwise Cause says what happened.
	Refused bool   `json:"refused"`
	Status  int    `json:"status,omitempty"`
	Code    string `json:"code,omitempty"`
	Cause   string `json:"cause,omitempty"`
}

// NewChecked judges the answer to a request that pipeline.MakeProbe made.
func NewChecked(url string, status int, header http.Header, body []byte) Checked {
	// A server that writes nothing answers 200.
	c := Checked{URL: url, Status: cmp.Or(status, http.StatusOK), Code: pipeline.RefusalOf(header, body)}
	c.Refused = c.Code != ""
	if !c.Refused && status/100 == 3 {
		c.Cause = "it is redirected, which senders do not follow: use the final URL"
	} else if !c.Refused {
		c.Cause = "the answer is not a refusal of Hookwall's"
	}
	return c
}

// Check takes an unsigned POST through the routes to each directive's own URL.
func (r *Running) Check(caller context.Context) []Checked {
	ctx := site.WithoutValues{Context: caller}
	all := []Checked{}
	for _, d := range r.Catalog.All {
		for _, at := range d.Endpoints {
			all = appendNew(all, check(ctx, at, d.sampleKey))
		}
	}
	return all
}

func check(ctx context.Context, at *routing.Endpoint, key string) Checked {
	unknown := Checked{Endpoint: at.Name, Cause: "its URL cannot be told from the routes: give it as an argument"}
	r, err := site.NewRequest(ctx, at, key)
	if err != nil {
		return unknown
	}
	url, answer := sender.URL(r, "", ""), forward.NewRecorder(nil, keptReply)
	pipeline.MakeProbe(r)
	site.Serve(at.Server, answer, r)
	checked := NewChecked(url, answer.Reply.Status, answer.Header(), answer.Reply.Body)
	checked.Endpoint = at.Name
	switch {
	case checked.Refused:
	case at.Observes:
		checked.Cause = "the endpoint only observes"
	case at.Entry == "":
		return unknown
	case at.Path == "":
		checked.Cause += "; if the endpoint's matcher asks for more than this URL, give the real one as an argument"
	}
	return checked
}
