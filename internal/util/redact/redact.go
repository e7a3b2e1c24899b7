// Package redact hides credentials in text: those that look like one, and the
// values that we know to be secret, in the encodings that they travel in.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "[REDACTED]"

// A Redactor hides secrets. It is safe for concurrent use. A nil Redactor knows no values, and
// still hides what looks like a credential.
type Redactor struct {
	values []string
	// followed are asked at each use.
	followed []*Recent
}

// New returns a Redactor for the secrets. Values of fewer than six bytes are
// ignored, since they would match ordinary text.
func New(secrets []string) *Redactor { return new(Redactor).With(secrets...) }

// With returns a Redactor that knows more secrets than r.
func (r *Redactor) With(more ...string) *Redactor {
	if len(more) == 0 {
		return r
	}
	r = cmp.Or(r, new(Redactor))
	values := slices.Clone(r.values)
	for _, secret := range more {
		values = append(values, encodings(secret)...)
	}
	slices.Sort(values)
	return &Redactor{values: slices.Compact(values), followed: r.followed}
}

// Following returns a Redactor that also knows whatever recent holds when it is used. recent may be nil.
func (r *Redactor) Following(recent *Recent) *Redactor {
	if recent == nil {
		return r
	}
	r = cmp.Or(r, new(Redactor))
	return &Redactor{values: r.values, followed: append(slices.Clip(r.followed), recent)}
}

func (r *Redactor) known() []string {
	if r == nil {
		return nil
	}
	values := r.values
	for _, recent := range r.followed {
		values = append(slices.Clip(values), recent.known()...)
	}
	return values
}

// Contains reports whether s holds one of the secret values. It ignores what
// only looks like a credential.
func (r *Redactor) Contains(s string) bool {
	return slices.ContainsFunc(r.known(), func(v string) bool { return strings.Contains(s, v) })
}

// A span is a range of bytes to hide.
type span struct{ start, end int }

// String returns s with each secret replaced by [Mask]. It does not allocate when
// there is none.
func (r *Redactor) String(s string) string { return r.hide(s, patterns(s)) }

// hide masks the spans, and the secret values.
func (r *Redactor) hide(s string, spans []span) string {
	// Everything is found before anything is replaced, so that of two secrets
	// that overlap neither is left half shown.
	for _, v := range r.known() {
		for from := 0; ; {
			i := strings.Index(s[from:], v)
			if i < 0 {
				break
			}
			spans = append(spans, span{from + i, from + i + len(v)})
			from += i + len(v)
		}
	}
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var b strings.Builder
	done := 0
	for i, hide := range spans {
		if i == 0 || hide.start > done {
			b.WriteString(s[done:hide.start])
			b.WriteString(Mask)
		}
		done = max(done, hide.end)
	}
	b.WriteString(s[done:])
	return b.String()
}
