package arguments

import (
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// A role is what a value seems to stand for, going by its format, name and description.
// It keeps what is made up from naming anything real.
type role uint8

const (
	plain role = iota
	// A file or a directory is in the scratch directory.
	file
	directory
	// A link, a host and an email are in the domain .invalid, which is reserved and never resolves.
	link
	host
	email
	// An address is one that is reserved for documentation.
	address
	// A process and a port have one value each, since any other may be in use.
	process
	port
)

const (
	reservedDomain = ".invalid"
	reservedIPv4   = "192.0.2.1"
	reservedIPv6   = "2001:db8::1"
	noProcess      = 1<<31 - 2
)

var (
	wordStart = lazy.Regexp(`([a-z0-9])([A-Z])`)
	separator = lazy.Regexp(`[^a-z0-9]+`)
)

// spaced returns the words of a name or a sentence in lower case, each between spaces.
func spaced(text string) string {
	return " " + separator().ReplaceAllString(strings.ToLower(wordStart().ReplaceAllString(text, "$1 $2")), " ") + " "
}

// mentions reports whether spaced text has one of the words, or its plural.
func mentions(text, words string) bool {
	for word := range strings.FieldsSeq(words) {
		if strings.Contains(text, " "+word+" ") || strings.Contains(text, " "+word+"s ") {
			return true
		}
	}
	return false
}

func (s shape) role() role {
	name, description := spaced(s.name+" "+s.GetString("format")), spaced(s.GetString("description"))
	switch {
	case mentions(name, "pid pgid ppid process"):
		return process
	case mentions(name, "port"):
		return port
	case s.kind != "string":
		return plain
	case mentions(name, "url uri iri link href endpoint webhook website"):
		return link
	case mentions(name, "email recipient cc bcc"):
		return email
	case mentions(name, "ip ipv4 ipv6"):
		return address
	case mentions(name, "host hostname domain server"):
		return host
	case mentions(name, "dir directory directories folder cwd root workdir workspace"):
		return directory
	case mentions(name, "path file filename filepath pathname") && !mentions(name, "content text"):
		return file
	case mentions(description, "url uri"):
		return link
	case mentions(description, "hostname"):
		return host
	case mentions(description, "path"), mentions(name, "source src destination dest target output") && mentions(description, "file directory folder"),
		s.name == "source", s.name == "destination":
		return file
	default:
		return plain
	}
}

// unit returns what a number counts if it seems to be a time to wait, and otherwise zero.
func (s shape) unit() time.Duration {
	if !s.numeric() {
		return 0
	}
	name := spaced(s.name)
	all := name + spaced(s.GetString("description"))
	switch {
	case mentions(name, "timeout deadline ttl"): // These limit a wait, and a short one would fail the call.
		return 0
	case mentions(all, "ms msec milli millisecond"):
		return time.Millisecond
	case mentions(all, "minute") && !mentions(all, "second"):
		return time.Minute
	case mentions(all, "sec second duration delay sleep wait") || mentions(name, "interval pause") || strings.Contains(name, " time "):
		return time.Second
	default:
		return 0
	}
}
