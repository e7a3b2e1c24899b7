package testenv

import (
	"os"
	"strings"
	"testing"
)

// Generated fails the test unless the page at path has text between its two markers.
// With HERMES_MCP_UPDATE=1, it writes text there instead.
func Generated(t testing.TB, path, text string) {
	t.Helper()
	const begin, end = "<!-- Generated: see CONTRIBUTING.md -->\n", "<!-- End -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), begin)
	old, after, ok := strings.Cut(rest, end)
	switch {
	case !ok:
		t.Fatalf("%s lacks the lines %q and %q", path, begin, end)
	case old == text:
	case os.Getenv("HERMES_MCP_UPDATE") != "1":
		t.Errorf("%s is stale. Run this test with HERMES_MCP_UPDATE=1 to rewrite it.", path)
	default:
		if err := os.WriteFile(path, []byte(before+begin+text+end+after), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}
