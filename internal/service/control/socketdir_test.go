package control

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWindowsSocketsAvoidAppDataAndLongPaths(t *testing.T) {
	long := "/d/" + strings.Repeat("long", 30)
	for _, tc := range []struct{ goos, root, want string }{
		{"linux", "/u/AppData/Local/hermes", "/u/AppData/Local/hermes/hermes-mcp/run"},
		{"linux", long, long + "/hermes-mcp/run"},
		{"windows", "/u/.hermes", "/u/.hermes/hermes-mcp/run"},
		{"windows", "/u/AppData/Local/hermes", "/u/.hermes-mcp/"},
		{"windows", "/u/appdata/Roaming/hermes", "/u/.hermes-mcp/"},
		{"windows", long, "/u/.hermes-mcp/"},
	} {
		if got := filepath.ToSlash(socketDir(tc.goos, tc.root, "/u")); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s on %s: got %s, want %s", tc.root, tc.goos, got, tc.want)
		}
	}
	if socketDir("windows", long, "/u") == socketDir("windows", long+"2", "/u") {
		t.Error("two homes share their sockets")
	}
}
