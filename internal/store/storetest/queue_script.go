package storetest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A script in testdata/queue has these steps too:
//
//	add <message>,... [endpoint=] [to=<destination>,...] [size=] [max=] [event=] -> added|full <queue>
//	lease new|due|early [queue=] [after=<job>] [limit=] -> <job>...|none [until <time>]
//	settle <job> [state=] [due=<time>] [endpoint=] [not_early] [unchanged] -> <state>|gone
//	update <job> [state=] [due=<time>] [endpoint=] [not_early] [refuse] -> <state>|gone
//	replace <message> [size=]
//	get <job> -> <state> [as <the resend's message>]|gone
//	list oldest|newest [endpoint=] [state=] [sender=] [event=] [since=<time>] [until=<time>] [after=<job>] [limit=] -> <job>...
//	counts <queue> -> <counts>|none
//	pause|resume <queue>
//
// A job is <message>[/<destination>] and a queue <endpoint>[/<destination>]; in to=, the
// application is app. Add uses the claim that has a job's name, if one is held. A time is
// a duration from the script's start. The endpoint is orders and the size 100, unless given.

var picks = map[string]store.Pick{"new": store.New, "due": store.Due, "early": store.Early}

// nameOf returns a job's name in a script.
func nameOf(job store.Job) string {
	return strings.TrimSuffix(job.SenderID+"/"+job.ID.Destination, "/")
}

func namesOf(jobs []store.Job) string {
	var names []string
	for _, job := range jobs {
		names = append(names, nameOf(job))
	}
	return cmp.Or(strings.Join(names, " "), "none")
}

// id is the reverse of nameOf.
func (p *player) id(name string) store.JobID {
	message, destination, _ := strings.Cut(name, "/")
	return store.JobID{Message: p.messages[message], Destination: destination}
}

func (p *player) time(name string) time.Time {
	if text, given := p.take(name); given {
		return p.start.Add(p.duration(text))
	}
	return time.Time{}
}

func (p *player) setPaused(paused bool) func(string) (string, error) {
	return func(queue string) (string, error) {
		return "", p.subject.SetPaused(p.t.Context(), store.QueueOf(queue), paused)
	}
}

func (p *player) add(names string) (string, error) {
	job := store.Job{Endpoint: cmp.Or(p.field("endpoint"), "orders"), Event: p.field("event"), Size: p.number("size", 100), State: store.Pending}
	destinations, maxSize := strings.Split(p.field("to"), ","), p.number("max", roomy)
	var additions []store.Addition
	var claimed []string
	for name := range strings.SplitSeq(names, ",") {
		if _, known := p.messages[name]; !known {
			p.messages[name] = nthID(p.start.Add(p.elapsed), len(p.messages))
		}
		var jobs []store.NewJob
		for _, destination := range destinations {
			if destination == "app" {
				destination = store.App
			}
			job.ID, job.SenderID = store.JobID{Message: p.messages[name], Destination: destination}, name
			jobs, claimed = append(jobs, store.NewJob{Job: job, Claim: p.claims[nameOf(job)], MaxSize: maxSize}), append(claimed, nameOf(job))
		}
		additions = append(additions, additionOf(jobs...))
	}
	err := p.subject.Add(p.t.Context(), additions...)
	if full := new(store.FullError); errors.As(err, full) {
		return "full " + full.Queue.Key(), nil
	}
	for _, name := range claimed {
		delete(p.claims, name)
	}
	return "added", err
}

func (p *player) lease(name string) (string, error) {
	pick, known := picks[name]
	if !known {
		return "", errors.New("unknown pick")
	}
	leased, err := p.subject.Lease(p.t.Context(), store.LeaseRequest{
		Queue: store.QueueOf(cmp.Or(p.field("queue"), "orders")), Pick: pick, After: p.id(p.field("after")), Limit: int(p.number("limit", 1)),
	})
	for _, job := range leased.Jobs {
		p.leased[job.ID] = true
	}
	if len(leased.Jobs) == 0 && !leased.NextDue.IsZero() {
		return fmt.Sprint("none until ", leased.NextDue.Sub(p.start)), err
	}
	return namesOf(leased.Jobs), err
}

func (p *player) change() func(*store.Job) {
	if p.flag("unchanged") {
		return nil
	}
	state, endpoint, due := store.State(cmp.Or(p.field("state"), "pending")), p.field("endpoint"), p.time("due")
	retries := store.Retries{NotEarly: p.flag("not_early")}
	return func(job *store.Job) {
		job.State, job.Endpoint, job.Due, job.Retries = state, cmp.Or(endpoint, job.Endpoint), due, retries
	}
}

func (p *player) settle(name string) (string, error) {
	delete(p.leased, p.id(name))
	job, err := p.subject.Settle(p.t.Context(), p.id(name), p.change())
	if job == nil {
		return "gone", err
	}
	return string(job.State), err
}

func (p *player) update(name string) (string, error) {
	change, wanted := p.change(), !p.flag("refuse")
	changed, err := p.subject.Update(p.t.Context(), []store.JobID{p.id(name)}, func(job *store.Job) bool {
		change(job)
		return wanted
	})
	if len(changed) == 0 {
		return "gone", err
	}
	return string(changed[0].State), err
}

func (p *player) get(name string) (string, error) {
	job, encoded, err := p.subject.Get(p.t.Context(), p.id(name))
	if errors.Is(err, store.ErrNoJob) {
		return "gone", nil
	}
	if err == nil && !bytes.Equal(encoded, messageOf(job)) {
		err = errors.New("the message has changed")
	}
	for name, id := range p.messages {
		if id == job.ResentAs {
			return fmt.Sprint(job.State, " as ", name), err
		}
	}
	return string(job.State), err
}

func (p *player) replace(name string) (string, error) {
	job := store.Job{ID: p.id(name), Size: p.number("size", 100), SealedWith: "another key"}
	return "", p.subject.ReplaceMessage(p.t.Context(), job.ID.Message, messageOf(job), func(old *store.Job) { old.SealedWith = job.SealedWith })
}

func (p *player) list(order string) (string, error) {
	found, err := p.subject.List(p.t.Context(), store.Filter{
		Endpoint: p.field("endpoint"), SenderID: p.field("sender"), Event: p.field("event"), State: store.State(p.field("state")),
		Since: p.time("since"), Until: p.time("until"), NewestFirst: order == "newest", After: p.id(p.field("after")),
	}, int(p.number("limit", 100)))
	return namesOf(found), err
}

func (p *player) counts(queue string) (string, error) {
	all, err := p.subject.Counts(p.t.Context())
	for _, s := range all {
		if s.Queue != store.QueueOf(queue) {
			continue
		}
		text := fmt.Sprintf("pending=%d dead=%d bytes=%d delivered=%d/%d", s.Pending, s.Dead, s.Bytes, s.Delivered, s.DeliveredBytes)
		if !s.Oldest.IsZero() {
			text += fmt.Sprint(" oldest=", s.Oldest.Sub(p.start))
		}
		if s.Paused {
			text += " paused"
		}
		return text, err
	}
	return "none", err
}
