package logmask

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	token  = `to"ken<0123456789>`
	urlKey = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4f"
	digest = "0123456789abcdef0123456789abcdef"
)

func newMask() *Mask {
	m := New()
	m.HideValue(token + "\n")
	m.HideValue("short")
	m.HideHeader("X-Gitlab-Token")
	m.HideParameter("verify_token")
	m.HideURLKeys("/webhooks/", len(urlKey))
	return m
}

func jsonCore(to io.Writer) zapcore.Core {
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{MessageKey: "msg"})
	return zapcore.NewCore(encoder, zapcore.AddSync(to), zapcore.InfoLevel)
}

// headerValues and request have the shapes in which Caddy logs them.
type headerValues []string

func (values headerValues) MarshalLogArray(to zapcore.ArrayEncoder) error {
	for _, value := range values {
		to.AppendString(value)
	}
	return nil
}

type request struct {
	uri, header string
	values      headerValues
}

func (r request) MarshalLogObject(to zapcore.ObjectEncoder) error {
	to.AddString("uri", r.uri)
	return to.AddObject("headers", zapcore.ObjectMarshalerFunc(func(to zapcore.ObjectEncoder) error {
		return to.AddArray(r.header, r.values)
	}))
}

func TestTexts(t *testing.T) {
	m := newMask()
	for text, want := range map[string]string{
		"/webhooks/" + urlKey:                           "/webhooks/REDACTED",
		"https://a.example/Webhooks/" + digest + "/x?y": "https://a.example/Webhooks/REDACTED/x?y",
		"/webhooks/" + urlKey[1:]:                       "/webhooks/REDACTED",
		"/webhooks/%41" + urlKey[1:] + ".json":          "/webhooks/REDACTED.json",
		"/webhook//" + urlKey + "/" + urlKey:            "/webhook//REDACTED/REDACTED",
		"/login?next=%2fwebhooks%2F" + urlKey:           "/login?next=%2fwebhooks%2FREDACTED",
		"/m?hub.verify_token=a&x=1&hub_verify_token=b":  "/m?hub.verify_token=REDACTED&x=1&hub_verify_token=REDACTED",
		"Bearer " + token + token + ".":                 "Bearer REDACTEDREDACTED.",
	} {
		if got := m.text(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{
		"", "/webhooks/stripe", "/avatars/" + digest + ".png", "/docs/" + urlKey + "x", "id " + urlKey, "a short text",
		token[:len(token)-1], "/m?verify_token=&x=1", "100%", "%2",
	} {
		if got := m.text(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
		if allocations := testing.AllocsPerRun(1, func() { m.text(text) }); allocations > 0 {
			t.Errorf("%s takes %v allocations", text, allocations)
		}
	}
	m.HideURLKeys("/", len(urlKey))
	if got := m.text("/" + digest + "/ForgottenPasswordController"); got != "/REDACTED/ForgottenPasswordController" {
		t.Errorf("with keys at the root, got %s", got)
	}
}

func TestEveryKindOfField(t *testing.T) {
	path := "/webhooks/" + urlKey
	nested := zapcore.ArrayMarshalerFunc(func(to zapcore.ArrayEncoder) error {
		to.AppendByteString([]byte(token))
		return errors.Join(to.AppendObject(request{uri: path, header: "A"}), to.AppendArray(headerValues{token}), to.AppendReflected(token))
	})
	for want, field := range map[string]zap.Field{
		`"f":"a REDACTED"`:                    zap.String("f", "a "+token),
		`"f":"b REDACTED"`:                    zap.ByteString("f", []byte("b "+token)),
		`"error":"POST /webhooks/REDACTED"`:   zap.Error(errors.New("POST " + path)),
		`"f":"/webhooks/REDACTED"`:            zap.Stringer("f", &url.URL{Path: path}),
		`"f":"<nil>"`:                         zap.Stringer("f", (*url.URL)(nil)),
		`"f":["a","REDACTED"]`:                zap.Strings("f", []string{"a", token}),
		`"HTTP_X_GITLAB_TOKEN":"REDACTED"`:    zap.String("HTTP_X_GITLAB_TOKEN", "wrong"),
		`"header":"X-Gitlab-Token"`:           zap.String("header", "X-Gitlab-Token"),
		`"f":{"X-Gitlab-Token":["REDACTED"]}`: zap.Any("f", http.Header{"X-Gitlab-Token": {"wrong"}}),
		`"f":{"A":["REDACTED","REDACTED"],"N":9007199254740993}`: zap.Any("f", struct {
			A []string
			N int64
		}{[]string{token, "short"}, 1<<53 + 1}),
		`"f":{"B":"b","A":"a"}`: zap.Any("f", struct{ B, A string }{"b", "a"}),
		`"f":{"uri":"/webhooks/REDACTED","headers":{"x-gitlab-token":["REDACTED","REDACTED"]}}`: zap.Object("f",
			request{path, "x-gitlab-token", headerValues{"old", "wrong"}}),
		`"uri":"/","headers":{"Referer":["/webhooks/REDACTED"]}`:                                   zap.Inline(request{"/", "Referer", headerValues{path}}),
		`"f":["REDACTED",{"uri":"/webhooks/REDACTED","headers":{"A":[]}},["REDACTED"],"REDACTED"]`: zap.Array("f", nested),
	} {
		var out bytes.Buffer
		logger := zap.New(newMask().Wrap(jsonCore(&out)))
		logger.Info(token, field)
		logger.With(field).Info(token)
		logger.WithLazy(field).Named("lazy").Info(token)
		logger.Debug("below the level", field)
		if want = strings.Repeat(`{"msg":"REDACTED",`+want+"}\n", 3); out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	}
}

func TestAHeaderKeepsItsTypeAndTheRequestItsValues(t *testing.T) {
	values := headerValues{"wrong"}
	masked, sameType := newMask().array("X-Gitlab-Token", values).(headerValues)
	if !sameType || masked[0] != Redacted || values[0] != "wrong" {
		t.Errorf("%q became %q", values, masked)
	}
}

func TestSamplingStillApplies(t *testing.T) {
	var out bytes.Buffer
	logger := zap.New(newMask().Wrap(zapcore.NewSamplerWithOptions(jsonCore(&out), time.Hour, 2, 0)))
	for range 5 {
		logger.Info(token)
	}
	if want := strings.Repeat(`{"msg":"REDACTED"}`+"\n", 2); out.String() != want {
		t.Errorf("got %s", &out)
	}
}

func TestCovers(t *testing.T) {
	open, masked := jsonCore(io.Discard), New().Wrap(jsonCore(io.Discard))
	if !Covers(zap.New(zapcore.NewTee(masked, masked))) || Covers(zap.New(zapcore.NewTee(open, masked))) {
		t.Error("a logger is covered only if each of its cores is")
	}
}

func TestManySecretsLearntWhileLogging(t *testing.T) {
	m := New()
	var workers sync.WaitGroup
	for worker := range uint64(4) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(worker, 0))
			for i := range 500 {
				// They share their head, and each starts a longer one.
				secret := fmt.Sprintf("whsec_00%x", random.Uint64())
				m.HideValue(secret)
				m.HideValue(secret + "-longer")
				m.HideHeader(fmt.Sprint("X-", worker, "-", i))
				if got := m.text("a " + secret + "-longer, " + secret + "-"); got != "a REDACTED, REDACTED-" {
					t.Errorf("got %s", got)
				}
				if !m.hidesHeader(fmt.Sprint("x_", worker, "_", i)) {
					t.Error("a header is forgotten")
				}
			}
		})
	}
	workers.Wait()
}

