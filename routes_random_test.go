package hookwall_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// upstreams notes what reaches any of a test's applications.
type upstreams struct {
	mu       sync.Mutex
	arrivals []arrival
}

type arrival struct {
	upstream string
	path     string
	header   http.Header
}

// start returns the address of one more application, which answers with its name and the path.
func (u *upstreams) start(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.arrivals = append(u.arrivals, arrival{name, r.URL.Path, r.Header})
		w.Header().Set("Connection", "close") // each configuration has a transport of its own
		_, _ = io.WriteString(w, name+" "+r.URL.Path)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// send returns the answer to a request, and what reached the applications for it.
func (u *upstreams) send(server http.Handler, r *http.Request) (*httptest.ResponseRecorder, []arrival) {
	w := httptest.NewRecorder()
	server.ServeHTTP(w, r)
	u.mu.Lock()
	defer u.mu.Unlock()
	arrived := u.arrivals
	u.arrivals = nil
	return w, arrived
}

const (
	guardedPath = "/hooks/stripe"
	// directiveHere marks the directive's place in a random site.
	directiveHere = "DIRECTIVE"
)

var (
	randomPrefixes = []string{"/api", "/v1", "/hooks"}
	randomMatchers = []string{"", "", "/api/*", "/v1/*", "/hooks/*", guardedPath, "/legacy", "/page"}
	randomTargets  = []string{guardedPath, guardedPath, "/page", "/api{uri}", "/hooks{uri}"}
	requestedPaths = []string{
		"/", "/page", "/legacy", "/stripe", guardedPath, guardedPath + "/", "/index.php" + guardedPath, "/api" + guardedPath,
		"/v1" + guardedPath, "/api/v1" + guardedPath, "/hooks" + guardedPath, "/api/legacy", "/v1/stripe", "/api/page",
	}
)

type siteMaker struct {
	*rand.Rand
	upstreams []string
	// blocks counts the blocks so far, each of which could hold the directive.
	blocks int
}

func (m *siteMaker) pick(from []string) string { return from[m.IntN(len(from))] }

func (m *siteMaker) proxy() string {
	own := ""
	if m.IntN(6) == 0 {
		own = "rewrite " + m.pick(randomTargets) + "\n"
	}
	return "reverse_proxy " + m.pick(randomMatchers[:4]) + " " + m.pick(m.upstreams) + " {\n" + own +
		"header_up Passed-At {vars.passed_at}\nheader_up After-Error {err.status_code}\n}"
}

// block returns some directives, with a numbered place among them.
func (m *siteMaker) block(depth int) string {
	var lines []string
	for range 1 + m.IntN(3) {
		switch kind := m.IntN(9); {
		case kind < 2 && depth > 0:
			lines = append(lines, "handle_path "+m.pick(randomPrefixes)+"/* {\n"+m.block(depth-1)+"}")
		case kind < 5 && depth > 0:
			lines = append(lines, m.pick([]string{"handle ", "handle ", "route "})+m.pick(randomMatchers)+" {\n"+m.block(depth-1)+"}")
		case kind == 5:
			lines = append(lines, "rewrite "+m.pick([]string{"/legacy", "/page", "/v1/*", "/stripe"})+" "+m.pick(randomTargets))
		case kind == 6:
			lines = append(lines, m.pick([]string{"uri strip_prefix /api", "uri replace /v1 /hooks", "uri path_regexp ^/legacy$ " + guardedPath}))
		case kind == 7:
			lines = append(lines, m.pick([]string{"try_files {path} /page", "try_files /page " + guardedPath, "error /legacy 404", "error /v1/* 503"}))
		default:
			lines = append(lines, m.proxy())
		}
	}
	if m.IntN(4) > 0 {
		lines = append(lines, m.proxy())
	}
	m.blocks++
	return strings.Join(slices.Insert(lines, m.IntN(len(lines)+1), fmt.Sprintf("PLACE%d.", m.blocks)), "\n") + "\n"
}

func (m *siteMaker) site(root string) string {
	m.blocks = 0
	text := m.block(2)
	chosen := 1 + m.IntN(m.blocks)
	if m.IntN(3) == 0 {
		chosen = m.blocks // the top of the site
	}
	if m.IntN(3) == 0 {
		failing := m.pick([]string{"/legacy", "/api/*", "/v1/*"})
		text += "handle " + failing + " {\nerror 503\n}\nhandle_errors {\n" + m.pick([]string{"", "uri strip_prefix /api\n"}) + m.block(1) + "}\n"
	}
	text = strings.Replace(text, fmt.Sprintf("PLACE%d.", chosen), directiveHere, 1)
	for place := range m.blocks + 1 {
		text = strings.Replace(text, fmt.Sprintf("PLACE%d.", place), "", 1)
	}
	return m.pick([]string{":8080", "http://example.com:8080"}) + " {\nroot * " + root + "\n" + text + "}\n"
}

func isGuarded(path string) bool {
	return strings.HasPrefix(strings.TrimPrefix(path, "/index.php")+"/", guardedPath+"/")
}

// What each request should do is learnt from a twin site, which has a marker in place of the directive.
func TestRandomSitesHaveNoWayAround(t *testing.T) {
	isolate(t)
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "hooks"), 0o700))
	must(t, os.WriteFile(filepath.Join(root, guardedPath), nil, 0o600))
	apps := new(upstreams)
	maker := siteMaker{upstreams: []string{apps.start(t, "one"), apps.start(t, "two")}}
	seen := map[string]int{}
	for seed := range uint64(200) {
		maker.Rand = rand.New(rand.NewPCG(seed, 13))
		site := maker.site(root)
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkRandomSite(t, site, apps, seen) }) {
			t.Fatal(site)
		}
	}
	t.Log(seen)
	for _, kind := range []string{"refused at load", "by its own path", "by another way", "through handle_errors", "left alone"} {
		if seen[kind] < 10 {
			t.Errorf("only %d cases were %s", seen[kind], kind)
		}
	}
}

