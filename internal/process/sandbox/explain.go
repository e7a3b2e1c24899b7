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
	denial  = lazy.Regexp(`(?i)EACCES|permission denied|AccessDenied|cannot find (module|package)|no module named|cannot open shared|unable to open`)
	writing = lazy.Regexp(`(?i)mkdir|makedirs|write|creat|unlink|remove|rename|append|, ['"][wax]b?\+?['"]`)
	// A path is quoted as Python, Node.js, Rust or coreutils does it, or stands alone.
	pathWord     = lazy.Regexp("'([^']+)'|\"([^\"]+)\"|`([^`]+)`|‘([^’]+)’|" + `(?:^|[\s(=])(~?/[^\s:,)]*[^\s:,).])`)
	listening    = lazy.Regexp(`\b(listen|bind)\b`)
	sharedMemory = lazy.Regexp(`SemLock|sem_open|shm_open`)
)

// Explain implements [proc.Confinement].
func (c *confinement) Explain(stderr []string) string {
	var general string
	for i, line := range slices.Backward(stderr) {
		if denial().MatchString(line) {
			general = "the sandbox may have refused it something: see sandbox.read, sandbox.write and sandbox.network"
		}
		if c.installing {
			continue // The entry's paths do not apply to it.
		}
		// The lines around it name the function that failed.
		if advice := c.explainLine(line, strings.Join(stderr[max(i-2, 0):min(i+2, len(stderr))], "\n")); advice != "" {
			return advice
		}
	}
	if refusal := c.lastRefusal.Load(); refusal != nil {
		return refusal.Error()
	} else if c.installing && general != "" {
		return "the install is confined, and can write only the package"
	}
	return general
}

// explainLine returns the setting that would allow what a line of stderr complains of, or "".
func (c *confinement) explainLine(line, around string) string {
	b, denied := c.opts.Entry.Sandbox, denial().MatchString(line)
	if denied && sharedMemory().MatchString(around) && !c.access.canWrite(realPath("/dev/shm")) {
		return "the sandbox closes shared memory; to allow it, set " + setting("sandbox.write", b.Write, "/dev/shm")
	}
	for _, m := range slices.Backward(pathWord().FindAllStringSubmatch(line, -1)) {
		word := cmp.Or(m[1:]...)
		advice := c.explainAbsent(word)
		if advice == "" && denied {
			advice = c.explainPath(word, writing().MatchString(around))
		}
		if advice != "" {
			return advice
		}
	}
	if denied && listening().MatchString(around) && !b.AnyNetwork {
		return "the sandbox does not let it listen on a port; to allow that, and the whole network with it, set sandbox.network = true"
	}
	return ""
}

// explainAbsent returns the setting for a path that the user's home has and the private one lacks, or "".
// The server is told only that there is no such file.
func (c *confinement) explainAbsent(word string) string {
	name, inHome := strings.CutPrefix(word, "~/")
	if !inHome {
		name, inHome = strings.CutPrefix(word, c.access.home+"/")
	}
	if !inHome || !filepath.IsLocal(name) || c.access.userHome == "" || existsIn(c.access.home)(name) || !existsIn(c.access.userHome)(name) {
		return ""
	}
	path := filepath.Join(c.access.userHome, name)
	if c.access.isOurs(path) || c.access.canRead(path) {
		return ""
	}
	return "the sandbox gives it a private home, without " + path + "; to allow that, set " +
		setting("sandbox.read", c.opts.Entry.Sandbox.Read, path) + ", or sandbox.write if it is written"
}

// explainPath returns the setting that would open a path, or "" if the word is none that the sandbox closes.
func (c *confinement) explainPath(word string, wrote bool) string {
	path, b := realPath(c.cmd.Abs(word)), c.opts.Entry.Sandbox
	_, missing := os.Lstat(path)
	switch {
	case c.access.canWrite(path), strings.HasPrefix(word, "~"), missing != nil && !strings.ContainsAny(word, "/."):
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
