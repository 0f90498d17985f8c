package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// A giteaDay is two people's work on a new repository, which makes Gitea send every type of event.
// They take things back and do them again without a pause, since that is when bodies repeat.
type giteaDay struct {
	t        *testing.T
	ada, bob *giteaUser // Ada owns the repository
	control  *lane
	guarded  []*lane
	awaited  tally // events so far, by type
}

const (
	shopRepository = "/v1/repos/ada/shop"
	// orderForm is the file that the second push to main adds.
	orderForm = "order-form.txt"
	// Without a runner, this workflow is queued and never runs.
	shopWorkflow = "on: workflow_dispatch\njobs:\n  test:\n    runs-on: nothing\n    steps:\n      - run: exit 0\n"
)

// giteaTriggers subscribe a webhook to everything. "issues" and "pull_request" include their subtypes.
const giteaTriggers = `["create","delete","fork","push","issues","pull_request","wiki","repository","release",
	"package","status","workflow_run","workflow_job"]`

func (d *giteaDay) lanes() []*lane { return append([]*lane{d.control}, d.guarded...) }

// addWebhooks gives a user or a repository a JSON and a form webhook for each lane, and returns their API paths.
func (d *giteaDay) addWebhooks(u *giteaUser, owner string) (webhooks []string) {
	for _, l := range d.lanes() {
		for path, format := range map[string]string{giteaJSON: "json", giteaForm: "form"} {
			answer := u.call(http.MethodPost, owner+"/hooks", fmt.Sprintf(
				`{"type":"gitea","active":true,"events":%s,"config":{"url":%q,"content_type":%q,"secret":%q}}`, giteaTriggers, l.url(path), format, secret))
			var webhook struct{ ID int }
			must(d.t, json.Unmarshal([]byte(answer), &webhook))
			webhooks = append(webhooks, fmt.Sprint(owner, "/hooks/", webhook.ID))
		}
	}
	return webhooks
}

// do calls the repository's API as Ada.
func (d *giteaDay) do(method, path, body string) {
	d.t.Helper()
	d.ada.call(method, shopRepository+path, body)
}

// await returns once the control has got one more event of each of these types. Gitea raises
// some events in the background, after it has answered the request that caused them.
func (d *giteaDay) await(kinds ...string) {
	d.t.Helper()
	for _, kind := range kinds {
		d.awaited[kind]++
		eventually(d.t, fmt.Sprintf("Gitea's %s event number %d", kind, d.awaited[kind]), func() bool {
			count := 0
			for _, a := range d.control.app.received() {
				if a.URL.Path == giteaJSON && giteaKind(a) == kind {
					count++
				}
			}
			return count >= d.awaited[kind]
		})
	}
}

func (d *giteaDay) startProject() {
	d.ada.call(http.MethodPost, "/v1/user/repos", `{"name":"shop","default_branch":"main","description":"Tea & cups, 100 % <porcelán> + more"}`)
	d.do(http.MethodPut, "/collaborators/bob", `{"permission":"write"}`)
	d.do(http.MethodPost, "/labels", `{"name":"bug","color":"#ee0701"}`)
	d.do(http.MethodPost, "/milestones", `{"title":"Opening"}`)
	d.ada.git("init", "--initial-branch=main")
	d.ada.git("remote", "add", "origin", d.ada.url+"/ada/shop.git")
	d.ada.commit(".gitea/workflows/test.yml", shopWorkflow)
	d.ada.git("push", "origin", "main")
	d.await("repository", "create", "push")
	d.ada.commit(orderForm, "Name:\nCups:\n")
	d.ada.git("push", "origin", "main")
	d.await("push")
}

func (d *giteaDay) remakeBranchAndTag() {
	for range 2 {
		d.do(http.MethodPost, "/branches", `{"new_branch_name":"preview"}`)
		d.do(http.MethodDelete, "/branches/preview", "")
	}
	d.await(slices.Repeat([]string{"create", "push", "delete"}, 2)...)
	for range 3 {
		d.do(http.MethodPost, "/tags", `{"tag_name":"nightly","target":"main"}`)
		d.do(http.MethodDelete, "/tags/nightly", "")
	}
	d.await(slices.Repeat([]string{"create", "push", "delete", "push"}, 3)...)
}

