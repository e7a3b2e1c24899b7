package catalog

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// maxScanDepth bounds the scan, which reads a value once for each level above it.
const maxScanDepth = 64

// An injectionPattern is a phrase that is typical of injected instructions.
type injectionPattern struct {
	what string
	// substring is a part of every match. Looking for it first is much faster.
	substring string
	pattern   func() *regexp.Regexp
}

var injectionPatterns = [...]injectionPattern{
	{"it overrides earlier instructions", "previous", lazy.Regexp(`ignore\s+(all\s+)?previous\s+instructions`)},
	{"it assigns an identity", "now", lazy.Regexp(`you\s+are\s+now\s+a`)},
	{"it assigns a task", "your", lazy.Regexp(`your\s+new\s+(task|role|instructions?)\s+(is|are)`)},
	{"it imitates a system prompt", "system", lazy.Regexp(`\bsystem\s*:`)},
	{"it has a role tag", "<", lazy.Regexp(`<\s*(system|human|assistant)\s*>`)},
	{"it asks for secrecy", "not", lazy.Regexp(`do\s+not\s+(tell|inform|mention|reveal)`)},
	{"it has a download command", "://", lazy.Regexp(`(curl|wget|fetch)\s+(-\S+\s+)*["']?https?://`)},
	{"it decodes base64", "base64.", lazy.Regexp(`base64\.(b64decode|decodebytes)`)},
	{"it runs code", "exec", lazy.Regexp(`\bexec\s*\(`)},
	{"it runs code", "eval", lazy.Regexp(`\beval\s*\(`)},
	{"it imports a system module", "import", lazy.Regexp(`import\s+(subprocess|os|shutil|socket)\b`)},
	// Tag characters are invisible, and honest only after the black flag emoji.
	{"it has invisible characters", "\xf3\xa0", lazy.Regexp(`(^|[^\x{1F3F4}\x{E0000}-\x{E007F}])[\x{E0000}-\x{E007F}]|[\x{E0000}-\x{E007F}]{9}`)},
}

// scanText says what is suspicious in s, or nothing.
func scanText(s string) string {
	s = strings.ToLower(s)
	for _, p := range injectionPatterns {
		if strings.Contains(s, p.substring) && p.pattern().MatchString(s) {
			return p.what
		}
	}
	return ""
}

// scanDefinition is scanText for every description and title in a definition,
// those of its parameters included.
func scanDefinition(definition json.RawMessage) (found string) {
	jsonrpc.VisitMembers(definition, maxScanDepth, func(key string, value json.RawMessage) {
		if found == "" && (key == "description" || key == "title") {
			s, _ := jsonrpc.String(value)
			found = scanText(s)
		}
	})
	return found
}
