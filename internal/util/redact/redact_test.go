package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
)

const ordinary = "2025-01-02 12:00:00 INFO task-list handler finished request_id=42 in 12 ms with status=ok"

func TestPatterns(t *testing.T) {
	var r *Redactor
	for in, want := range map[string]string{
		"bad ghp_abc123.":                    "bad #.",
		"SK-ant-api03-x_y z":                 "# z",
		"Authorization: bearer  a.b/c== end": "Authorization: bearer  # end",
		"/x?access_token=abc&page=2":         "/x?access_token=#&page=2",
		"API_KEY=a,apikey=b;key=c'":          "API_KEY=#,apikey=#;key=#'",
		`"password=é" clientSecret=x`:        `"password=#" clientSecret=#`,
		"token=" + strings.Repeat("x", 900):  "token=#",
	} {
		want = strings.ReplaceAll(want, "#", Mask)
		if got := r.String(in); got != want || r.String(got) != got {
			t.Errorf("String(%q) = %q, want %q", in, got, want)
		}
	}
	for _, s := range []string{"", ordinary, "monkey=3 disk-full", "sk- key= token==x", "no bearer token.", "forbearer x", "Bearer "} {
		if got := r.String(s); got != s {
			t.Errorf("String(%q) = %q", s, got)
		}
	}
}

func TestValuesInEverySpelling(t *testing.T) {
	const secret = `p@ss w/rd"<é>??~`
	r := New([]string{secret})
	escaped, _ := json.Marshal(secret)
	for _, form := range []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), unquoted(escaped), `p@ss w\/rd\"<é>??~`,
		base64.StdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)),
	} {
		if got := r.String("(" + form + ")"); got != "("+Mask+")" || !r.Contains(form) {
			t.Errorf("%q became %q", form, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		basic := base64.StdEncoding.EncodeToString([]byte(user + secret + "!"))
		if got := r.String(basic); len(strings.ReplaceAll(got, Mask, "")) > 12 {
			t.Errorf("%q became %q", basic, got)
		}
	}
}

func TestValues(t *testing.T) {
	base := New([]string{"", "1", "true", "       ", "abcdefgh"})
	r := base.With("efghijkl", "two words", "-----\nthe-first-line-of-a-key\nthe-second-line-of-it\n")
	for in, want := range map[string]string{
		"1 is true        ":     "1 is true        ",
		"<abcdefghijkl>":        "<#>",
		"abcdefgh, abcdefgh":    "#, #",
		"token=two words":       "token=#",
		"the-second-line-of-it": "#",
	} {
		if got := r.String(in); got != strings.ReplaceAll(want, "#", Mask) {
			t.Errorf("String(%q) = %q, want %q", in, got, want)
		}
	}
	if base.Contains("efghijkl") || base.Contains("token=x") {
		t.Error("Contains matched what is not one of the values")
	}
	if !(*Redactor)(nil).With("abcdefgh").Contains("abcdefgh") {
		t.Error("With on nil lost the value")
	}
}

var documents = map[string]string{
	``: ``,
	`{ "n": 1e400, "s": "\u00e9\\", "t":true}`:  `{ "n": 1e400, "s": "\u00e9\\", "t":true}`,
	`{"a" : "x \u0068unter22\n", "hunter22":1}`: `{"a" : "x #\n", "#":1}`,
	`["token=a\"b","<\nsk-abc"]`:                `["token=#\"b","<\n#"]`,
	`[12345678,9]`:                              `["#",9]`,
	`not JSON: hunter22`:                        `"not JSON: #"`,
}

func TestJSON(t *testing.T) {
	r := New([]string{"hunter22", "12345678"})
	for in, want := range documents {
		if got := r.JSON([]byte(in)); string(got) != strings.ReplaceAll(want, "#", Mask) {
			t.Errorf("JSON(%s) = %s, want %s", in, got, want)
		}
		if got := r.ContainsJSON([]byte(in)); got != (in != want && !strings.Contains(in, "token=")) {
			t.Errorf("ContainsJSON(%s) = %v", in, got)
		}
	}
}

func FuzzRedactor(f *testing.F) {
	for in := range documents {
		f.Add(in)
	}
	r := New([]string{"hunter22"})
	f.Fuzz(func(t *testing.T, s string) {
		if got := r.String(s + "hunter22" + s); r.Contains(got) {
			t.Errorf("the secret is left in %q", got)
		}
		if got := r.JSON([]byte(s)); s != "" && (!json.Valid(got) || r.ContainsJSON(got)) {
			t.Errorf("JSON(%q) = %q", s, got)
		}
	})
}

func TestOrdinaryTextCostsNoAllocation(t *testing.T) {
	r := New([]string{"hunter22"})
	if n := testing.AllocsPerRun(10, func() { r.String(ordinary) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkOrdinaryLine(b *testing.B) {
	r := New([]string{"ghp_0123456789abcdefghijklmnopqrstuvwxyz", "correct horse battery staple"})
	b.SetBytes(int64(len(ordinary)))
	for b.Loop() {
		r.String(ordinary)
	}
}
