package serve

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlySafeAddressesResolve(t *testing.T) {
	for _, c := range []struct {
		opts ListenOptions
		want string
	}{
		{ListenOptions{Address: "8080"}, "127.0.0.1:8080"},
		{ListenOptions{Address: ":8080", NoAuth: true}, "127.0.0.1:8080"},
		{ListenOptions{Address: "[::1]:8080", NoAuth: true}, "[::1]:8080"},
		{ListenOptions{Address: "0.0.0.0:8080", BehindProxy: true}, "0.0.0.0:8080"},
		{ListenOptions{Address: "0.0.0.0:8080"}, "0.0.0.0 is not loopback"},
		{ListenOptions{Address: "[::]:8080"}, ":: is not loopback"},
		{ListenOptions{Address: "0.0.0.0:8080", NoAuth: true, CertFile: "c", KeyFile: "k"}, "--no-auth is for loopback only"},
	} {
		s, err := c.opts.resolve()
		got := fmt.Sprint(err)
		if err == nil {
			got = s.addr.String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.opts, got, c.want)
		}
	}
}
