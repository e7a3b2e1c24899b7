package faults

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Parse reads the text form of a fault: its kind, then optionally a colon and settings.
//
//	mute
//	crash-during:tool=effect,times=1
//	latency:delay=200ms,p=0.1,after=5s
//	crash:start=1-3,text="no database, giving up"
//	grandchild:setsid
//
// The keys are the fields of [Fault] in lower case, with p for Probability and hold_stdout
// for HoldStdout. A range is 3, 2-4 or 3+. A value may be a quoted Go string.
func Parse(text string) (Fault, error) {
	kind, rest, _ := strings.Cut(text, ":")
	f := Fault{Kind: Kind(strings.TrimSpace(kind))}
	for rest != "" {
		var key, value string
		var err error
		if key, value, rest, err = nextSetting(rest); err == nil {
			err = f.set(key, value)
		}
		if err != nil {
			return Fault{}, fmt.Errorf("fault %q: %w", text, err)
		}
	}
	if err := f.validate(); err != nil {
		return Fault{}, err
	}
	return f, nil
}

// MustParse parses faults that are written in code, and panics at a bad one.
func MustParse(texts ...string) []Fault {
	parsed := make([]Fault, len(texts))
	for i, text := range texts {
		if err := parsed[i].UnmarshalText([]byte(text)); err != nil {
			panic(err)
		}
	}
	return parsed
}

func nextSetting(text string) (key, value, rest string, err error) {
	setting, rest, _ := strings.Cut(text, ",")
	key, value, hasValue := strings.Cut(setting, "=")
	if !hasValue {
		value = "true"
	}
	if strings.HasPrefix(value, `"`) {
		tail := text[len(key)+1:]
		quoted, err := strconv.QuotedPrefix(tail)
		rest, more := strings.CutPrefix(tail[len(quoted):], ",")
		if err != nil || !more && rest != "" {
			return "", "", "", fmt.Errorf("the value of %q is badly quoted", key)
		}
		value, err = strconv.Unquote(quoted)
		return strings.TrimSpace(key), value, rest, err
	}
	return strings.TrimSpace(key), strings.TrimSpace(value), rest, nil
}

// A setting ties a key of the text form to a pointer to its field.
type setting struct {
	key   string
	field any
}

func (f *Fault) settings() []setting {
	return []setting{
		{"method", &f.Method}, {"tool", &f.Tool}, {"nth", &f.Nth}, {"start", &f.Start},
		{"after", &f.After}, {"until", &f.Until}, {"p", &f.Probability}, {"times", &f.Times},
		{"delay", &f.Delay}, {"jitter", &f.Jitter}, {"count", &f.Count}, {"status", &f.Status},
		{"text", &f.Text}, {"setsid", &f.Setsid}, {"hold_stdout", &f.HoldStdout},
	}
}

func (f *Fault) set(key, value string) error {
	var keys []string
	for _, s := range f.settings() {
		if s.key != key {
			keys = append(keys, s.key)
		} else if want, ok := s.parse(value); ok {
			return nil
		} else {
			return fmt.Errorf("%s is %q; want %s", key, value, want)
		}
	}
	return fmt.Errorf("unknown key %q; want one of %s", key, strings.Join(keys, ", "))
}

func (s setting) parse(value string) (want string, ok bool) {
	var err error
	switch field := s.field.(type) {
	case *string:
		*field = value
	case *bool:
		want = "true or false"
		*field, err = strconv.ParseBool(value)
	case *int:
		want = "a whole number"
		*field, err = strconv.Atoi(value)
	case *float64:
		// A written zero reads as "never", but the zero field means "always".
		*field, err = strconv.ParseFloat(value, 64)
		return "a number above 0 and at most 1", err == nil && *field != 0
	case *time.Duration:
		want = "a duration such as 200ms or 3s"
		*field, err = time.ParseDuration(value)
	case *Range:
		*field, err = parseRange(value)
		return "a range from 1, such as 3, 2-4 or 3+", err == nil && field.First >= 1
	}
	return want, err == nil
}

func parseRange(text string) (Range, error) {
	if from, open := strings.CutSuffix(text, "+"); open {
		first, err := strconv.Atoi(from)
		return Range{First: first}, err
	}
	from, to, pair := strings.Cut(text, "-")
	if !pair {
		to = from
	}
	first, err1 := strconv.Atoi(from)
	last, err2 := strconv.Atoi(to)
	if last < first {
		return Range{}, strconv.ErrRange
	}
	return Range{first, last}, errors.Join(err1, err2)
}

// String returns the range as [Parse] reads it.
func (r Range) String() string {
	switch r.Last {
	case 0:
		return fmt.Sprintf("%d+", max(r.First, 1))
	case r.First:
		return strconv.Itoa(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// String returns the fault as [Parse] reads it.
func (f Fault) String() string {
	text, separator := string(f.Kind), ":"
	for _, s := range f.settings() {
		field := reflect.ValueOf(s.field).Elem()
		if field.IsZero() {
			continue
		}
		value := fmt.Sprint(field.Interface())
		if quoted := strconv.Quote(value); quoted != `"`+value+`"` || strings.ContainsAny(value, ", ") {
			value = quoted
		}
		text, separator = text+separator+s.key+"="+value, ","
	}
	return text
}

// MarshalText returns the text form.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads the text form.
func (f *Fault) UnmarshalText(text []byte) (err error) {
	*f, err = Parse(string(text))
	return err
}
