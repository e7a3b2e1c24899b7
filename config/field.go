package config

// A key is a row of the table of keys. A dot in its name separates a group from
// what is in it.
type key struct {
	name  string
	field field
}

// A field stores what a file gives for a key. After a [badValue] error the key
// keeps its default. Any other error fails the server.
type field interface{ read(value) error }

// A reader is a field that has no default and is not inherited.
type reader func(value) error

func (r reader) read(v value) error { return r(v) }

// A setting is a field that holds a single value, and can tell whether it is set.
type setting[T comparable] struct {
	reader
	at           *T
	isSet        func(T) bool
	defaultValue T
}

// newSetting returns a setting that is unset while it is zero.
func newSetting[T comparable](at *T, read reader) setting[T] {
	var zero T
	return setting[T]{reader: read, at: at, isSet: func(v T) bool { return v != zero }}
}

// or gives the setting its default.
func (s setting[T]) or(defaultValue T) setting[T] {
	s.defaultValue = defaultValue
	return s
}

// An inheritable is a setting of any type.
type inheritable interface {
	// inherit takes the value of the same key in another table, unless this one is set.
	inherit(from field)
	fillDefault()
}

func (s setting[T]) inherit(from field) { s.fill(*from.(setting[T]).at) }
func (s setting[T]) fillDefault()       { s.fill(s.defaultValue) }

func (s setting[T]) fill(v T) {
	if !s.isSet(*s.at) {
		*s.at = v
	}
}
