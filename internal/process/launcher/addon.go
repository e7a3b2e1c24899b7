package launcher

import (
	"fmt"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// addonRoot matches the directory into which an addon's package was installed.
var addonRoot = lazy.Regexp(`(?m)(?:^|[\s'("])(?:\\\\\?\\)?((?:/|[A-Za-z]:\\)[^'"\n]*?)[/\\]node_modules[/\\][^'"\n]*\.node\b`)

// ExplainAddon takes the error of a server that ended before it was ready, which quotes
// its stderr. If Node.js could not load a native addon, the error becomes permanent, and
// names the command that mends it.
func ExplainAddon(err error) error {
	text := err.Error()
	if !strings.Contains(text, "NODE_MODULE_VERSION") && !strings.Contains(text, "ERR_DLOPEN_FAILED") {
		return err
	}
	rebuild := "`npm rebuild` in the server's package"
	if match := addonRoot().FindStringSubmatch(text); match != nil {
		rebuild = "`npm rebuild --prefix " + advice.ShellWord(match[1]) + "`"
	}
	classed := failure.Of(fmt.Errorf("a native addon does not load, probably because it was built for another Node.js: %w", err))
	classed.Class, classed.Next = failure.Permanent, "Run "+rebuild+", with the Node.js that runs the server first in PATH."
	return &classed
}
