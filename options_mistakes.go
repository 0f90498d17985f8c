package hookwall

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"golang.org/x/net/http/httpguts"

	"github.com/caddyhookwall/caddy-hookwall/internal/payload"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// invisible finds what cannot be seen in an editor, such as a zero-width space.
var invisible = regexp.MustCompile(`\p{Cf}`)

// mistakes keeps the first error, so that conversions can be written in a row.
type mistakes struct{ first error }

func (m *mistakes) note(message string) { m.first = cmp.Or(m.first, errors.New(message)) }

func (m *mistakes) noteIf(wrong bool, message string) {
	if wrong {
		m.note(message)
	}
}

// switchable converts an option for which unset means the default and 0 means off.
func switchable[T int | caddy.Duration](m *mistakes, name string, value *T) T {
	if value == nil {
		return 0
	}
	m.noteIf(*value < 0, name+" cannot be negative")
	return cmp.Or(*value, pipeline.Off)
}

func (m *mistakes) visible(name string, items []string) {
	if i := slices.IndexFunc(items, invisible.MatchString); i >= 0 {
		m.note(fmt.Sprintf("%s: item %d holds an invisible character, as pasted text can: type it again", name, i+1))
	}
}

func (m *mistakes) oneOf(name, value string, allowed ...string) string {
	value = foldName(value)
	m.noteIf(value != "" && !slices.Contains(allowed, value), name+" must be one of "+strings.Join(allowed, ", "))
	return value
}

func (m *mistakes) methods(given []string) (methods []string) {
	for i, method := range given {
		method = strings.ToUpper(strings.TrimSpace(method))
		m.noteIf(!httpguts.ValidHeaderFieldName(method) || method == "*", fmt.Sprintf("methods: item %d is not a method such as POST", i+1))
		methods = append(methods, method)
	}
	return methods
}

// events refuses a pattern that no type would match, since every delivery would be acknowledged and dropped.
func (m *mistakes) events(given []string) []string {
	m.visible("events", given)
	for i, pattern := range given {
		m.noteIf(strings.EqualFold(pattern, "all"), `events: "all" is no event type: leave events out to take every type`)
		// GitLab's types hold spaces, but no dots.
		isList := strings.Contains(pattern, " ") && strings.Contains(pattern, ".")
		m.noteIf(pattern == "" || pattern != strings.TrimSpace(pattern) || isList || strings.ContainsAny(pattern, `{}[]|\^$,'`),
			fmt.Sprintf("events: item %d is not one type such as invoice.*: only * and ? are special, and placeholders are not read", i+1))
	}
	return given
}

func (m *mistakes) mediaTypes(given []string) (types []string) {
	m.visible("content_types", given)
	for i, text := range given {
		mediaType, _, _ := strings.Cut(text, ";")
		if mediaType = strings.TrimSpace(mediaType); mediaType == "*/*" {
			mediaType = "*"
		} else if strings.HasPrefix(mediaType, "+") {
			mediaType = "*" + mediaType
		}
		m.noteIf(!strings.ContainsAny(mediaType, "/*") || strings.ContainsAny(mediaType, " ,[]{}|'"), fmt.Sprintf("content_types: item %d is not a type such as application/json", i+1))
		types = append(types, mediaType)
	}
	return types
}

func (m *mistakes) ranges(given []string) (ranges []netip.Prefix) {
	for i, text := range given {
		if foldName(text) == "private_ranges" {
			ranges = append(ranges, m.ranges(caddyhttp.PrivateRangesCIDR())...)
			continue
		}
		prefix, err := caddyhttp.CIDRExpressionToPrefix(strings.TrimSpace(text))
		m.noteIf(err != nil, fmt.Sprintf("allow_from: item %d is not an address or a range such as 192.0.2.0/24", i+1))
		ranges = append(ranges, prefix)
	}
	return ranges
}

func (m *mistakes) idSource(from *IDFrom) pipeline.IDSource {
	if from == nil {
		return pipeline.IDSource{}
	}
	source := pipeline.IDSource{Header: from.Header, Form: from.Form, Body: from.Body}
	for _, text := range from.JSON {
		path, err := payload.ParsePath(text)
		m.first = cmp.Or(m.first, err)
		source.JSON = append(source.JSON, path)
	}
	set := slices.DeleteFunc([]bool{from.Header != "", len(from.JSON) > 0, len(from.Form) > 0, from.Body},
		func(isSet bool) bool { return !isSet })
	m.noteIf(len(set) != 1, "id_from takes exactly one of header, json, form and body")
	m.noteIf(from.Header != "" && !httpguts.ValidHeaderFieldName(from.Header), "id_from header needs a header's name, such as X-Request-Id")
	return source
}
