package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
)

// badValue is the error of a key that keeps its default. Its text says what the key takes.
type badValue string

func (w badValue) Error() string { return "it must be " + string(w) }

// A value is what a file gives for one key.
type value struct {
	*document.Node
	d    *decoder
	key  string
	line int
}

// A decoder reads one server's entry, or one file's settings. Its messages name
// keys and never quote values.
type decoder struct {
	*loader
	file string
	// entry is nil for settings, where every fault is a warning.
	entry *entry
}

// group reads the members of a map, which is at path in the table of keys.
func (d *decoder) group(keys []key, path string, group document.Member) {
	prefix := strings.TrimPrefix(path+".", ".")
	switch group.Value.Kind {
	case document.Null:
		return
	case document.Map:
		if path == sandboxKey {
			d.entry.confine() // An empty map asks for one too.
		}
	default:
		d.fail(group.Line, path, fmt.Errorf("it must be a map of keys, not %s", group.Value.Kind))
		return
	}
	for _, m := range group.Value.Shadowed {
		d.warnRepeated(m.Line, prefix+keyText(m.Key))
	}
	for _, m := range group.Value.Members {
		name := prefix + m.Key
		exact := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
		isGroup := slices.ContainsFunc(keys, func(k key) bool { return inGroup(k.name, name) })
		switch {
		case isGroup && (exact < 0 || m.Value.Kind == document.Map):
			d.group(keys, name, m)
		case exact >= 0:
			d.read(keys[exact], m)
		default:
			d.unknown(keys, prefix, m)
		}
	}
}

func (d *decoder) unknown(keys []key, prefix string, m document.Member) {
	name := prefix + keyText(m.Key)
	switch meant := misspeltRestriction(prefix + keyStart(m.Key)); {
	case inGroup(name, sandboxKey):
		nearest := hint(strings.TrimPrefix(name, sandboxKey+"."), namesUnder(keys, sandboxKey+"."))
		d.fail(m.Line, "", fmt.Errorf("unknown key %q: a sandbox has read, write and network%s", name, nearest))
	case meant != "" && d.entry != nil:
		d.fail(m.Line, "", fmt.Errorf("unknown key %q is too like %q to be ignored; correct it or remove it", name, meant))
	case !d.tooManyWarnings():
		d.warnUnknown(m.Line, prefix, m.Key, namesUnder(keys, prefix))
	}
}

// misspeltRestriction returns the restricting key that an unknown one differs from by
// one keystroke, or "".
func misspeltRestriction(name string) string {
	if suggest.IsSlip(name, "trusted") || suggest.IsSlip(name, "untrusted") {
		return "trust"
	}
	if group, _, _ := strings.Cut(name, "."); strings.Contains(strings.ToLower(group), sandboxKey) || suggest.IsSlip(group, sandboxKey) {
		return sandboxKey
	}
	for _, restricting := range restrictingKeys() {
		if suggest.IsSlip(name, restricting) {
			return restricting
		}
	}
	return ""
}

func inGroup(name, group string) bool {
	rest, ok := strings.CutPrefix(name, group)
	return ok && strings.HasPrefix(rest, ".")
}

// namesUnder returns the keys and groups that start with prefix, without it.
func namesUnder(keys []key, prefix string) []string {
	var names []string
	for _, k := range keys {
		if name, ok := strings.CutPrefix(k.name, prefix); ok {
			group, _, _ := strings.Cut(name, ".")
			names = append(names, group, name)
		}
	}
	return names
}

// read hands a value to its key. A null is the same as no key.
func (d *decoder) read(k key, m document.Member) {
	// A sandbox whose keys are all commented out is null in YAML, and must not pass for none.
	if m.Value.Kind == document.Null && k.name != sandboxKey {
		return
	}
	if err := k.field.read(value{m.Value, d, k.name, m.Line}); err != nil {
		d.fail(m.Line, k.name, err)
	}
}

func (d *decoder) fail(line int, name string, err error) {
	if _, ignorable := errors.AsType[badValue](err); ignorable || d.entry == nil {
		d.warnf(line, "%s is ignored: %v", name, err)
		return
	}
	// One error names every variable that the entry lacks.
	first, merging := errors.AsType[*unsetError](d.entry.Err)
	if next, ok := errors.AsType[*unsetError](err); ok && merging {
		first.add(next.names...)
	} else if d.entry.Err == nil {
		d.entry.Err = &entryError{position(d.file, line), name, err}
	}
}

