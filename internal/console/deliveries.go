package console

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

const strandedFix = "`caddy hookwall deliveries replay --to <endpoint>` gives them to another"

type deliveriesPage struct {
	admin.Deliveries
	search
}

func filterOf(r *http.Request) admin.Filter {
	term := func(name string) admin.Term { return admin.Term(field(r, name)) }
	return admin.Filter{Endpoint: term("endpoint"), State: term("state"), Event: term("event"), SenderID: term("sender_id")}
}

func (c *console) deliveries(r *http.Request) (p deliveriesPage, err error) {
	p.Deliveries, err = admin.ListDeliveries.Call(r.Context(), c.client, admin.DeliveriesQuery{
		Filter: filterOf(r), After: field(r, "after"), Limit: pageSize,
	})
	p.search, err = c.newSearch(r, err)
	return p, err
}

type deliveryPage struct {
	admin.DeliveryDetail
	Body body
}

func (c *console) delivery(r *http.Request) (deliveryPage, error) {
	d, err := admin.GetDelivery.Call(r.Context(), c.client, admin.DeliveryQuery{ID: r.PathValue("id"), Reveal: field(r, "reveal") != ""})
	slices.Reverse(d.History)
	return deliveryPage{d, formatBody(d.Request.Headers.Get("Content-Type"), d.Request.Body)}, err
}

// downloadBody never lets a browser render what a sender wrote.
func (c *console) downloadBody(w http.ResponseWriter, r *http.Request) {
	d, err := admin.GetDelivery.Call(r.Context(), c.client, admin.DeliveryQuery{ID: r.PathValue("id")})
	if d.Unreadable != "" {
		err = &admin.Problem{Status: http.StatusNotFound, Code: "not_found", Detail: d.Unreadable}
	}
	if err != nil {
		c.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.ID + ".body"}))
	_, _ = w.Write(d.Request.Body) // a browser that has left needs no answer
}

func (c *console) replay(r *http.Request) (string, notice, error) {
	id := r.PathValue("id")
	batch, err := admin.Replay.Call(r.Context(), c.client, admin.ReplayRequest{Selection: admin.Selection{IDs: []string{id}}})
	return c.link("/deliveries/" + id), notice{Text: "Replayed. The application is offered it again now."}, oneChanged(batch, err)
}

func (c *console) drop(r *http.Request) (string, notice, error) {
	id := r.PathValue("id")
	if err := oneChanged(admin.Drop.Call(r.Context(), c.client, admin.Selection{IDs: []string{id}})); err != nil {
		return c.link("/deliveries/" + id), notice{}, err
	}
	return c.link("/deliveries"), notice{Text: "Dropped " + id + "."}, nil
}

func oneChanged(batch admin.Batch, err error) error {
	switch {
	case err != nil || batch.Changed > 0:
		return err
	case batch.Stranded > 0:
		return errors.New("its endpoint is not in the configuration: " + strandedFix)
	case batch.Damaged > 0:
		return errors.New("its stored request is damaged: have the sender resend it")
	}
	return errors.New("the delivery is gone: it was dropped, or has expired")
}

func (c *console) replayMatching(r *http.Request) (string, notice, error) {
	request := admin.ReplayRequest{Selection: admin.Selection{Filter: filterOf(r), All: true}}
	to := c.link("/deliveries") + "?" + r.URL.Query().Encode()
	for changed, stranded, damaged := 0, 0, 0; ; {
		batch, err := admin.Replay.Call(r.Context(), c.client, request)
		changed, stranded, damaged = changed+batch.Changed, stranded+batch.Stranded, damaged+batch.Damaged
		if request.After = batch.Next; err == nil && batch.Next != "" {
			continue
		}
		n := notice{Text: "Replayed " + english.Plural(changed, "delivery", "deliveries") + "."}
		switch {
		case err != nil:
			err = fmt.Errorf("it stopped after %s: %w", english.Plural(changed, "delivery", "deliveries"), err)
		case stranded > 0:
			n.Failed, n.Detail = true, fmt.Sprintf("It left %d whose endpoint is not in the configuration: %s", stranded, strandedFix)
		case damaged > 0:
			n.Failed, n.Detail = true, fmt.Sprintf("It left %d whose stored request is damaged: have the sender resend them.", damaged)
		case changed == 0:
			n.Detail = "To replay what the application has taken already, choose the state “delivered”."
		}
		return to, n, err
	}
}