func checkRandomSite(t *testing.T, site string, apps *upstreams, seen map[string]int) {
	twin := serveCaddyfile(t, "{\nhookwall\n}\n"+strings.Replace(site, directiveHere, "vars passed_at {path}", 1))
	plain, application, mustLoad := map[string]arrival{}, map[string]bool{}, false
	for _, path := range requestedPaths {
		if _, arrived := apps.send(twin, post{path: path}.request(t)); len(arrived) > 0 {
			a, at := arrived[0], arrived[0].header.Get("Passed-At")
			plain[path], application[a.upstream] = a, application[a.upstream] || at != ""
			mustLoad = mustLoad || isGuarded(at)
		}
	}
	caddyfile := strings.Replace(site, directiveHere, "hookwall "+guardedPath+" stripe {env.SECRET} {\nrejection_limit off\nrate_limit off\n}", 1)
	if kind, message := load(t, caddyfile); kind == "load error" {
		if seen["refused at load"]++; mustLoad || !strings.Contains(message, "can never run") {
			t.Fatal(message)
		}
		return
	}
	server := serveCaddyfile(t, caddyfile)
	for path, want := range plain {
		at, afterError := want.header.Get("Passed-At"), !strings.Contains(want.header.Get("After-Error"), "{")
		w, forged := apps.send(server, post{path: path, key: "forger"}.request(t))
		switch {
		case application[want.upstream] && (isGuarded(path) || isGuarded(at) || isGuarded(want.path)):
			if len(forged) > 0 || w.Code != http.StatusUnauthorized {
				t.Errorf("a forgery for %s got %d, and arrived as %v", path, w.Code, forged)
			}
		case len(forged) > 0:
			if seen["left alone"]++; forged[0].upstream != want.upstream || forged[0].path != want.path {
				t.Errorf("%s arrived as %v, want %v", path, forged, want)
			}
			continue
		case path == "/" && want.path == "/":
			t.Errorf("the home page got %d", w.Code)
		}
		id := fmt.Sprint(t.Name(), path)
		real := post{path: path, body: fmt.Sprintf(`{"id":%q}`, id)}
		w, first := apps.send(server, real.request(t))
		_, second := apps.send(server, real.request(t))
		arrived := slices.Concat(first, second)
		// Once a request is verified, an error is its answer, and no error route may make a 200 of that.
		if afterError && len(arrived) == 0 && w.Code >= http.StatusBadRequest && w.Code != http.StatusUnauthorized && at != "" {
			continue
		}
		if len(arrived) != 1 || arrived[0].upstream != want.upstream || arrived[0].path != want.path || arrived[0].header.Get("Hookwall-Id") != id {
			t.Errorf("a delivery for %s got %d %s and arrived as %v, want it once as %v", path, w.Code, w.Body, arrived, want)
		}
		seen[map[bool]string{true: "by its own path", false: "by another way"}[isGuarded(path)]]++
		if afterError {
			seen["through handle_errors"]++
		}
	}
}
