package sealed

import (
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/seal"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// textName is what kept replies and the texts of jobs are bound to, so that none can pass for a message.
const textName = "text"

// editTexts replaces each text of a job that may hold a payload or a credential: a replay's URL,
// and each attempt's reply and error. An empty text stays so, as Attempt.Succeeded needs.
func editTexts(job *store.Job, edit func(string) string) {
	edited := func(text string) string {
		if text == "" {
			return ""
		}
		return edit(text)
	}
	job.URL = edited(job.URL)
	cloned := false
	for i, a := range job.History {
		a.Reply, a.Error = edited(a.Reply), edited(a.Error)
		// The store may hold another copy of the job, with the same History.
		if a != job.History[i] && !cloned {
			job.History, cloned = slices.Clone(job.History), true
		}
		if cloned {
			job.History[i] = a
		}
	}
}

// sealTexts seals the texts that are in the clear, if there is a key.
func sealTexts(keys seal.Keys, job *store.Job) {
	editTexts(job, func(text string) string {
		if len(keys) == 0 || seal.KeyOf(text) != "" {
			return text
		}
		return string(keys.Seal([]byte(text), textName))
	})
}

// openTexts opens the texts that it can. The others stay sealed, so that the job can be stored again without a loss.
func openTexts(keys seal.Keys, job *store.Job) {
	editTexts(job, func(text string) string {
		if opened, err := openText(keys, text); err == nil {
			return opened
		}
		return text
	})
}

// showTexts opens the texts for a reader. In place of one that does not open, it says why.
func showTexts(keys seal.Keys, job *store.Job) {
	editTexts(job, func(text string) string {
		opened, err := openText(keys, text)
		if err != nil {
			return "(" + err.Error() + ")"
		}
		return opened
	})
}

func openText(keys seal.Keys, text string) (string, error) {
	if seal.KeyOf(text) == "" {
		return text, nil
	}
	opened, err := keys.Open([]byte(text), textName)
	return string(opened), err
}

// keysOf returns the names of the keys that a stored job needs, each once. The empty name stands for a part in the clear.
func keysOf(job store.Job) []string {
	names := []string{job.SealedWith}
	editTexts(&job, func(text string) string {
		names = append(names, seal.KeyOf(text))
		return text
	})
	slices.Sort(names)
	return slices.Compact(names)
}
