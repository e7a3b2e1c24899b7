package outcome

import (
	"errors"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestOutcomeNames(t *testing.T) {
	for want, err := range map[string]error{
		"busy":            &messages.Error{Kind: messages.Busy},
		"outcome_unknown": &messages.Error{Kind: messages.OutcomeUnknown},
		"closed":          &messages.Error{Kind: messages.Closed},
		"error":           errors.New("another"),
		"tool_error":      nil,
	} {
		if _, got := Of(messages.Result{IsError: true}, err); got.String() != want {
			t.Errorf("%v is %s, want %s", err, got, want)
		}
	}
}
