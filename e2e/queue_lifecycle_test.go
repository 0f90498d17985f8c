package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestQueueResumesWithoutARequest(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *backend{"reverse_proxy": startBackend, "php_fastcgi": startFastCGIBackend} {
		for how, end := range map[string]func(*server){"restart": (*server).stop, "kill": (*server).kill} {
			t.Run(name+" "+how, func(t *testing.T) {
				t.Parallel()
				app := start(t)
				s := startCaddy(t, config{site: stripeEndpoint("queue") + app.proxy})
				app.answerWith(answering(http.StatusInternalServerError))
				sent := stripeEvent("/hook", "evt_1")
				id := s.enqueue(t, sent)
				s.awaitAttempt(t, id, 1)
				end(s)
				app.answerWith(nil)
				s.start()
				s.awaitQueue(t, "hook", 0, 0, 1)
				if got := app.last(t); got.Header.Get("Hookwall-Delivery") != id || got.Header.Get("Hookwall-Attempt") == "1" || got.body != sent.body {
					t.Errorf("the backend got %v and %s", got.Header, got.body)
				}
				s.send(sent).want(t, duplicate)
			})
		}
	}
}

func TestAttemptOutlivesAReloadAndAShutdown(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, "queue")
	release := app.hold(t)
	s.enqueue(t, stripeEvent("/hook", "evt_1"))
	app.awaitCount(t, 1)
	must(t, s.reload(s.config))
	release()
	s.awaitQueue(t, "hook", 0, 0, 1)

	release = app.hold(t)
	s.enqueue(t, stripeEvent("/hook", "evt_2"))
	app.awaitCount(t, 2)
	var stopping sync.WaitGroup
	stopping.Go(s.stop)
	eventually(t, "the shutdown to begin", func() bool { return strings.Contains(s.log(), "exiting; byeee") })
	release()
	stopping.Wait()
	s.start()
	s.awaitQueue(t, "hook", 0, 0, 2)
	app.wantCount(t, 2)
}

func TestAttemptThatAShutdownCancelsIsMadeAgain(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, "queue")
	app.hold(t)
	s.enqueue(t, stripeEvent("/hook", "evt_1"))
	app.awaitCount(t, 1)
	app.answerWith(nil)
	s.restart()
	s.awaitQueue(t, "hook", 0, 0, 1)
	app.wantCount(t, 2)
}

func TestReloadsAndRestartsNeitherLoseNorRepeat(t *testing.T) {
	t.Parallel()
	app := startFlappingBackend(t, 1)
	s := startCaddy(t, config{site: stripeEndpoint(queueBlock(quickRetries)) + app.proxy})
	senders := startSenders(t, 1, s)
	site := s.site
	for i := range 16 {
		senders.awaitMore(t, 10)
		switch i % 4 {
		case 0:
			must(t, s.reload(config{site: site}))
		case 1:
			wantError(t, s.reload(config{site: site + "\nhookwall /other github {env.NEVER_SET}"}), "NEVER_SET")
		case 2:
			must(t, s.reload(config{site: stripeEndpoint(queueBlock(quickRetries + "deliver {\n" + app.proxy + "\n}"))}))
		case 3:
			s.restart()
		}
	}
	if repeated := senders.settle(t, app, s); repeated > 0 {
		t.Errorf("%d deliveries were taken more than once", repeated)
	}
}

func TestDeliveriesOfAnEndpointThatLeftAreKept(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, queueBlock(quickRetries))
	app.answerWith(answering(http.StatusInternalServerError))
	id := s.enqueue(t, stripeEvent("/hook", "evt_1"))
	reports := func() (count int) {
		for _, line := range s.logLines("level", "warn", "endpoint", "hook") {
			count += strings.Count(line["msg"], "not in the configuration has undelivered deliveries")
		}
		return count
	}
	for i, site := range []string{stripeEndpoint("name renamed\nqueue"), "hookwall /other github {env.SECRET}\n"} {
		must(t, s.reload(config{site: site + "respond 200"}))
		eventually(t, "a warning", func() bool { return reports() > i })
	}
	s.restart()
	eventually(t, "a warning at start", func() bool { return reports() > 2 })
	s.operate("status").want(t, 1, "hook - not configured 1 ")

	// Nothing of Hookwall is left, and then the name is back, on another path and without `queue`.
	must(t, s.reload(config{site: "respond 200"}))
	app.answerWith(nil)
	must(t, s.reload(config{site: "hookwall /moved stripe {env.SECRET} {\nname hook\n}\n" + app.proxy}))
	s.awaitQueue(t, "hook", 0, 0, 1)
	if got := app.last(t); got.RequestURI != "/moved" || got.Header.Get("Hookwall-Delivery") != id {
		t.Errorf("the backend got %s with %v", got.RequestURI, got.Header)
	}
}

func TestAttemptThatMissesItsEndpointDoesNotCount(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, queueBlock(quickRetries+"retry_for 1ms"))
	s.operate("pause", "hook").want(t, 0)
	id := s.enqueue(t, stripeEvent("/hook", "evt_1"))
	must(t, s.reload(config{site: "@elsewhere host shop.example\nhandle @elsewhere {\n" + s.site + "\n}\nrespond 200"}))
	s.operate("resume", "hook").want(t, 0)
	d := s.awaitAttempt(t, id, 4)
	wantPhrases(t, d.State+" "+d.History[0].Error, "pending the request no longer reaches this endpoint")
	app.wantCount(t, 0)
}

