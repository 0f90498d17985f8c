package logmask

import (
	"bytes"
	"encoding/json"
	"strings"
)

// reflected masks a value that zap writes as JSON, such as a handler's
// configuration in Caddy's trace log. One without a credential is returned as it is.
func (m *Mask) reflected(value any) any {
	text, err := json.Marshal(value)
	if err != nil {
		return value // zap fails in the same way, and logs that instead
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if decoder.Decode(&tree) != nil {
		return Redacted
	}
	walk := jsonWalk{mask: m}
	if tree = walk.node(tree, false); walk.changed {
		return tree
	}
	return value
}

// A jsonWalk masks the strings of decoded JSON in place.
type jsonWalk struct {
	mask    *Mask
	changed bool
}

func (w *jsonWalk) node(node any, inHeader bool) any {
	switch node := node.(type) {
	case string:
		shown := Redacted
		if !inHeader && !w.mask.HidesValue(strings.TrimSpace(node)) {
			shown = w.mask.text(node)
		}
		w.changed = w.changed || shown != node
		return shown
	case []any:
		for i, item := range node {
			node[i] = w.node(item, inHeader)
		}
	case map[string]any:
		for name, member := range node {
			_, isList := member.([]any)
			node[name] = w.node(member, isList && w.mask.hidesHeader(name))
		}
	}
	return node
}
