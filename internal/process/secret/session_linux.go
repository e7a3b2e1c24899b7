package secret

import (
	"fmt"

	"github.com/godbus/dbus/v5"
)

// checkSession fails where there is no session bus. The library would launch one, which
// has no unlocked keychain and outlives us.
func checkSession() error {
	conn, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return fmt.Errorf("there is no desktop session, whose bus leads to the keychain (%w)", err)
	}
	return conn.Close()
}
