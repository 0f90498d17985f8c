package storetest

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A script has one step on each line, and comments that start with #:
//
//	claim <name> [id|guard|nonce|token|note=<value>[/<ttl>]]... [body=<text>] [per_body] [by_path]
//		[variant=] [path=] [name=] [endpoint=] [at=<seconds>] [for_id=] [for_guard=] [seek_id|seek_guard|seek_once|seek_note=] -> <result>
//	keep <name> [<status> <content type> <content encoding> <body>]
//	release|refund <name>
//	forget <id> -> <receipts>
//	purge <endpoint>
//	edit_replies <old body> <new body>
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

func runScripts(t *testing.T, open func(*testing.T) Subject, pattern string) {
	files, err := fs.Glob(scripts, pattern)
	if len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(path.Base(file), ".txt"), func(t *testing.T) {
			text, err := scripts.ReadFile(file)
			check(t, err)
			p := &player{t: t, subject: open(t), claims: map[string]dedupe.Claim{}, messages: map[string]ulid.ULID{}, leased: map[store.JobID]bool{}}
			p.start = p.subject.Now().Truncate(time.Second)
			for i, line := range strings.Split(string(text), "\n") {
				step, want, _ := strings.Cut(line, "->")
				words := strings.Fields(step)
				if len(words) == 0 || words[0][0] == '#' {
					continue
				}
				if got, err := p.play(words); err != nil || got != strings.TrimSpace(want) {
					t.Fatalf("%s:%d: %s\ngot %q, error %v", file, i+1, line, got, err)
				}
				p.subject.Disturb(len(p.claims)+len(p.leased) == 0)
			}
		})
	}
}

// A player plays one script.
type player struct {
	t        *testing.T
	subject  Subject
	start    time.Time
	elapsed  time.Duration
	claims   map[string]dedupe.Claim
	messages map[string]ulid.ULID
	leased   map[store.JobID]bool
	// fields are the words after the current step's argument that it has not read yet.
	fields []string
}

func (p *player) play(words []string) (string, error) {
	verb := map[string]func(string) (string, error){
		"claim": p.claim, "keep": p.keep, "release": p.release, "refund": p.refund, "forget": p.forget, "advance": p.advance,
		"purge": p.purge, "edit_replies": p.editReplies, "replace": p.replace,
		"add": p.add, "lease": p.lease, "settle": p.settle, "update": p.update, "get": p.get, "list": p.list,
		"counts": p.counts, "pause": p.setPaused(true), "resume": p.setPaused(false),
	}[words[0]]
	if verb == nil || len(words) < 2 {
		return "", errors.New("a step needs a known verb and an argument")
	}
	p.fields = words[2:]
	result, err := verb(words[1])
	if err == nil && len(p.fields) > 0 {
		err = fmt.Errorf("unknown fields %v", p.fields)
	}
	return result, err
}

// take reads a field, and reports whether the step has it.
func (p *player) take(name string) (value string, given bool) {
	for i, word := range p.fields {
		if field, value, _ := strings.Cut(word, "="); field == name {
			p.fields = slices.Delete(p.fields, i, i+1)
			return value, true
		}
	}
	return "", false
}

func (p *player) field(name string) string {
	value, _ := p.take(name)
	return value
}

func (p *player) flag(name string) bool {
	_, given := p.take(name)
	return given
}

func (p *player) number(name string, usual int64) int64 {
	n, err := strconv.ParseInt(cmp.Or(p.field(name), fmt.Sprint(usual)), 10, 64)
	check(p.t, err)
	return n
}

func (p *player) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	check(p.t, err)
	return d
}

func (p *player) mark(name string, kind dedupe.Kind) dedupe.Mark {
	text, given := p.take(name)
	if !given {
		return dedupe.Mark{}
	}
	value, ttl, _ := strings.Cut(text, "/")
	return mark(kind, value, p.duration(cmp.Or(ttl, "1h")))
}

func (p *player) key(name string, kind dedupe.Kind) dedupe.Key { return p.mark(name, kind).Key }

func (p *player) tag(name string) dedupe.Tag {
	if text, given := p.take(name); given {
		return dedupe.NewTag(text)
	}
	return ""
}

func (p *player) advance(text string) (string, error) {
	p.elapsed += p.duration(text)
	p.subject.Advance(p.duration(text))
	p.subject.Expire()
	return "", nil
}

func (p *player) forget(id string) (string, error) {
	receipts, err := p.subject.Forget(p.t.Context(), key(dedupe.IDKind, id))
	return strconv.Itoa(receipts), err
}

func (p *player) purge(endpoint string) (string, error) {
	return "", p.subject.Purge(p.t.Context(), endpoint)
}

func (p *player) editReplies(old string) (string, error) {
	edited := strings.Join(p.fields, " ")
	p.fields = nil
	return "", p.subject.EditReplies(p.t.Context(), func(body []byte) []byte {
		if string(body) != old {
			return nil
		}
		return []byte(edited)
	})
}

func (p *player) claim(name string) (string, error) {
	if p.claims[name] != nil {
		return "", fmt.Errorf("%s is held already", name)
	}
	const id, guard = dedupe.IDKind, dedupe.GuardKind
	found := claim(p.t, p.subject, dedupe.Delivery{
		ID: p.mark("id", id), Guard: p.mark("guard", guard), Nonce: p.mark("nonce", dedupe.NonceKind), Token: p.mark("token", dedupe.TokenKind),
		Body: digest(p.field("body")), PerBody: p.flag("per_body"), ByPath: p.flag("by_path"),
		Facts: dedupe.Facts{
			Variant: p.tag("variant"), Path: p.tag("path"), Name: dedupe.NewName(p.field("name")), Arrived: p.number("at", 0), Endpoint: p.tag("endpoint"),
		},
		Note: dedupe.Note{Mark: p.mark("note", id), For: cmp.Or(p.key("for_id", id), p.key("for_guard", guard))},
		Seek: dedupe.Seek{ID: p.key("seek_id", id), Guard: p.key("seek_guard", guard), Once: p.key("seek_once", id), Note: p.key("seek_note", id)},
	})
	if found.Claim != nil {
		p.claims[name] = found.Claim
	}
	return describe(found), nil
}

func (p *player) held(name string) dedupe.Claim {
	if p.claims[name] == nil {
		p.t.Fatalf("%s is not held", name)
	}
	return p.claims[name]
}

func (p *player) refund(name string) (string, error) { return "", p.held(name).Refund(p.t.Context()) }

func (p *player) release(name string) (string, error) {
	defer delete(p.claims, name)
	return "", p.held(name).Release(p.t.Context())
}

func (p *player) keep(name string) (string, error) {
	defer delete(p.claims, name)
	reply, err := parseReply(p.fields)
	p.fields = nil
	check(p.t, p.held(name).Keep(p.t.Context(), reply))
	if reply != nil {
		// The store must have its own copy.
		clear(reply.Body)
		clear(reply.Header)
	}
	return "", err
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
