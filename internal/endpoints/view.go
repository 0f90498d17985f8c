package endpoints

import (
	"cmp"
	"context"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/plain"
)

// A Condition says in one word whether deliveries get through, which an Enabled endpoint's may not.
type Condition string

// The conditions that are no State. Of several, the first counts.
const (
	// Unavailable endpoints answer 503, for the reason in View.Problem.
	Unavailable   Condition = "unavailable"
	SecretPending Condition = "secret_pending"
	Paused        Condition = "paused"
)

// A View is an endpoint as the API shows it.
type View struct {
	ID string `json:"id"`
	// URL is left out of lists, and where Problem keeps it from being known.
	URL string `json:"url,omitempty"`
	// Secret is shown only to the request that has generated it, and to its repeats.
	Secret string `json:"secret,omitempty"`
	State  State  `json:"state"`
	// Condition is the State, unless something holds up an enabled endpoint.
	Condition Condition `json:"condition"`
	Handler   string    `json:"handler"`
	Scheme    string    `json:"scheme"`
	Name      string    `json:"name,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	Limits
	Secrets []Slot    `json:"secrets,omitempty"`
	Keys    []Slot    `json:"keys"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Deleted time.Time `json:"deleted,omitzero"`
	// AwaitsSecret is set while the secret is "pending", and Paused while the queue is.
	AwaitsSecret bool `json:"awaits_secret,omitempty"`
	Paused       bool `json:"paused,omitempty"`
	// SecretToPaste names the secret of a sender that takes no generated one.
	SecretToPaste string `json:"secret_to_paste,omitempty"`
	// Problem says why the endpoint answers 503, or why a repair has disabled it.
	Problem string `json:"problem,omitempty"`
	// Repeated says that an earlier request with the same idempotency key has made the change.
	Repeated bool `json:"repeated,omitempty"`
}

// MarkPaused notes that the endpoint's queue is paused, which its record does not say.
func (v *View) MarkPaused() {
	v.Paused = true
	if v.Condition == Condition(Enabled) {
		v.Condition = Paused
	}
}

// view shows an endpoint with its URL, and with a secret that has just been generated.
func (m *Manager) view(ctx context.Context, e *Endpoint, secret string) View {
	c, _, sealed := m.Vault.Open(ctx, e)
	v, url := m.summarize(e, c, sealed)
	v.URL, v.Secret = url, secret
	return v
}

// summarize shows an endpoint without its credentials, which are c unless sealed says why they did not open.
func (m *Manager) summarize(e *Endpoint, c *Credentials, sealed error) (v View, url string) {
	m.addUses(e)
	v = View{
		ID: e.ID, State: e.State(), Condition: Condition(e.State()), Handler: e.Handler, Scheme: e.Scheme, Name: e.Name, Owner: e.Owner,
		Limits: e.Limits, Secrets: e.Secrets, Keys: e.URLKeys, Created: e.Created, Updated: e.Updated, Deleted: e.Deleted,
		AwaitsSecret: sealed == nil && c.AwaitsSecret(),
	}
	base, problem := m.Host.Locate(e)
	if problem == nil {
		v.SecretToPaste, _ = m.Host.SecretToPaste(e)
	}
	if problem = cmp.Or(problem, sealed); problem == nil {
		url, problem = base+c.URLKey, m.Host.Try(e, c)
	}
	if e.doubtful {
		v.Problem = doubt
	} else if problem != nil {
		v.Problem = plain.Error(problem)
	}
	if v.State == Enabled && problem != nil {
		v.Condition = Unavailable
	} else if v.State == Enabled && v.AwaitsSecret {
		v.Condition = SecretPending
	}
	return v, url
}
