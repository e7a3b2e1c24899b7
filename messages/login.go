package messages

import (
	"context"
	"time"
)

// Login is the user interface of an OAuth login. The library never opens a
// browser or reads a terminal itself. Each callback's context ends when the
// login does, and an error from one ends the login.
type Login struct {
	// Flow is "browser" or "device". Empty means the flow in the server's entry.
	Flow string
	// Browser takes the user to the authorization page, by opening or printing
	// its URL, and may return at once. The browser flow needs it.
	Browser func(ctx context.Context, url string) error
	// Paste returns the URL that the browser was sent back to, for a browser
	// that cannot reach this machine. It is optional, and is called once, after
	// Browser has returned. An empty string leaves the login waiting for the
	// browser.
	Paste func(ctx context.Context) (string, error)
	// Device shows the code to enter on another device, and returns. The device
	// flow needs it.
	Device func(ctx context.Context, code DeviceCode) error
}

// A DeviceCode is what the user needs to approve a login on another device.
type DeviceCode struct {
	// UserCode is to be entered at URL.
	UserCode, URL string
	// CompleteURL has the code filled in. It may be empty.
	CompleteURL string
	// Expires is zero when the authorization server does not say.
	Expires time.Time
}

// A TokenStore keeps OAuth logins for a host, in its database or its vault. The values hold
// tokens in the clear. Its methods are called concurrently, and each context has a deadline.
//
// A server in use loads its tokens once a second, and so does one that is parked for a login.
type TokenStore interface {
	// Load returns what was saved under the key, or nil if there is nothing.
	Load(ctx context.Context, key TokenKey) ([]byte, error)
	// Save replaces the value in one step.
	Save(ctx context.Context, key TokenKey, value []byte) error
	// Delete succeeds if there is nothing to delete.
	Delete(ctx context.Context, key TokenKey) error
	// Lock excludes other processes from one login while it changes, since a refresh token
	// may work only once. The context bounds only the wait. A store that one System has to
	// itself can return nil, nil.
	Lock(ctx context.Context, profile, server string) (unlock func(), err error)
}

// A TokenKey names one value in a [TokenStore].
type TokenKey struct {
	Profile, Server string
	// Part tells apart the few values of one login, such as "tokens" and "client".
	Part string
}

// A Principal is whom a request to a remote server is made for.
type Principal struct {
	Profile, Server string
	// Caller is the [Caller.ID] of the call that the request belongs to. Handshakes, lists, pings
	// and subscriptions belong to none: they have the ID of the client whose instance it is with
	// "share: client", and otherwise none.
	Caller string
}
