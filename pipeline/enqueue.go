package pipeline

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// keyNotStored stands for Call.Credential. It is part of the storage format.
const keyNotStored = "url-key-not-stored"

// chooseWay keeps a request inline if the sender reads its reply. A duplicate of such a one needs that reply too.
func (x *exchange) chooseWay() *stop {
	readsReply := x.readsReply()
	x.toQueue = x.config.Queue != nil && !readsReply
	x.onDuplicate = cmp.Or(x.config.OnDuplicate, when(readsReply, replayFirst), acceptDuplicate)
	return nil
}

func (x *exchange) readsReply() bool {
	return x.habits.ReadsReply && (x.habits.IgnoresReply == nil || !x.habits.IgnoresReply(&x.request))
}

// enqueue acknowledges a delivery once it is on disk.
func (x *exchange) enqueue() *stop {
	o := &x.Outcome
	delivery := queue.Delivery{Endpoint: x.config.Name, SenderID: o.Key, Event: o.Event}
	id, answer, err := x.Queue.Add(x.r.Context(), x.claim, delivery, x.storedRequest(), x.config.Queue)
	if errors.Is(err, queue.ErrFull) {
		return &stop{code: unavailable, cause: "the queue is full: check the application, drop dead letters, or raise max_size"}
	} else if err != nil {
		return storeFailed(err)
	}
	x.claim, o.Result, o.Delivery = nil, Queued, id.String()
	o.StoreError = x.hangUp.keep(nil)
	if answer != nil {
		reply := &recorder{ResponseWriter: x.w, bare: x.habits.BareAnswers}
		maps.Copy(reply.Header(), answer.Header())
		reply.WriteHeader(answer.Status)
		_, _ = reply.Write(answer.Body) // a sender that has left needs no answer
		o.Status = reply.status
		return nil
	}
	accepted := &stop{reply: x.acknowledgement(jsonReply(http.StatusAccepted, `{"status":"accepted","id":"`+o.Delivery+`"}`))}
	o.Status = accepted.httpStatus()
	x.answer(accepted)
	return nil
}

func (x *exchange) storedRequest() *queue.Request {
	header := maps.Clone(x.r.Header)
	for _, name := range [...]string{"Cookie", "Connection", "Upgrade", "Expect", "Trailer", "Content-Length"} {
		delete(header, name)
	}
	if x.verdict.SecretHeader != "" {
		header[x.verdict.SecretHeader] = []string{queue.NotStored}
	}
	o := &x.Outcome
	stored := &queue.Request{
		Method: x.r.Method, Host: x.r.Host, Target: sender.Target(x.r, x.Target), Path: cmp.Or(x.Path, x.r.URL.EscapedPath()),
		TLS: x.r.TLS != nil, RemoteAddr: x.r.RemoteAddr, Header: header, Body: x.request.Body,
		Scheme: o.Scheme, ID: o.ID, Timestamp: o.Timestamp, Signed: o.Signed, Slot: o.Slot,
		Stored: x.dropBody,
	}
	if local, known := x.r.Context().Value(http.LocalAddrContextKey).(net.Addr); known {
		stored.LocalAddr = local.String()
	}
	if x.Credential != "" {
		replaceInURLs(stored, x.Credential, keyNotStored)
	}
	return stored
}

// replaceInURLs covers the headers too, into which proxies copy the URL.
func replaceInURLs(stored *queue.Request, from, to string) {
	stored.Target, stored.Path = strings.ReplaceAll(stored.Target, from, to), strings.ReplaceAll(stored.Path, from, to)
	for name, values := range stored.Header {
		for i, value := range values {
			if strings.Contains(value, from) {
				// The values are shared with the request that is being answered.
				stored.Header[name] = slices.Clone(stored.Header[name])
				stored.Header[name][i] = strings.ReplaceAll(value, from, to)
			}
		}
	}
}
