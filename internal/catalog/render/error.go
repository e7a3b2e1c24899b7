package render

import (
	"errors"
	"regexp"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const hiddenAddress = "[address]"

var (
	webURL = lazy.Regexp(`https?://[^\s"'<>]*[^\s"'<>:;,.)]`)
	// socketAddress matches an IP address and port as package net writes them.
	socketAddress = lazy.Regexp(`(\d{1,3}(\.\d{1,3}){3}|\[[[:xdigit:]:.]+(%\w+)?\]):\d+`)
	// hostInError matches the names in the errors of DNS and of certificates.
	hostInError = lazy.Regexp(`(?P<before>: lookup |wanted to match |certificate for |certificate is valid for )([^\s,]+, )*(not )?[^\s:]*[^\s:.]`)
)

// Error returns the text of an error without the addresses of servers, which a model could
// repeat to its user, or fetch with another tool. A server's own answer and the refusal of a
// host's middleware were written for the caller, and stay as they are.
func Error(err error) string {
	text := err.Error()
	if e, ok := errors.AsType[*messages.Error](err); ok && (e.Kind == messages.Rejected || e.Kind == messages.Refused) {
		return text
	}
	for _, address := range []*regexp.Regexp{webURL(), socketAddress(), hostInError()} {
		text = address.ReplaceAllString(text, "${before}"+hiddenAddress)
	}
	return text
}
