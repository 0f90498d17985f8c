package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// filesUnder returns the contents of all the files in a directory.
func filesUnder(t *testing.T, directory string) string {
	t.Helper()
	var all []byte
	must(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all = append(all, content...)
		return err
	}))
	return string(all)
}

func TestRequestsAndRepliesAreSealedAndTheirKeyRotates(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"embedded", "valkey"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			directory, app := t.TempDir(), startBackend(t)
			place := directory
			if kind == "valkey" {
				// The append-only file has all that the server was ever told to keep.
				place = valkeytest.Start(t, "dir "+directory, "appendonly yes", "appendfsync always").URL()
			}
			keyed := func(keys ...string) config {
				c := config{site: stripeEndpoint(queueBlock("retry_min 1h\nretry_max 1h")) +
					"hookwall /inline stripe {env.SECRET} {\non_duplicate replay\n}\n" + app.proxy}
				if c.global = "hookwall {\nstore " + kind + " " + place + "\n"; len(keys) > 0 {
					c.global += "encryption_key " + strings.Join(keys, " ") + "\n"
				}
				c.global += "}"
				return c
			}
			event := func(path, name string) delivery {
				return jsonDelivery(path, `{"id":"evt_`+name+`","card":"`+name+`-body"}`).signed("stripe", secret, "").with("X-Note", name+"-header")
			}
			s := startCaddy(t, keyed())
			ids := map[string]string{}
			// Each name leaves a waiting delivery with a reply in its history, and a receipt with a reply.
			leave := func(name string) {
				app.answerWith(failWith(name + "-refusal"))
				ids[name] = s.enqueue(t, event("/hook", name))
				s.awaitAttempt(t, ids[name], 1)
				s.operate("pause", "hook").want(t, 0)
				app.answerWith(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(name + "-reply")) })
				s.send(event("/inline", name)).want(t, "200 "+name+"-reply")
			}
			leave("plain")
			s.operate("rekey").want(t, 2, "encryption_key: is not set")
			wantStored := func(name string, inClear bool) {
				s.stop()
				stored := filesUnder(t, directory)
				for _, part := range []string{"-body", "-header", "-refusal", "-reply"} {
					if found := strings.Contains(stored, name+part); found != inClear {
						t.Errorf("%s%s is in the store's files: %t", name, part, found)
					}
				}
			}
			wantStored("plain", true)
			s.configure(keyed(secret))
			s.start()
			app.answerWith(failWith("sealed-refusal"))
			s.operate("resume", "hook").want(t, 0)
			leave("sealed")
			wantStored("sealed", false)

			s.configure(keyed(otherSecret))
			s.start()
			attempts := s.awaitAttempt(t, ids["sealed"], 1).Attempts
			s.operate("deliveries", "replay", ids["sealed"]).want(t, 0)
			s.operate("resume", "hook").want(t, 0)
			eventually(t, "the wait to be logged", func() bool { return strings.Contains(s.log(), "not in encryption_key") })
			s.operate("status").want(t, 1, "1 of the deliveries cannot be sent without the encryption key")
			s.operate("deliveries", "show", ids["sealed"]).want(t, 0, "state pending", "The request cannot be shown", "not in encryption_key")
			s.send(event("/inline", "sealed")).want(t, duplicate)
			s.operate("deliveries", "replay", ids["plain"]).want(t, 0)
			s.enqueue(t, event("/hook", "other"))
			s.awaitQueue(t, "hook", 1, 0, 2)

			must(t, s.reload(keyed(otherSecret, secret)))
			s.awaitQueue(t, "hook", 0, 0, 3)
			app.last(t).wantHeaders(t, map[string]string{"X-Note": "sealed-header"})
			if d := s.awaitAttempt(t, ids["sealed"], 0); d.Attempts != attempts+1 {
				t.Errorf("%d attempts became %d", attempts, d.Attempts)
			}
			s.operate("status").want(t, 0, "Still in the clear: 1 delivery and 1 kept reply", "The older encryption key")
			s.operate("rekey").want(t, 0, "Encrypted 4 records again")
			s.operate("status").want(t, 0, "are encrypted with the key").without(t, "older", "clear")
			s.configure(keyed(otherSecret))
			s.restart()
			for name, id := range ids {
				s.operate("deliveries", "show", id).want(t, 0, name+"-body", name+"-header", name+"-refusal")
				s.send(event("/inline", name)).want(t, "200 "+name+"-reply")
			}
		})
	}
}

func TestADamagedRequestIsShownAndDroppedButNeverReplayed(t *testing.T) {
	app := startBackend(t)
	s := newCaddy(t, config{site: stripeEndpoint("queue") + app.proxy})
	file, err := embedded.Open(s.storeDirectory(), embedded.Options{Now: time.Now})
	must(t, err)
	job := store.Job{ID: store.JobID{Message: ulid.Make()}, Endpoint: "hook", State: store.Pending, Size: 1}
	must(t, file.Add(t.Context(), store.Addition{Message: []byte{0xff}, Jobs: []store.NewJob{{Job: job, MaxSize: 1}}}))
	must(t, file.Close())
	id := job.ID.Message.String()

	s.start()
	s.throughQueue(t, nthEvent(1), app)
	s.awaitQueue(t, "hook", 0, 1, 1)
	s.operate("deliveries", "list", "--state", "dead").want(t, 0, id, "damaged")
	s.operate("deliveries", "show", id).want(t, 0, "state dead", "The request cannot be shown", "resend")
	s.operate("deliveries", "show", id, "--body", "-").want(t, 2, "damaged")
	for _, selection := range [][]string{{id}, {"--state", "dead"}} {
		s.operate(append([]string{"deliveries", "replay"}, selection...)...).want(t, 1, "Replayed 0", "left 1 whose stored request is damaged")
	}
	t.Run("the console", func(t *testing.T) {
		b, root := s.openConsole(t)
		b.open(strings.TrimSuffix(root, "/") + "/deliveries/" + id)
		b.want("The stored request is damaged")
		b.without("Headers", "Download")
	})
	s.operate("deliveries", "drop", id).want(t, 0, "Dropped 1")
	app.wantCount(t, 1)
}
