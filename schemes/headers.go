package schemes

import "slices"

// headers returns the request headers that the declaration reads, sorted. It skips a template
// that does not parse, which compile reports.
func (d Declaration) headers() (names []string) {
	texts := slices.Concat(d.ID, d.Event, d.token)
	for _, s := range d.Signatures {
		texts = slices.Concat(texts, s.From, s.Timestamp, list{s.Signed})
	}
	for _, text := range texts {
		t, _ := parseTemplate(text)
		for _, p := range t {
			if p.source == fromHeader {
				names = append(names, p.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// headers returns the request headers that the preset reads with its settings.
func (c *configuredPreset) headers() []string {
	// Each managed endpoint asks, so the templates are parsed again only where they must be.
	if shared, err := c.compiled(); err == nil && c.declare == nil {
		return slices.Concat(shared.habits.Headers, c.habits.Headers)
	}
	return slices.Concat(c.declaration().headers(), c.habits.Headers)
}

// readsHeaders describes a scheme in code by the headers that it reads.
func readsHeaders(names ...string) []Signature {
	var places list
	for _, name := range names {
		places = append(places, "{header."+name+"}")
	}
	return []Signature{{From: places}}
}
