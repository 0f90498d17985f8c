package forward

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// A connection notes what a recorder relays. It compresses, as far as its header tells.
type connection struct {
	httptest.ResponseRecorder
	statuses []int
	written  string
	err      error
}

func (c *connection) WriteHeader(status int) {
	c.statuses = append(c.statuses, status)
	c.Header().Set("Content-Encoding", "gzip")
}

func (c *connection) Write(p []byte) (int, error) {
	c.written += string(p)
	return len(p), c.err
}

func (c *connection) FlushError() error {
	c.Flushed = true
	return c.err
}

func write(w http.ResponseWriter, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

func flush(w http.ResponseWriter) error { return http.NewResponseController(w).Flush() }

func TestWhatCountsAsAnAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		handler func(http.ResponseWriter)
		status  int
		relayed []int
	}{
		"nothing":           {func(http.ResponseWriter) {}, 0, nil},
		"an empty write":    {func(w http.ResponseWriter) { _ = write(w, "") }, 0, nil},
		"early hints":       {func(w http.ResponseWriter) { w.WriteHeader(103) }, 0, []int{103}},
		"a body":            {func(w http.ResponseWriter) { _ = write(w, "a") }, 200, []int{200}},
		"hints and a final": {func(w http.ResponseWriter) { w.WriteHeader(103); w.WriteHeader(299) }, 299, []int{103, 299}},
		"the first status":  {func(w http.ResponseWriter) { w.WriteHeader(302); w.WriteHeader(200); _ = write(w, "a") }, 302, []int{302}},
	} {
		sender := new(connection)
		for _, r := range []*Recorder{NewRecorder(nil, 10), NewRecorder(sender, 10)} {
			if c.handler(r); r.Reply.Status != c.status || r.Succeeded() != (c.status/100 == 2) {
				t.Errorf("%s: the status is %d, want %d", name, r.Reply.Status, c.status)
			}
		}
		if !slices.Equal(sender.statuses, c.relayed) || sender.Flushed {
			t.Errorf("%s: the sender got %v, want %v and no flush", name, sender.statuses, c.relayed)
		}
	}
}

func TestAFlushIsAnAnswerOnlyToASender(t *testing.T) {
	sender := new(connection)
	alone, relaying := NewRecorder(nil, 10), NewRecorder(sender, 10)
	if err := errors.Join(flush(alone), flush(relaying)); err != nil || alone.Reply.Status != 0 || alone.Succeeded() {
		t.Errorf("without a sender the status is %d, and the error %v", alone.Reply.Status, err)
	}
	if !relaying.Succeeded() || !slices.Equal(sender.statuses, []int{200}) || !sender.Flushed {
		t.Errorf("the sender got %v, want a 200 and a flush", sender.statuses)
	}
}

func TestAllIsRelayedAndTheStartIsKept(t *testing.T) {
	for keep, want := range map[int]string{0: "", 4: "abcd", 6: "abcdef", 7: "abcdef"} {
		sender := new(connection)
		r := NewRecorder(sender, keep)
		err := errors.Join(write(r, "abc"), write(r, "def"), flush(r))
		if err != nil || string(r.Reply.Body) != want || r.Cut != (keep < 6) || sender.written != "abcdef" || !sender.Flushed {
			t.Errorf("keeping %d: kept %q, cut %t, relayed %q, error %v", keep, r.Reply.Body, r.Cut, sender.written, err)
		}
	}
}

func TestAKeptReplyHasTheHeaderThatCameWithItsStatus(t *testing.T) {
	sender := new(connection)
	r := NewRecorder(sender, 10)
	r.Header().Set("Content-Type", "text/plain")
	r.WriteHeader(http.StatusOK)
	r.Header().Set("A-Trailer", "late")
	if kept := r.Reply.Header; len(kept) != 1 || kept.Get("Content-Type") != "text/plain" || len(sender.Header()) != 3 {
		t.Errorf("kept %v, and relayed %v", kept, sender.Header())
	}
}

func TestASenderThatLeftIsHiddenWhileTheReplyIsKept(t *testing.T) {
	gone := &connection{err: io.ErrClosedPipe}
	r := NewRecorder(gone, 4)
	if err := errors.Join(write(r, "abcd"), flush(r)); err != nil {
		t.Errorf("while the reply is kept: %v", err)
	}
	for _, r := range []*Recorder{r, NewRecorder(gone, 0)} {
		if write(r, "e") == nil || flush(r) == nil {
			t.Error("the error is hidden though no more is kept")
		}
	}
}

func TestWithoutASenderHandlersCanStillSetUpTheirConnection(t *testing.T) {
	c := http.NewResponseController(NewRecorder(nil, 0))
	if err := errors.Join(c.SetReadDeadline(time.Time{}), c.SetWriteDeadline(time.Time{}), c.EnableFullDuplex(), c.Flush()); err != nil {
		t.Error(err)
	}
	if _, _, err := c.Hijack(); !errors.Is(err, http.ErrNotSupported) {
		t.Errorf("hijacking gave %v", err)
	}
}

func TestExcerptsHideCredentials(t *testing.T) {
	padding := strings.Repeat("x", maxExcerpt-3)
	for _, c := range []struct{ name, value, reply, want string }{
		{"X-Token", "a/b&c", `a/b&c a%2Fb%26c a\/b&c a/b&amp;c a/b\u0026c`, "# # # # #"},
		{"Authorization", "Bearer secret", "Bearer secret, or secret", "Bearer #, or #"},
		{"Authorization", "Basic dXNlcjpwYXNz", "dXNlcjpwYXNz is user:pass", "# is user:#"},
		{"X-Token", "Token secret", "Token secret, or secret", "#, or #"},
		{"X-Token", "secret", padding + "secret", padding + "#"},
		{"X-Token", "", "a\xffb", "ab"},
	} {
		r := NewRecorder(nil, 100)
		r.HideHeader(c.name, c.value)
		_ = write(r, c.reply)
		if got := r.Excerpt(maxExcerpt, func(string) string { return "#" }); got != c.want {
			t.Errorf("hiding %q: got %q, want %q", c.value, got, c.want)
		}
	}
}
