package browser

import (
	"strings"
	"testing"
)

func TestCommand(t *testing.T) {
	for _, c := range []struct{ goos, name, value, want string }{
		{"linux", "", "", ""},
		{"linux", "WAYLAND_DISPLAY", "wayland-0", "xdg-open|URL"},
		{"linux", "BROWSER", "my-browser --new-tab", "my-browser|--new-tab|URL"},
		{"linux", "BROWSER", "my-browser --app=%s -x", "my-browser|--app=URL|-x"},
		{"darwin", "", "", "open|URL"},
		{"darwin", "SSH_CONNECTION", "elsewhere", ""},
		{"windows", "", "", "rundll32|url.dll,FileProtocolHandler|URL"},
	} {
		env := map[string]string{c.name: c.value}
		if got := strings.Join(command(c.goos, func(name string) string { return env[name] }, "URL"), "|"); got != c.want {
			t.Errorf("%s with %v: got %q, want %q", c.goos, env, got, c.want)
		}
	}
}

func TestOpenTakesOnlyWebAddresses(t *testing.T) {
	t.Setenv("BROWSER", "no-such-browser")
	for _, url := range []string{"file:///note.txt", "--help"} {
		if err := Open(url); err == nil || !strings.Contains(err.Error(), "not a web address") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
