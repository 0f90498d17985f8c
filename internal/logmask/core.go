package logmask

import (
	"fmt"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Wrap returns a core that writes what inner does, but without credentials.
func (m *Mask) Wrap(inner zapcore.Core) zapcore.Core { return &core{inner, m} }

// Covers reports whether all that a logger writes goes through a mask.
func Covers(logger *zap.Logger) bool {
	covered := true
	// An encoder reads the fields of With at once, and writes no line for them.
	logger.With(zap.Object("probe", zapcore.ObjectMarshalerFunc(func(to zapcore.ObjectEncoder) error {
		_, masked := to.(*objectEncoder)
		covered = covered && masked
		return nil
	})))
	return covered
}

type core struct {
	zapcore.Core
	mask *Mask
}

// With implements zapcore.Core.
func (c *core) With(fields []zapcore.Field) zapcore.Core {
	return c.mask.Wrap(c.Core.With(c.mask.fields(fields)))
}

// Check implements zapcore.Core. The inner core decides, so its level, sampling and names apply.
func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if checked = c.Core.Check(entry, checked); checked == nil {
		return nil
	}
	return checked.Before(entry, c.mask.entry)
}

// Write implements zapcore.Core.
func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	return c.Core.Write(c.mask.entry(entry, fields))
}

func (m *Mask) entry(entry zapcore.Entry, fields []zapcore.Field) (zapcore.Entry, []zapcore.Field) {
	entry.Message = m.text(entry.Message)
	return entry, m.fields(fields)
}

// fields returns masked copies, since a caller may give one slice to several loggers.
func (m *Mask) fields(fields []zapcore.Field) []zapcore.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		m.field(&fields[i])
	}
	return fields
}

func (m *Mask) field(f *zapcore.Field) {
	switch f.Type {
	case zapcore.StringType:
		f.String = m.named(f.Key, f.String)
	case zapcore.ByteStringType:
		f.Interface = []byte(m.named(f.Key, string(f.Interface.([]byte))))
	case zapcore.ErrorType, zapcore.StringerType:
		// Sprint survives a nil pointer, as zap does.
		text := fmt.Sprint(f.Interface)
		if masked := m.text(text); masked != text {
			*f = zap.String(f.Key, masked)
		}
	case zapcore.ObjectMarshalerType, zapcore.InlineMarshalerType:
		inner := f.Interface.(zapcore.ObjectMarshaler)
		if m.Inspect != nil {
			m.Inspect(inner)
		}
		f.Interface = &object{inner, m}
	case zapcore.ArrayMarshalerType:
		f.Interface = m.array(f.Key, f.Interface.(zapcore.ArrayMarshaler))
	case zapcore.ReflectType:
		f.Interface = m.reflected(f.Interface)
	}
}