// An entryError is a fault in a key of an entry, or with no key in the whole of it.
type entryError struct {
	position, key string
	err           error
}

func (e *entryError) Unwrap() error { return e.err }

func (e *entryError) Error() string {
	if unset, ok := errors.AsType[*unsetError](e.err); e.key == "" || ok && len(unset.names) > 1 {
		return fmt.Sprintf("%s: %v", e.position, e.err)
	}
	return fmt.Sprintf("%s: %s: %v", e.position, e.key, e.err)
}

func (d *decoder) warnf(line int, format string, args ...any) {
	d.warn(d.warning(line, fmt.Sprintf(format, args...)))
}

func (d *decoder) warning(line int, text string) Warning {
	w := Warning{File: d.file, Line: line, Text: text}
	if d.entry != nil {
		w.Server = d.entry.Name
	}
	return w
}

func (d *decoder) warnRepeated(line int, name string) {
	d.warnf(line, "%s is ignored here: it is given again below", name)
}

func (d *decoder) warnUnknown(line int, prefix, name string, known []string) {
	w := d.warning(line, fmt.Sprintf("unknown key %q is ignored%s", prefix+keyText(name), hint(keyText(name), known)))
	w.UnknownKey = prefix + keyText(name)
	d.warn(w)
}

// keyStart returns as much of name as can belong to a key.
func keyStart(name string) string {
	rest := strings.TrimLeftFunc(name, func(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("0123456789_.$-", r) })
	return name[:len(name)-len(rest)]
}

// keyText returns the part of a key that is safe to show. A missing space after
// a colon makes YAML take the value, which may be a secret, for part of the key.
func keyText(name string) string {
	if start := fmt.Sprintf("%.64s", keyStart(name)); start != name {
		return start + "..."
	}
	return name
}

// text returns a scalar with its variables filled in.
func (v value) text() (string, error) {
	if v.Kind == document.List || v.Kind == document.Map {
		return "", fmt.Errorf("it must be a single value, not %s", v.Kind)
	}
	return v.fill(v.Text)
}

func (v value) fill(text string) (string, error) {
	filled, found, err := v.d.vars.fill(text, v.d.entry != nil && takesSecretRefs(v.key))
	if e := v.d.entry; e != nil {
		e.Secrets = append(e.Secrets, found...)
	}
	return filled, err
}

// word returns a scalar trimmed and in lower case. A list or a map gives a word
// that no key takes.
func (v value) word() (string, error) {
	if v.Kind != document.Scalar {
		return v.Kind.String(), nil
	}
	text, err := v.text()
	return strings.ToLower(strings.TrimSpace(text)), err
}

// list returns the items of a list, or a scalar as a list of one. It is never nil.
func (v value) list() ([]string, error) {
	items := v.Items
	switch v.Kind {
	case document.Map:
		return nil, errors.New("it must be a list, not a map")
	case document.Scalar:
		items = []*document.Node{v.Node}
	default:
	}
	texts := make([]string, len(items))
	for i, item := range items {
		// To YAML a bare ~ is null; to whoever lists directories it is home.
		if item.Kind != document.Scalar && item.Text != "~" {
			return nil, fmt.Errorf("item %d must be a single value, not %s; put it in quotes", i+1, item.Kind)
		}
		texts[i] = item.Text
	}
	return v.fillAll(texts), nil
}

// fillAll goes on after a fault, so that every unset variable is found.
func (v value) fillAll(texts []string) []string {
	for i, text := range texts {
		var err error
		texts[i], err = v.fill(text)
		if err != nil {
			v.d.fail(v.line, v.key, err)
		}
	}
	return texts
}

// pairs calls each with the members of a map of texts, where null is empty.
func (v value) pairs(each func(name, text string, at value)) error {
	if v.Kind == document.Scalar || len(v.Items) > 0 {
		return fmt.Errorf("it must be a map of names to values, not %s", v.Kind)
	}
	for _, m := range v.Shadowed {
		v.d.warnRepeated(m.Line, v.key+"."+keyText(m.Key))
	}
	for _, m := range v.Members {
		at := value{m.Value, v.d, v.key + "." + keyText(m.Key), m.Line}
		if at.Kind == document.Null {
			each(m.Key, "", at)
		} else if text, err := at.text(); err != nil {
			v.d.fail(at.line, at.key, err)
		} else {
			each(m.Key, text, at)
		}
	}
	return nil
}
