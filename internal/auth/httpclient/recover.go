package httpclient

import (
	"context"
	"net"
	"net/http"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// recoverRoundTrip makes a panic in a host's transport the error of that request.
func recoverRoundTrip(next http.RoundTripper) http.RoundTripper {
	return Func(func(req *http.Request) (resp *http.Response, err error) {
		err = task.Try(func() error {
			resp, err = next.RoundTrip(req) //nolint:bodyclose // The caller closes it.
			return err
		})
		return resp, err
	})
}

// cloneRecovering wraps the dial functions, which net/http calls on goroutines of its own.
func cloneRecovering(t *http.Transport) *http.Transport {
	t = t.Clone()
	t.DialContext, t.DialTLSContext = recoverDial(t.DialContext), recoverDial(t.DialTLSContext)
	return t
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func recoverDial(dial dialFunc) dialFunc {
	if dial == nil {
		return nil
	}
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = task.Try(func() error {
			conn, err = dial(ctx, network, address)
			return err
		})
		return conn, err
	}
}
