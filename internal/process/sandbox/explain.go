package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// Landlock reports a refusal only to the kernel's audit log, so it is read from the process's own words.
var (
	denial   = lazy.Regexp(`(?i)EACCES|permission denied|AccessDenied|cannot find (module|package)|no module named|cannot open shared|unable to open`)
	writing  = lazy.Regexp(`(?i)mkdir|makedirs|write|creat|unlink|remove|rename|append|, ['"][wax]b?\+?['"]`)
	pathWord = lazy.Regexp(`'([^']+)'|"([^"]+)"|(?:^|[\s(=])(/[^\s:,)]+)`)
)

// Explain implements [proc.Confinement].
func (c *confinement) Explain(stderr []string) string {
	var general string
	for i, line := range slices.Backward(stderr) {
		if !denial().MatchString(line) {
			continue
		}
		general = "the sandbox may have refused it something: see sandbox.read, sandbox.write and sandbox.network"
		// The lines around it name the function that failed.
		wrote := writing().MatchString(strings.Join(stderr[max(i-2, 0):min(i+2, len(stderr))], "\n"))
		for _, m := range slices.Backward(pathWord().FindAllStringSubmatch(line, -1)) {
			if advice := c.explainPath(cmp.Or(m[1], m[2], m[3]), wrote); advice != "" {
				return advice
			}
		}
	}
	if refusal := c.lastRefusal.Load(); refusal != nil {
		return refusal.Error()
	} else if c.installing && general != "" {
		return "the install is confined, and can write only the package"
	}
	return general
}

// explainPath returns the setting that would open a path, or "" if the word is none that the sandbox closes.
func (c *confinement) explainPath(word string, wrote bool) string {
	path, b := realPath(c.cmd.Abs(word)), c.opts.Entry.Sandbox
	_, missing := os.Lstat(path)
	switch {
	case c.installing, c.access.canWrite(path), missing != nil && !strings.ContainsAny(word, "/."):
		return ""
	case within(path, realPath(c.access.packages)):
		return "the sandbox keeps the server's package read-only, so it must be told to write elsewhere: in its home, or under sandbox.write"
	case c.access.isOurs(path):
		return "the sandbox closes " + path + ", which belongs to hermes-mcp"
	case missing == nil && !wrote && !c.access.canRead(path):
		return "the sandbox closes " + path + "; to allow it, set " + setting("sandbox.read", b.Read, path) + ", or sandbox.write if it is written"
	case missing == nil && !wrote && filepath.Ext(path) == "":
		return "" // It is likelier to be the program that speaks.
	}
	dir := path
	for ; missing != nil && dir != "/" && dir != "."; _, missing = os.Lstat(dir) {
		dir = filepath.Dir(dir)
	}
	if dir != path && c.access.isBroad(dir) {
		return "the sandbox does not let it create " + path + "; create it, and set " + setting("sandbox.write", b.Write, path)
	}
	return "the sandbox does not let it write " + path + "; to allow that, set " + setting("sandbox.write", b.Write, dir)
}

func setting(key string, have []string, more string) string {
	var items []string
	for _, item := range append(slices.Clone(have), more) {
		items = append(items, strconv.Quote(item))
	}
	return key + " = [" + strings.Join(items, ", ") + "]"
}
