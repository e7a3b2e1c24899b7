package page

import (
	"fmt"
	"regexp"
	"strings"
)

// errorLine matches the line of a stack trace that names the error, in Python, Node, Java, .NET, Go and Rust.
var errorLine = regexp.MustCompile(`^([\w.$]*(Error|Exception)( \[\w+\])?(:|$)|panic: |fatal error: |Exception in thread |Unhandled exception|thread .* panicked)`)

// gist returns the one line to show of a cause. That may end in the server's stderr, whose last
// line can be only a stack frame or the version of Node, and says nothing of a kill from outside.
func gist(cause string) string {
	what, stderr, _ := strings.Cut(strings.TrimSpace(cause), "; its stderr ended with:\n")
	best, _, _ := strings.Cut(what, "\n")
	if stderr != "" && !strings.HasSuffix(what, "SIGKILL") && !strings.HasSuffix(what, "SIGTERM") {
		lines := strings.Split(stderr, "\n")
		best = lines[len(lines)-1]
		for _, line := range lines {
			if errorLine.MatchString(strings.TrimSpace(line)) {
				best = line
			}
		}
	}
	return fmt.Sprintf("%.200s", strings.TrimSpace(best))
}
