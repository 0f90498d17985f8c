package console

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

const (
	noticeParameter = "notice"
	// noticeFor keeps a secret from lingering if the browser never comes for it.
	noticeFor = 5 * time.Minute
)

// A notice tells the next page how an action ended.
type notice struct {
	Text, Detail string
	// Doubtful marks an action that went only part of the way, or whose end is unknown.
	Failed, Doubtful bool
	Notes            []string
	// Causes may quote a stranger, so they are never shown as prose.
	Causes []string
	// URL and Secret are there to be copied.
	URL, Secret string
	// Reply and Delivery are a test's.
	Reply, Delivery string
	// Form is what was typed, if that needs mending.
	Form url.Values
	// Repeat is where Form can safely be sent again, after its answer was lost.
	Repeat string
}

// keyField holds a form's idempotency key, which makes it safe to send twice.
const keyField = "idempotency_key"

// Key returns the idempotency key for a page's form. After a lost answer it stays the same, so that the form repeats safely too.
func (n notice) Key() string {
	if n.Repeat != "" {
		return n.Form.Get(keyField)
	}
	return rand.Text()
}

// failureOf tells of an action's error.
func (c *console) failureOf(r *http.Request, err error) notice {
	n := notice{Failed: true, Text: "That did not work.", Detail: err.Error(), Form: r.PostForm}
	lost, hasKey := errors.Is(err, admin.ErrMayHaveGoneThrough), r.PostForm.Has(keyField)
	if lost {
		n.Failed, n.Doubtful, n.Text = false, true, "The answer was lost, so it may have gone through."
		n.Detail = strings.TrimSuffix(n.Detail, "; "+admin.ErrMayHaveGoneThrough.Error())
		n.Notes = []string{"See whether it has, before you repeat it."}
	}
	// A repeat that did not even reach Caddy must keep its key too.
	if _, refused := errors.AsType[*admin.Problem](err); hasKey && (lost || !refused) {
		n.Repeat, n.Notes = c.link(r.URL.Path), []string{"It is safe to repeat: it takes effect only once, and you are shown its result."}
	}
	return n
}

// notices are each shown once. Only their ids travel in a URL.
type notices struct{ byID sync.Map }

func (all *notices) put(n notice) (id string) {
	id = rand.Text()
	all.byID.Store(id, n)
	time.AfterFunc(noticeFor, func() { all.byID.Delete(id) })
	return id
}

func (all *notices) take(id string) notice {
	held, _ := all.byID.LoadAndDelete(id)
	n, _ := held.(notice)
	return n
}
