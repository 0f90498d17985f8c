package pipeline

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const (
	// outageRetry is the Retry-After of a 503 that has no better estimate.
	outageRetry = 5 * time.Second
	// drainLimit is how long the server may wait for the rest of a refused body.
	drainLimit = 2 * time.Second
	maxDrained = 16 << 10
	// maxAcceptLanguage bounds the parsing that a refused client can ask for.
	maxAcceptLanguage = 256

	problemType = "application/problem+json"
)

var (
	duplicateReply = jsonReply(http.StatusOK, `{"status":"duplicate"}`)
	ignoredReply   = jsonReply(http.StatusOK, `{"status":"ignored"}`)
)

func jsonReply(status int, body string) *schemes.Reply {
	return &schemes.Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

// acknowledgement returns the 2xx that the sender insists on, or else ours.
func (x *exchange) acknowledgement(ours *schemes.Reply) *schemes.Reply {
	return cmp.Or(x.habits.Ack, ours)
}

func (s *stop) httpStatus() int {
	if s.reply != nil {
		return s.reply.Status
	}
	return cmp.Or(s.status, problems[s.code].status)
}

// answer writes Hookwall's own response.
func (x *exchange) answer(s *stop) {
	header := x.w.Header()
	// A handler that failed before its status may have left these behind.
	delete(header, "Content-Encoding")
	delete(header, "Content-Length")
	header["X-Content-Type-Options"] = []string{"nosniff"}
	if !x.bodyRead && x.r.ContentLength != 0 && x.r.ProtoMajor == 1 {
		x.setReadDeadline(time.Now().Add(drainLimit))
		// On a connection that it keeps, net/http waits for the rest of the body
		// before it answers. For a small, unread one that costs less than a new connection.
		if x.buffer != nil || x.r.ContentLength < 0 || x.r.ContentLength > maxDrained {
			header.Set("Connection", "close")
		}
	}
	body := ""
	if s.reply != nil {
		// A nil content type keeps net/http from guessing one.
		header["Content-Type"] = nil
		for name, values := range s.reply.Header {
			header[name] = slices.Clone(values)
		}
		body = s.reply.Body
	} else if !x.habits.BareAnswers || s.httpStatus() != http.StatusUnauthorized || x.r.Header.Get("Accept") == problemType {
		body = x.describeProblem(header, s)
	}
	if body != "" {
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	x.w.WriteHeader(s.httpStatus())
	_, _ = io.WriteString(x.w, body) // a sender that has left needs no answer
}

// describeProblem sets the headers of an RFC 9457 document, and returns it.
func (x *exchange) describeProblem(header http.Header, s *stop) string {
	status, wait := s.httpStatus(), s.wait
	switch {
	case s.code == handlerRefused: // the handler has set what goes with its status
	case s.code == inProgress:
		wait = time.Second
	case status == http.StatusServiceUnavailable:
		wait = outageRetry
	case status == http.StatusUnauthorized && x.habits.Challenge != "":
		header.Set("WWW-Authenticate", x.habits.Challenge)
	case status == http.StatusMethodNotAllowed:
		header.Set("Allow", strings.Join(x.config.Methods, ", "))
	}
	if wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	}
	tongue := chooseLanguage(x.r.Header.Get("Accept-Language"))
	header["Content-Type"], header["Content-Language"] = []string{problemType}, []string{languages[tongue]}
	header["Vary"] = append(header["Vary"], "Accept-Language")
	// These texts are ours, and a test holds that none needs escaping.
	return `{"title":"` + cmp.Or(titles[status][tongue], http.StatusText(status)) + `","status":` + strconv.Itoa(status) +
		`,"code":"` + string(s.code) + `","detail":"` + problems[s.code].detail[tongue] + `"}`
}

// chooseLanguage returns a position in languages. It takes only a language that
// was asked for: a matcher would offer Slovak for Czech, or Russian for Ukrainian.
func chooseLanguage(accepted string) int {
	if accepted == "" || len(accepted) > maxAcceptLanguage {
		return 0
	}
	best, bestWeight := 0, float32(0)
	// One by one, since the parser gives up on a whole list for one unknown tag.
	for item := range strings.SplitSeq(strings.ToLower(accepted), ",") {
		tags, weights, _ := language.ParseAcceptLanguage(item)
		if len(tags) == 0 || weights[0] <= bestWeight {
			continue
		}
		base, _, _ := tags[0].Raw()
		if i := slices.Index(languages[:], base.String()); i >= 0 {
			best, bestWeight = i, weights[0]
		}
	}
	return best
}
