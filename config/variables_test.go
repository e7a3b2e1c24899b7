package config

import (
	"slices"
	"strings"
	"testing"
)

func FuzzInterpolation(f *testing.F) {
	for _, seed := range []string{"", "${A}", "$${A}", "$$${A}$", "${B:-${A:-x}}", "${B:-{}}}", "${ env:A }${/}", "${", "${}", "${file:~/k}"} {
		f.Add(seed, "${A}")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		fill := func(text, value string) (string, secrets, error) {
			v := newVariables(&options{})
			v.getenv = func(name string) string { return map[string]string{"A": value, "API_KEY": "secret-" + value}[name] }
			return v.fill(text, true)
		}
		if got, _, err := fill(strings.ReplaceAll(text, "${", "$${"), value); err != nil || got != text {
			t.Errorf("escaped, %q became %q (%v)", text, got, err)
		}

		// What a variable holds is only text, so a plain mark can stand in for it.
		const mark = "\uE000"
		if value == "" || strings.Contains(text, mark) {
			return
		}
		marked, _, wantErr := fill(text, mark)
		got, _, err := fill(text, value)
		if (err == nil) != (wantErr == nil) || err != nil && err.Error() != wantErr.Error() || got != strings.ReplaceAll(marked, mark, value) {
			t.Errorf("%q with %q became %q (%v), and with a mark %q (%v)", text, value, got, err, marked, wantErr)
		}
		if _, found, err := fill("${API_KEY}"+text, mark); err == nil && !slices.Contains(found, "secret-"+mark) {
			t.Errorf("before %q, a key is not among the secrets %q", text, found)
		}
	})
}
