package plain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// get returns the error of reading a URL whose query is a secret.
func get(url string) error {
	response, err := http.Get(url + "/?token=secret")
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		_, err = io.ReadAll(response.Body)
	}
	return err
}

// answering starts a server that sends these bytes and hangs up, or resets the connection.
func answering(t *testing.T, raw string, reset bool) *httptest.Server {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, raw)
		if reset {
			_ = conn.(*net.TCPConn).SetLinger(0)
		}
		_ = conn.Close()
	}))
	t.Cleanup(s.Close)
	return s
}

func second[T any](_ T, err error) error { return err }

func TestRealErrorsAreSaidPlainly(t *testing.T) {
	closed, resets, plain := answering(t, "", false), answering(t, "", true), answering(t, "", false)
	closed.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	address := func(s *httptest.Server) string { return s.Listener.Addr().String() }
	silent, err := net.Dial("tcp", address(plain))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	_ = silent.SetDeadline(time.Unix(1, 0))
	missing := filepath.Join(t.TempDir(), "gone")
	refused := second(net.Dial("tcp", address(closed)))

	for _, c := range []struct {
		err  error
		want string
	}{
		{get(closed.URL), "nothing listens at " + address(closed)},
		{caddyhttp.Error(http.StatusBadGateway, refused), "nothing listens at " + address(closed)},
		{errors.New("the store failed: " + refused.Error() + "; it is tried again"), "the store failed: nothing listens at " + address(closed) + "; it is tried again"},
		{get(resets.URL), address(resets) + " broke the connection off"},
		{get(plain.URL), "the connection was closed without an answer"},
		{caddyhttp.Error(http.StatusBadGateway, io.EOF), "the connection was closed without an answer"},
		{get(answering(t, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart", false).URL), "the data broke off before its end"},
		{get(answering(t, "SSH-2.0\r\n", false).URL), "the answer is not HTTP"},
		{get(strings.Replace(plain.URL, "http", "https", 1)), "the other side does not speak TLS"},
		{get(untrusted.URL), "its certificate is not from a trusted authority"},
		{second(silent.Read(make([]byte, 1))), address(plain) + " did not answer in time"},
		{second((&net.Dialer{Deadline: time.Unix(1, 0)}).Dial("tcp", address(plain))), address(plain) + " did not take the connection in time"},
		{second(net.Dial("unix", missing)), "there is no socket at " + missing},
		{&net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "no such host", Name: "app", Server: "127.0.0.11:53"}}, "the name app is not in the DNS"},
		{&net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "server misbehaving", Name: "app"}}, "the DNS gave no answer for app"},
		{fmt.Errorf("waiting for the key: %w", context.DeadlineExceeded), "waiting for the key: it took too long"},
		{context.Canceled, "it was called off"},
		{second(os.Open(missing)), missing + ": no such file or directory"},
		{json.Unmarshal([]byte(`{"A":"x"}`), new(struct{ A int })), "the JSON has a value of the wrong kind (string)"},
		{json.Unmarshal([]byte(`<html>`), new(int)), "it is not JSON"},
		{second(strconv.Atoi("1d")), `"1d" is not a number that fits here`},
		{errors.New("the queue is full: raise max_size for THEOFFICE"), "the queue is full: raise max_size for THEOFFICE"},
	} {
		if got := Error(c.err); got != c.want || Text(got) != got {
			t.Errorf("%v:\n got %s\nwant %s", c.err, got, c.want)
		}
	}
}
