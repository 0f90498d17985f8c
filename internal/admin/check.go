package admin

import (
	"cmp"
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// Check has the server take an unsigned POST through its routes, to each endpoint's own URL.
var Check = Operation[struct{}, CheckResult]{http.MethodPost, Prefix + "check", http.StatusOK}

// A CheckResult has an entry for each URL.
type CheckResult struct {
	Checks []Checked `json:"checks"`
}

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
	if c.Refused = c.Code != ""; c.Refused {
		return c
	}
	if c.Cause = "the answer is not a refusal of Hookwall's"; status/100 == 3 {
		c.Cause = "it is redirected, which senders do not follow: use the final URL"
	}
	return c
}

// A Checker checks the configuration's endpoints.
type Checker func(context.Context) []Checked

func (s *Server) check(ctx context.Context, _ struct{}) (CheckResult, error) {
	return CheckResult{append([]Checked{}, s.Check(ctx)...)}, nil
}
