package embedded

import (
	"fmt"
	"strings"
)

// A Report says what a backup or a repair has copied, and what it could not. Deliveries counts jobs. The JSON is the commands'.
type Report struct {
	Bytes      int64 `json:"bytes"`
	Receipts   int   `json:"receipts"`
	Deliveries int   `json:"deliveries"`

	// SetAside names the undelivered deliveries that had lost their requests before.
	SetAside []string `json:"set_aside,omitempty"`

	// Damage is its first sign. It is empty for a sound file, and so is all that follows.
	Damage string `json:"damage,omitempty"`
	// Lost names each delivery and managed endpoint that could not be read.
	Lost []string `json:"lost,omitempty"`
	// Restored counts the deliveries whose latest state is not certain.
	Restored int `json:"restored,omitempty"`
	// Disabled are the managed endpoints of which only an earlier version may have been found.
	Disabled []string `json:"disabled,omitempty"`
	// MayLack are the kinds of record that can have gone without a trace.
	MayLack []string `json:"may_lack,omitempty"`

	// source is the identity of the file that was read, and identity that of the copy.
	source, identity identity
}

// Costs returns what the damage has cost, in sentences without their full stops. Each names at most limit records.
func (r *Report) Costs(limit int) (sentences []string) {
	some := func(names []string) string {
		if len(names) > limit {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
		}
		return strings.Join(names, ", ")
	}
	if len(r.Lost) > 0 {
		sentences = append(sentences, "These could not be read: "+some(r.Lost))
	}
	if r.Restored > 0 {
		sentences = append(sentences, fmt.Sprintf("Deliveries that were restored without their latest attempts, and may arrive again: %d", r.Restored))
	}
	if len(r.Disabled) > 0 {
		sentences = append(sentences, "These managed endpoints may have got old secrets back, and are disabled until you enable them: "+some(r.Disabled))
	}
	if len(r.MayLack) > 0 {
		sentences = append(sentences, "Some of these may be missing: "+strings.Join(r.MayLack, ", "))
	}
	return sentences
}
