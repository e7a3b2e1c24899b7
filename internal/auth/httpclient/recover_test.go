package httpclient

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

func TestAPanicInTheHostsTransportIsTheErrorOfItsRequest(t *testing.T) {
	address := strings.Replace(serve(t, mirror), "http:", "https:", 1)
	dial := func(context.Context, string, string) (net.Conn, error) { panic("oops") }
	for name, transport := range map[string]http.RoundTripper{
		"RoundTrip":      Func(func(*http.Request) (*http.Response, error) { panic("oops") }),
		"Proxy":          &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { panic("oops") }},
		"DialContext":    &http.Transport{DialContext: dial},
		"DialTLSContext": &http.Transport{DialTLSContext: dial},
	} {
		base := &http.Client{Transport: transport}
		c := open(t, config.Server{URL: address}, base)
		for _, client := range []*http.Client{c.HTTP(nil), c.Plain(), ForService(base, nil, nil)} {
			_, err := post(client, address)
			if _, ok := errors.AsType[*task.PanicError](err); !ok {
				t.Errorf("%s: got %v, want the panic", name, err)
			}
		}
	}
}
