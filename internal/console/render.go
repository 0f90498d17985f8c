package console

import (
	"bytes"
	"errors"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

// A view is what a page's template gets.
type view struct {
	Server string
	Query  url.Values
	Notice notice
	Data   any
}

// After returns the link to another page of the same list. An empty cursor gives the first.
func (v view) After(cursor string) string {
	query := maps.Clone(v.Query)
	query.Set("after", cursor)
	return "?" + query.Encode()
}

// Filtered reports whether anything narrows the page's list.
func (v view) Filtered() bool {
	for name := range v.Query {
		if v.Query.Get(name) != "" {
			return true
		}
	}
	return false
}

// parseTemplates joins each page to the layout and the shared parts.
func (c *console) parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("_layout.html").Funcs(template.FuncMap{
		"link": c.link, "text": visible, "prose": prose, "moment": moment, "plural": english.Plural,
		"number": humanize.Comma, "queued": queued, "seconds": seconds, "tone": tone, "statusText": http.StatusText,
		"alert": c.alert, "remarks": remarks, "cause": cause, "condition": condition, "words": words, "anyKept": anyKept,
		"today": func() string { return time.Now().Format(time.DateOnly) },
		"size":  func(bytes int64) string { return humanize.IBytes(uint64(bytes)) },
		"zone":  func() string { return time.Now().Format("MST") },
		"list":  func(items ...string) []string { return items },
	}).ParseFS(files, "templates/_*.html"))
	pages, _ := fs.Glob(files, "templates/[a-z]*.html") // the pattern is valid
	byName := map[string]*template.Template{}
	for _, file := range pages {
		byName[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, file))
	}
	return byName
}

func (c *console) render(w http.ResponseWriter, r *http.Request, status int, name string, data any) {
	query := r.URL.Query()
	n := c.notices.take(query.Get(noticeParameter))
	query.Del(noticeParameter)
	var out bytes.Buffer
	if err := c.templates[name].Execute(&out, view{c.server, query, n, data}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // a browser that has left needs no answer
}

type failure struct {
	Cause string
	// Passing is set if the page may work later.
	Passing bool
}

func (c *console) fail(w http.ResponseWriter, r *http.Request, err error) {
	if p := mistake(err); p != nil {
		c.render(w, r, p.Status, "failure", failure{Cause: p.Detail})
	} else {
		c.render(w, r, http.StatusBadGateway, "failure", failure{err.Error(), true})
	}
}

// mistake returns the problem with what was asked for, if that is what err is.
func mistake(err error) *admin.Problem {
	if p, ok := errors.AsType[*admin.Problem](err); ok && (p.Status == http.StatusBadRequest || p.Status == http.StatusNotFound) {
		return p
	}
	return nil
}