// BenchmarkProxiedRequest measures what reverse_proxy does for each request, logged or not.
func BenchmarkProxiedRequest(b *testing.B) {
	page := zap.Object("request", zapcore.ObjectMarshalerFunc(func(to zapcore.ObjectEncoder) error {
		to.AddString("uri", "/products/shoes/1234?colour=blue&size=42")
		for _, header := range browserHeaders {
			_ = to.AddArray("Accept-Language", header) // which cannot fail
		}
		return nil
	}))
	crowded := newMask()
	for i := range 100_000 {
		crowded.HideValue(fmt.Sprintf("%016x%016x", uint64(i)*0x2545f4914f6cdd1d, i))
	}
	for name, core := range map[string]zapcore.Core{
		"plain": jsonCore(io.Discard), "masked": newMask().Wrap(jsonCore(io.Discard)), "100000 keys": crowded.Wrap(jsonCore(io.Discard)),
	} {
		b.Run(name, func(b *testing.B) {
			for logger := zap.New(core); b.Loop(); {
				logger.With(page)
			}
		})
	}
}

var browserHeaders = []zapcore.ArrayMarshaler{
	headerValues{"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
	headerValues{"text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
	headerValues{"https://shop.example.com/products/shoes?page=2"}, headerValues{"gzip, deflate, br, zstd"},
	headerValues{"en-GB,en;q=0.9"}, headerValues{"203.0.113.7"}, headerValues{"https"}, headerValues{"shop.example.com"},
}
