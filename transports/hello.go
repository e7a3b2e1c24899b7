package transports

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// A hello is how much our own initialize asks of a server. The zero value asks for all
// that the entry allows.
type hello struct {
	// revision replaces the latest.
	revision string
	// bare leaves out the fields inside the capabilities.
	bare bool
}

// offered returns the revision to ask for. One that the entry pins wins.
func (h hello) offered(s *config.Server) string {
	return cmp.Or(pinnedRevision(s), h.revision, revision.LatestLegacy)
}

func pinnedRevision(s *config.Server) string {
	if rev := string(s.Protocol); revision.IsSupported(rev) && !revision.IsModern(rev) {
		return rev
	}
	return ""
}

// capabilities returns those to declare. Revisions before the latest have none of the fields.
func (h hello) capabilities(opts *Options) json.RawMessage {
	declared := objectOrEmpty(opts.Capabilities)
	if !h.bare && h.offered(opts.Server) == revision.LatestLegacy {
		return declared
	}
	return jsonrpc.MapMembers(declared, func(name string, fields json.RawMessage) json.RawMessage {
		switch {
		case name != "elicitation" && name != "sampling", isEmpty(fields):
			return fields
		case name == "elicitation" && jsonrpc.Get(fields, "form") == nil:
			return nil // An empty one would promise forms.
		}
		return json.RawMessage("{}")
	})
}

var (
	mentionsRevision     = lazy.Regexp(`(?i)protocol[ _-]?(version|revision)|(unsupported|invalid|unknown|incompatible) (mcp )?(protocol|version|revision)|version.{0,40}(not supported|mismatch)`)
	mentionsCapabilities = lazy.Regexp(`(?i)capabilit|elicitation|sampling|(unrecogni[sz]ed|unknown|unexpected) (field|propert|key)`)
	// A process that exits says much else on stderr, so only these words count there.
	exitsOverHello = lazy.Regexp(`(?i)(unrecogni[sz]ed|unknown) (field|property) \W?(form|url|tools|context)\b|unsupported protocol version`)
)

// next returns a hello that the server may take, after it has refused h with err, or h if
// there is none. certain reports that the refusal was about the hello, and no passing fault.
func (h hello) next(opts *Options, m mode, remote bool, err error) (next hello, certain bool) {
	text, code, malformed := readRefusal(err)
	if text == "" || code == jsonrpc.CodeMethodNotFound {
		return h, false
	}
	offered, bare := h.offered(opts.Server), hello{h.revision, true}
	hasFields := string(h.capabilities(opts)) != string(bare.capabilities(opts))
	aboutRevision := code == jsonrpc.CodeUnsupportedVersion || mentionsRevision().MatchString(text) || strings.Contains(text, offered)
	aboutFields := mentionsCapabilities().MatchString(text)
	named := slices.DeleteFunc(revision.Supported(), func(rev string) bool { return rev == offered || !strings.Contains(text, rev) })
	legacy := slices.IndexFunc(named, func(rev string) bool { return !revision.IsModern(rev) })
	pinned := pinnedRevision(opts.Server) != ""
	// Servers use this code both for a revision and for fields. An older revision mends either.
	suspectRevision := aboutRevision || code == jsonrpc.CodeInvalidParams && !pinned

	switch {
	case legacy >= 0 && !pinned:
		return hello{named[legacy], h.bare}, true
	case len(named) > 0:
		return h, false // The server is a modern one, or lacks the pinned revision.
	case hasFields && (aboutFields || !suspectRevision):
		return bare, aboutFields || malformed
	case !suspectRevision || pinned:
		return h, false
	case offered != revision.LatestLegacy:
		return hello{}, true // It may have been upgraded since.
	case remote && m != modeSSE:
		// A server on Streamable HTTP has at least the revision that brought that.
		return hello{revision.V20250326, h.bare}, true
	}
	return hello{revision.V20241105, h.bare}, true
}

// readRefusal returns what a server said when it refused a request, or no text if err is
// another failure. malformed reports that it blames the request.
func readRefusal(err error) (text string, code int64, malformed bool) {
	if status, ok := errors.AsType[*statusError](err); ok {
		malformed = status.code == http.StatusBadRequest || status.code == http.StatusUnprocessableEntity
		if !malformed && status.code != http.StatusInternalServerError {
			return "", 0, false
		}
		text = cmp.Or(string(status.body), http.StatusText(status.code))
	}
	if rpc := rpcOf(err); rpc != nil {
		text, code = rpc.Message+" "+string(rpc.Data), rpc.Code
	}
	if text == "" && failure.Of(err).Class == failure.Transient {
		text = exitsOverHello().FindString(err.Error())
	}
	return text, code, malformed || code == jsonrpc.CodeInvalidRequest || code == jsonrpc.CodeInvalidParams
}
