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

// readsHeaders describes a scheme in code by the headers that it reads.
func readsHeaders(names ...string) []Signature {
	var places list
	for _, name := range names {
		places = append(places, "{header."+name+"}")
	}
	return []Signature{{From: places}}
}
