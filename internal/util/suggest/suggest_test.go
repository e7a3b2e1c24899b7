package suggest

import (
	"slices"
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"env", "url", "command", "timeout", "connect_timeout", "max_timeout", "probe_timeout", "fs__read_file", "größe", "a", "env"}
	for word, want := range map[string][]string{
		"comand":                   {"command"},
		"evn":                      {"env"},
		"URL":                      {"url"},
		"connectTimeout":           {"connect_timeout", "timeout"},
		"max-timeout":              {"max_timeout", "timeout"},
		"timeout":                  {"timeout", "max_timeout", "probe_timeout"},
		"read_file":                {"fs__read_file"},
		"grösse":                   {"größe"},
		"b":                        nil,
		"banana":                   nil,
		"":                         nil,
		strings.Repeat("env", 100): nil,
	} {
		if got := Nearest(word, names); !slices.Equal(got, want) {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
