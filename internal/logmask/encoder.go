package logmask

import (
	"reflect"
	"strings"

	"go.uber.org/zap/zapcore"
)

// named masks a text that stands under a name. A header's values are a list, so
// a single text is a header only as one of CGI's variables.
func (m *Mask) named(name, text string) string {
	if header, isVariable := strings.CutPrefix(name, "HTTP_"); isVariable && text != "" && m.hidesHeader(header) {
		return Redacted
	}
	return m.text(text)
}

// array masks a list that stands under a name. A list of strings keeps its type,
// since Caddy's filters, such as hash and ip_mask, know a header by that.
func (m *Mask) array(name string, inner zapcore.ArrayMarshaler) zapcore.ArrayMarshaler {
	isCredential := m.hidesHeader(name)
	list := reflect.ValueOf(inner)
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.String {
		return &array{inner, m}
	}
	var masked reflect.Value
	for i := range list.Len() {
		item, shown := list.Index(i).String(), Redacted
		if !isCredential {
			shown = m.text(item)
		}
		if shown == item {
			continue
		}
		// The list is the request's own, and must not change.
		if !masked.IsValid() {
			masked = reflect.AppendSlice(reflect.Zero(list.Type()), list)
		}
		masked.Index(i).SetString(shown)
	}
	if !masked.IsValid() {
		return inner
	}
	return masked.Interface().(zapcore.ArrayMarshaler)
}

type object struct {
	inner zapcore.ObjectMarshaler
	mask  *Mask
}

func (o *object) MarshalLogObject(to zapcore.ObjectEncoder) error {
	return o.inner.MarshalLogObject(&objectEncoder{to, o.mask})
}

// objectEncoder masks the values that can hold text, and passes on the others.
type objectEncoder struct {
	zapcore.ObjectEncoder
	mask *Mask
}

func (e *objectEncoder) AddString(name, value string) {
	e.ObjectEncoder.AddString(name, e.mask.named(name, value))
}

func (e *objectEncoder) AddByteString(name string, value []byte) {
	e.ObjectEncoder.AddByteString(name, []byte(e.mask.named(name, string(value))))
}

func (e *objectEncoder) AddObject(name string, value zapcore.ObjectMarshaler) error {
	return e.ObjectEncoder.AddObject(name, &object{value, e.mask})
}

func (e *objectEncoder) AddArray(name string, value zapcore.ArrayMarshaler) error {
	return e.ObjectEncoder.AddArray(name, e.mask.array(name, value))
}

func (e *objectEncoder) AddReflected(name string, value any) error {
	return e.ObjectEncoder.AddReflected(name, e.mask.reflected(value))
}

type array struct {
	inner zapcore.ArrayMarshaler
	mask  *Mask
}

func (a *array) MarshalLogArray(to zapcore.ArrayEncoder) error {
	return a.inner.MarshalLogArray(&arrayEncoder{to, a.mask})
}

// arrayEncoder is objectEncoder for a list's items.
type arrayEncoder struct {
	zapcore.ArrayEncoder
	mask *Mask
}

func (e *arrayEncoder) AppendString(value string) { e.ArrayEncoder.AppendString(e.mask.text(value)) }

func (e *arrayEncoder) AppendByteString(value []byte) {
	e.ArrayEncoder.AppendByteString([]byte(e.mask.text(string(value))))
}

func (e *arrayEncoder) AppendObject(value zapcore.ObjectMarshaler) error {
	return e.ArrayEncoder.AppendObject(&object{value, e.mask})
}

func (e *arrayEncoder) AppendArray(value zapcore.ArrayMarshaler) error {
	return e.ArrayEncoder.AppendArray(e.mask.array("", value))
}

func (e *arrayEncoder) AppendReflected(value any) error {
	return e.ArrayEncoder.AppendReflected(e.mask.reflected(value))
}
