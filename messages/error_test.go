package messages_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestAnErrorSuggestsARetryOnlyWhereOneCouldHelp(t *testing.T) {
	for want, e := range map[string]messages.Error{
		"busy, not sent: why. Safe to retry. Next.": {Kind: messages.Busy, RetrySafe: true},
		"invalid config: why. Next.":                {Kind: messages.InvalidConfig, RetrySafe: true},
		"unknown name: why. Next.":                  {Kind: messages.UnknownName, RetrySafe: true},
		"breaker open: why. Next.":                  {Kind: messages.BreakerOpen, RetrySafe: true},
		"unavailable: why. Next.":                   {Kind: messages.Unavailable, RetrySafe: true, Permanent: true},

		"timed out: why. It may have taken effect, so a retry is not safe. Next.": {Kind: messages.Timeout},
	} {
		e.Cause, e.Next = "why", "Next."
		if got := e.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
