package server

import (
	"strings"
	"testing"
)

func TestWithhold(t *testing.T) {
	for cause, kept := range map[string]string{
		"the process ended with exit status 1; its stderr ended with:\n  a panicked: secret": "the process ended with exit status 1",
		"no answer after 1s; its stderr ends:\n  secret":                                     "no answer after 1s",
		"the process ended; the sandbox closes /secret; its stderr ended with:\n  secret":    "the process ended",
		"it is parked: a handler panicked: secret":                                           "it is parked: a handler panicked",
		"the session has expired: POST http://s/mcp: HTTP 404 Not Found: secret":             "the session has expired",
		`the reply is unusable: it has no id: {"text":"secret"}`:                             "the reply is unusable",
	} {
		if got := withhold(cause); !strings.HasPrefix(got, kept+" (the details are withheld") || strings.Contains(got, "secret") {
			t.Errorf("%q became %q", cause, got)
		}
	}
	if cause := "dial tcp: connection refused"; withhold(cause) != cause {
		t.Errorf("got %q", withhold(cause))
	}
}
