package storetest

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// A script has one step on each line, and comments that start with #:
//
//	claim <name> [id|guard|nonce|token|note=<value>[/<ttl>]]... [body=<text>] [per_body] [by_path]
//		[variant=] [path=] [name=] [at=<seconds>] [for_id=] [for_guard=] [seek_id|seek_guard|seek_once|seek_note=] -> <result>
//	keep <name> [<status> <content type> <content encoding> <body>]
//	release|refund <name>
//	forget <id> -> <receipts>
//	advance <duration>
//
// A TTL is 1h unless given, and a note's key is that of an id. A result is a state,
// then for a receipt with a time "by <key> at <seconds> [name]", then any reply as keep
// has it. In a reply, - is an empty field and the body may hold Go's escapes.
//
//go:embed testdata
var scripts embed.FS

// notKept is a header of every scripted reply. No store may give it to another sender.
const notKept = "Set-Cookie"

// A step plays one line of a script.
type step func(words []string) (result string, err error)

func runScripts(t *testing.T, open func(*testing.T) Subject) {
	playScripts(t, "testdata/*.txt", func(t *testing.T) step {
		p := player{t, open(t), map[string]dedupe.Claim{}}
		return func(words []string) (string, error) {
			result, err := p.play(words)
			p.subject.Disturb(len(p.claims) == 0)
			return result, err
		}
	})
}

func playScripts(t *testing.T, pattern string, begin func(*testing.T) step) {
	files, err := fs.Glob(scripts, pattern)
	if len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(path.Base(file), ".txt"), func(t *testing.T) {
			text, err := scripts.ReadFile(file)
			check(t, err)
			play := begin(t)
			for i, line := range strings.Split(string(text), "\n") {
				step, want, _ := strings.Cut(line, "->")
				words := strings.Fields(step)
				if len(words) == 0 || words[0][0] == '#' {
					continue
				}
				if got, err := play(words); err != nil || got != strings.TrimSpace(want) {
					t.Fatalf("%s:%d: %s\ngot %q, error %v", file, i+1, line, got, err)
				}
			}
		})
	}
}

type player struct {
	t       *testing.T
	subject Subject
	claims  map[string]dedupe.Claim
}

func (p player) play(words []string) (result string, err error) {
	if len(words) < 2 {
		return "", fmt.Errorf("%s needs an argument", words[0])
	}
	verb, name, held := words[0], words[1], p.claims[words[1]]
	switch {
	case verb == "advance":
		by, err := time.ParseDuration(name)
		p.subject.Advance(by)
		return "", err
	case verb == "forget":
		receipts, err := p.subject.Forget(p.t.Context(), key(dedupe.IDKind, name))
		return strconv.Itoa(receipts), err
	case verb == "claim" && held == nil:
		d, err := parseDelivery(words[2:])
		found := claim(p.t, p.subject, d)
		if found.Claim != nil {
			p.claims[name] = found.Claim
		}
		return describe(found), err
	case verb == "refund" && held != nil:
		return "", held.Refund(p.t.Context())
	case verb == "release" && held != nil:
		delete(p.claims, name)
		return "", held.Release(p.t.Context())
	case verb == "keep" && held != nil:
		delete(p.claims, name)
		reply, err := parseReply(words[2:])
		check(p.t, held.Keep(p.t.Context(), reply))
		if reply != nil {
			// The store must have its own copy.
			clear(reply.Body)
			clear(reply.Header)
		}
		return "", err
	}
	return "", fmt.Errorf("cannot %s %s", verb, name)
}

func parseDelivery(words []string) (d dedupe.Delivery, err error) {
	marks := map[string]struct {
		kind dedupe.Kind
		mark *dedupe.Mark
	}{
		"id": {dedupe.IDKind, &d.ID}, "guard": {dedupe.GuardKind, &d.Guard},
		"nonce": {dedupe.NonceKind, &d.Nonce}, "token": {dedupe.TokenKind, &d.Token}, "note": {dedupe.IDKind, &d.Note.Mark},
	}
	keys := map[string]struct {
		kind dedupe.Kind
		key  *dedupe.Key
	}{
		"for_id": {dedupe.IDKind, &d.Note.For}, "for_guard": {dedupe.GuardKind, &d.Note.For},
		"seek_id": {dedupe.IDKind, &d.Seek.ID}, "seek_guard": {dedupe.GuardKind, &d.Seek.Guard},
		"seek_once": {dedupe.IDKind, &d.Seek.Once}, "seek_note": {dedupe.IDKind, &d.Seek.Note},
	}
	for _, word := range words {
		field, value, _ := strings.Cut(word, "=")
		switch target, isMark := marks[field]; {
		case isMark:
			value, ttlText, _ := strings.Cut(value, "/")
			ttl, err := time.ParseDuration(cmp.Or(ttlText, "1h"))
			if err != nil {
				return d, err
			}
			*target.mark = mark(target.kind, value, ttl)
		case field == "body":
			d.Body = digest(value)
		case keys[field].key != nil:
			*keys[field].key = key(keys[field].kind, value)
		case field == "variant":
			d.Variant = dedupe.NewTag(value)
		case field == "path":
			d.Path = dedupe.NewTag(value)
		case field == "name":
			d.Name = dedupe.NewName(value)
		case field == "at":
			if d.Arrived, err = strconv.ParseInt(value, 10, 64); err != nil {
				return d, err
			}
		case word == "by_path":
			d.ByPath = true
		case word == "per_body":
			d.PerBody = true
		default:
			return d, fmt.Errorf("unknown field %s", word)
		}
	}
	return d, nil
}

func parseReply(words []string) (*message.Reply, error) {
	if len(words) == 0 {
		return nil, nil
	}
	if len(words) != 4 {
		return nil, fmt.Errorf("a reply has 4 fields, not %d", len(words))
	}
	for i, word := range words {
		if word == "-" {
			words[i] = ""
		}
	}
	status, statusErr := strconv.Atoi(words[0])
	body, bodyErr := strconv.Unquote(`"` + words[3] + `"`)
	header := http.Header{"Content-Type": {words[1]}, "Content-Encoding": {words[2]}, notKept: {"session=1"}}
	return &message.Reply{Status: status, Header: header, Body: []byte(body)}, cmp.Or(statusErr, bodyErr)
}

func describe(found dedupe.Result) string {
	text, reply := stateNames[found.State], found.Reply
	if first := found.First; first.Arrived != 0 {
		text = strings.TrimSpace(fmt.Sprintf("%s by %s at %d %s", text, byNames[found.By], first.Arrived, first.Name))
	}
	if reply == nil {
		return text
	}
	body := strconv.Quote(string(reply.Body))
	return fmt.Sprintf("%s %d %s %s %s%s", text, reply.Status, cmp.Or(reply.Header.Get("Content-Type"), "-"),
		cmp.Or(reply.Header.Get("Content-Encoding"), "-"), cmp.Or(body[1:len(body)-1], "-"), reply.Header.Get(notKept))
}
