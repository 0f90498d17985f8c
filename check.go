package hookwall

import (
	"context"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// check implements admin.Checker.
func (s *siteRoutes) check(caller context.Context) (all []admin.Checked) {
	ctx, cancel := ownContext(caller)
	defer cancel()
	for _, d := range s.directives {
		for _, at := range d.Endpoints {
			if checked := checkEndpoint(ctx, at); !slices.Contains(all, checked) {
				all = append(all, checked)
			}
		}
	}
	return all
}

func checkEndpoint(ctx context.Context, at *routing.Endpoint) admin.Checked {
	key := ""
	if _, isManaged := at.Handler.(*Managed); isManaged {
		key = strings.Repeat("x", endpoints.KeyLength)
	}
	untold := admin.Checked{Endpoint: at.Name, Cause: "its URL cannot be told from the routes: give it as an argument"}
	r, err := requestFor(ctx, at, key)
	if err != nil {
		return untold
	}
	url, answer := sender.URL(r, "", ""), queue.NewAnswer(keptReply)
	pipeline.MakeProbe(r)
	serveOwn(at.Server, answer, r)
	checked := admin.NewChecked(url, answer.Status, answer.Header(), answer.Body)
	if checked.Endpoint = at.Name; !checked.Refused && at.Observes {
		checked.Cause = "the endpoint only observes"
	} else if !checked.Refused && at.Entry == "" {
		return untold
	} else if !checked.Refused && at.Path == "" {
		checked.Cause += "; if the endpoint's matcher asks for more than this URL, give the real one as an argument"
	}
	return checked
}