func TestDeadLetterLetsTheSendersResendThrough(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, queueBlock(quickRetries+"retry_for 50ms"))
	app.answerWith(answering(http.StatusInternalServerError))
	dead := s.enqueue(t, stripeEvent("/hook", "evt_1"))
	s.awaitQueue(t, "hook", 0, 1, 0)
	app.answerWith(nil)
	resend := s.enqueue(t, stripeEvent("/hook", "evt_1"))
	s.awaitQueue(t, "hook", 0, 0, 2)
	s.send(stripeEvent("/hook", "evt_1")).want(t, duplicate)

	s.operate("status").want(t, 0)
	s.operate("deliveries", "list").want(t, 0, "hook delivered by resend evt_1", "hook delivered evt_1")
	s.operate("deliveries", "show", dead).want(t, 0, "state delivered by resend", "resent as "+resend)
	s.operate("deliveries", "replay", "--all").want(t, 1, "Replayed 0")
	for _, how := range [][]string{{"--state", "delivered"}, {"--sender-id", "evt_1"}, {dead}} {
		s.operate(append([]string{"deliveries", "replay"}, how...)...).want(t, 0, "Replayed 1 delivery")
		s.awaitQueue(t, "hook", 0, 0, 2)
		if got := app.last(t).Header.Get("Hookwall-Delivery"); (got == dead) != (how[0] == dead) {
			t.Errorf("%q replayed %s, and the dead letter is %s", how, got, dead)
		}
	}
	s.operate("deliveries", "show", dead, "--json").want(t, 0).without(t, "resent_as")
}

func bulkyEvent(n int) delivery {
	return stripeBody(fmt.Sprintf(`{"id":"evt_%d","padding":%q}`, n, strings.Repeat("x", 20<<10)))
}

// fill sends deliveries from the nth on until one is refused, and returns its number.
func (s *server) fill(t *testing.T, n int) int {
	t.Helper()
	for first := n; n < first+1000; n++ {
		if got := s.send(bulkyEvent(n)); got.outcome() != accepted {
			got.want(t, "503 unavailable")
			if n == first || got.header.Get("Retry-After") == "" {
				t.Fatalf("delivery %d was refused with the headers %v", n, got.header)
			}
			return n
		}
	}
	t.Fatal("nothing was refused")
	return n
}

// wantRecovery retries the nth delivery as a sender does, and waits for it and all before it.
func (s *server) wantRecovery(t *testing.T, app *backend, n int) {
	t.Helper()
	var got answer
	eventually(t, "the refusals to end", func() bool {
		got = s.send(bulkyEvent(n))
		return got.status != http.StatusServiceUnavailable
	})
	got.want(t, accepted)
	eventually(t, "the backlog to drain", func() bool {
		bodies := map[string]bool{}
		for _, got := range app.received() {
			bodies[got.body] = true
		}
		return len(bodies) == n+1 && s.pending(t) == 0
	})
}

func TestFullQueueRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, queueBlock(quickRetries+"max_size 100KiB"))
	app.answerWith(answering(http.StatusInternalServerError))
	refused := s.fill(t, 0)
	if refused != 4 {
		t.Errorf("100 KiB held %d deliveries of just over 20 KiB", refused)
	}
	s.send(bulkyEvent(0)).want(t, duplicate)
	wantPhrases(t, s.awaitLog(t, "code", "unavailable")["cause"], "max_size")
	app.answerWith(nil)
	s.wantRecovery(t, app, refused)
}

// onSmallDisk starts Caddy with its store on a file system of 2 MiB that only
// it has mounted, and returns the way there from outside.
func onSmallDisk(t *testing.T, site string) (s *server, disk string) {
	unshare, err := exec.LookPath("unshare")
	disk = t.TempDir()
	under := []string{unshare, "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"`, disk}
	if err == nil {
		err = exec.Command(unshare, append(under[1:], "true")...).Run()
	}
	if err != nil {
		t.Skipf("this system gives a process no file system of its own: %v", err)
	}
	s = newCaddy(t, config{global: storeIn(disk), site: site})
	s.under = under
	s.start()
	return s, fmt.Sprintf("/proc/%d/root%s", s.process.Pid, disk)
}

func TestFullDiskRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	for name, ballast := range map[string]int{"when space is freed": 1 << 20, "when the application is back": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := startBackend(t)
			s, disk := onSmallDisk(t, stripeEndpoint(queueBlock("retry_min 200ms\nretry_max 1s"))+"respond /page 200\n"+app.proxy)
			must(t, os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, ballast), 0o600))
			app.answerWith(answering(http.StatusInternalServerError))
			refused := s.fill(t, 0)
			wantPhrases(t, s.awaitLog(t, "code", "unavailable")["cause"], "no space left on device")
			s.send(jsonDelivery("/page", "")).want(t, "200")
			s.send(bulkyEvent(0)).want(t, duplicate)
			must(t, os.Remove(filepath.Join(disk, "ballast")))
			if ballast > 0 {
				s.enqueue(t, bulkyEvent(refused))
				refused++
			}
			app.answerWith(nil)
			s.wantRecovery(t, app, refused)
		})
	}
}
