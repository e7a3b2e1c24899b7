package testenv

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

// busConfig lets the bus start no service, so that only the test's own keychain is on it.
const busConfig = `<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

// Keychain starts an empty, unlocked GNOME Keyring on a session bus of its own. It returns the
// variable that leads there, as NAME=value.
func Keychain(t testing.TB) string {
	t.Helper()
	platform.Linux(t, "only there can a test have a keychain apart from the user's")
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	start := func(cmd *exec.Cmd) {
		must(cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has ended it.
	}
	file := filepath.Join(dir, "bus.conf")
	must(os.WriteFile(file, []byte(busConfig), 0o600))
	bus := exec.CommandContext(t.Context(), Program(t, "dbus-daemon"), "--config-file", file, "--nofork", "--print-address")
	out, err := bus.StdoutPipe()
	must(err)
	start(bus)
	address, err := bufio.NewReader(out).ReadString('\n')
	must(err)
	variable := "DBUS_SESSION_BUS_ADDRESS=" + strings.TrimSpace(address)

	keyring := exec.CommandContext(t.Context(), Program(t, "gnome-keyring-daemon"), "--foreground", "--unlock", "--components=secrets")
	keyring.Env, keyring.Stdin = []string{variable, "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}, strings.NewReader("password")
	start(keyring)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		ask := exec.CommandContext(t.Context(), Program(t, "dbus-send"), "--session", "--print-reply", "--dest=org.freedesktop.secrets",
			"/org/freedesktop/secrets/collection/login", "org.freedesktop.DBus.Properties.Get", "string:org.freedesktop.Secret.Collection", "string:Locked")
		ask.Env = keyring.Env
		if answer, _ := ask.CombinedOutput(); strings.Contains(string(answer), "boolean false") {
			return variable
		} else if time.Now().After(deadline) {
			t.Fatalf("the keychain did not start: %s", answer)
		}
	}
}
