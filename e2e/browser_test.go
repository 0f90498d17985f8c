package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is one tab of a Chromium of its own.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// startBrowser fails the test if a script throws, or if a page of the console breaks its own policy.
func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		lacks(t, "chromium is not on PATH: on Debian, apt-get install chromium")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience), chromedp.WindowSize(1200, 800),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			if err != nil {
				return
			} else if m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy") && !strings.Contains(m.Text, "frame-ancestors") {
				t.Errorf("the browser says: %s", m.Text)
			}
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-read
	})
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.navigateBy(chromedp.Navigate(url))
}

// navigateBy returns once the page that step leads to has loaded.
func (b *browser) navigateBy(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	evaluate[bool](b, "window.left = true")
	b.do(step)
	b.await("a new page", `!window.left && document.readyState === "complete"`)
}

func evaluate[T any](b *browser, format string, values ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, values...), chromedp.EvalAwaitPromise))
	must(b.t, err)
	return result
}

func (b *browser) await(what, condition string) {
	b.t.Helper()
	eventually(b.t, what, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition))
		return holds && err == nil // a page that is being left gives an error
	})
}

// pointAt returns a click of the mouse on the visible link or button with this text.
func (b *browser) pointAt(label string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	at := evaluate[[]float64](b, `(() => {
		const control = [...document.querySelectorAll("a, button, summary")].find((c) => c.checkVisibility() && c.innerText.trim() === %q);
		control?.scrollIntoView({block: "center"});
		const box = control?.getClientRects()[0];
		return box ? [box.x + box.width / 2, box.y + box.height / 2] : [];
	})()`, label)
	if len(at) == 0 {
		b.t.Fatalf("there is no control %q on this page:\n%s", label, b.text("body"))
	}
	return chromedp.MouseClickXY(at[0], at[1])
}

// click stays on the page, and follow leaves it.
func (b *browser) click(label string) {
	b.t.Helper()
	b.do(b.pointAt(label))
}

func (b *browser) follow(label string) {
	b.t.Helper()
	b.navigateBy(b.pointAt(label))
}

func (b *browser) fill(name, value string) {
	b.t.Helper()
	evaluate[string](b, `document.querySelector("[name=%s]").value = %q`, name, value)
}

// search types into the console's search box.
func (b *browser) search(text string) {
	b.t.Helper()
	b.fill("q", text)
	evaluate[bool](b, `document.getElementById("search").focus() ?? true`)
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `document.querySelector(%q)?.innerText ?? ""`, selector)
}

// shown is the page's text, with each run of white space as one space.
const shown = `document.body.innerText.replace(/\s+/g, " ")`

func (b *browser) want(parts ...string) {
	b.t.Helper()
	text := evaluate[string](b, shown)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Fatalf("the page does not show %q:\n%.3000s", part, text)
		}
	}
}

// without looks in the markup too.
func (b *browser) without(parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if evaluate[bool](b, "(%s + document.documentElement.outerHTML).includes(%q)", shown, part) {
			b.t.Errorf("the page holds %q", part)
		}
	}
}

func (b *browser) awaitText(part string) {
	b.t.Helper()
	shows := false
	defer func() {
		if !shows {
			b.t.Logf("the page shows:\n%.3000s", evaluate[string](b, shown))
		}
	}()
	b.await("the page to show "+part, fmt.Sprintf("%s.includes(%q)", shown, part))
	shows = true
}

// look emulates a colour scheme and a window's width.
func (b *browser) look(scheme string, width int64) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
	b.do(chromedp.EmulateViewport(width, 800))
}

// inspect audits the page on a phone and on a desktop, and takes a screenshot of each.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{360, 1200} {
		b.look("light", width)
		if faults := evaluate[[]string](b, "%s", audit); len(faults) > 0 {
			b.t.Errorf("%s, %d wide: %q", name, width, faults)
		}
		b.screenshot(fmt.Sprint(name, "-", width))
	}
}

// screenshot saves the page, if HOOKWALL_SCREENSHOTS names a directory.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("HOOKWALL_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}