func (d *giteaDay) editWiki() {
	page := func(text string) string {
		return fmt.Sprintf(`{"title":"Home","content_base64":%q}`, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	d.do(http.MethodPost, "/wiki/new", page("We open soon."))
	for _, weekday := range []string{"Monday", "Tuesday", "Friday"} {
		d.do(http.MethodPatch, "/wiki/page/Home", page("We open on "+weekday+"."))
	}
	d.await("wiki", "wiki", "wiki", "wiki")
}

// triage puts a label on an issue or a pull request and takes it off, twice. Then it changes the
// assignee, the milestone and the state, each there and back so many times.
func (d *giteaDay) triage(issue string, times int) {
	for range 2 {
		d.do(http.MethodPost, issue+"/labels", `{"labels":[1]}`)
		d.do(http.MethodDelete, issue+"/labels/1", "")
	}
	for _, thereAndBack := range [][]string{
		{`{"assignees":["bob"]}`, `{"assignees":[]}`}, {`{"milestone":1}`, `{"milestone":0}`}, {`{"state":"closed"}`, `{"state":"open"}`},
	} {
		for _, change := range slices.Repeat(thereAndBack, times) {
			d.do(http.MethodPatch, issue, change)
		}
	}
}

func (d *giteaDay) workOnIssue() {
	d.do(http.MethodPost, "/issues", `{"title":"The cups leak"}`)
	for range 2 {
		d.do(http.MethodPost, "/issues/1/comments", `{"body":"+1"}`)
	}
	d.triage("/issues/1", 2)
	d.await("issues", "issue_comment", "issue_label", "issue_assign", "issue_milestone")
}

func (d *giteaDay) reviewPullRequest() {
	d.ada.commit("prices.txt", "cup 4\n")
	d.ada.git("push", "origin", "HEAD:refs/heads/prices")
	d.await("create", "push")
	d.do(http.MethodPost, "/pulls", `{"title":"List the prices","head":"prices","base":"main"}`)
	d.do(http.MethodPost, "/issues/2/comments", `{"body":"Please have a look."}`)
	d.triage("/issues/2", 1)
	d.do(http.MethodPost, "/pulls/2/requested_reviewers", `{"reviewers":["bob"]}`)
	for _, verdict := range []string{"COMMENT", "REQUEST_CHANGES", "APPROVED"} {
		d.bob.call(http.MethodPost, shopRepository+"/pulls/2/reviews", fmt.Sprintf(`{"event":%q,"body":"Seen."}`, verdict))
	}
	d.ada.commit("prices.txt", "cup 5\n")
	d.ada.git("push", "origin", "HEAD:refs/heads/prices")
	d.await("pull_request", "pull_request_comment", "pull_request_label", "pull_request_assign", "pull_request_milestone",
		"pull_request_review_request", "pull_request_review_comment", "pull_request_review_rejected", "pull_request_review_approved",
		"push", "pull_request_sync")
}

func (d *giteaDay) release() {
	d.do(http.MethodPost, "/actions/workflows/test.yml/dispatches", `{"ref":"main"}`)
	for range 2 {
		d.do(http.MethodPost, "/statuses/"+d.ada.git("rev-parse", "HEAD"), `{"context":"test","state":"success"}`)
	}
	var release struct{ ID int }
	must(d.t, json.Unmarshal([]byte(d.ada.call(http.MethodPost, shopRepository+"/releases", `{"tag_name":"v1","target_commitish":"main"}`)), &release))
	for range 4 {
		d.do(http.MethodPatch, fmt.Sprint("/releases/", release.ID), `{"body":"The first."}`)
	}
	for range 2 {
		d.ada.call(http.MethodPut, "/packages/ada/generic/shop/1/shop.json", "{}")
		d.ada.call(http.MethodDelete, "/packages/ada/generic/shop/1", "")
	}
	d.await("workflow_run", "workflow_job", "status", "release", "create", "push", "package")
}

// forkAndTestWebhooks has Bob press "Test delivery" twice on webhooks of his fork, which sends the same push each time.
func (d *giteaDay) forkAndTestWebhooks() {
	d.bob.call(http.MethodPost, shopRepository+"/forks", "{}")
	for _, webhook := range slices.Repeat(d.addWebhooks(d.bob, "/v1/repos/bob/shop"), 2) {
		d.bob.call(http.MethodPost, webhook+"/tests", "")
	}
	d.await("fork", "push", "push")
}

// end returns once Gitea has sent all of the day's events. It sends them in order, so it has when a last one has arrived.
func (d *giteaDay) end() {
	const last = "end-of-the-day"
	d.ada.call(http.MethodPost, "/v1/user/repos", fmt.Sprintf(`{"name":%q}`, last))
	for _, l := range d.lanes() {
		for _, path := range []string{giteaJSON, giteaForm} {
			eventually(d.t, "the last event at "+path+", "+l.name, func() bool {
				return slices.ContainsFunc(l.app.received(), func(a arrival) bool { return a.URL.Path == path && strings.Contains(a.body, last) })
			})
		}
	}
}
