package secret

import (
	"context"
	"errors"
	"slices"

	"github.com/zalando/go-keyring"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// ErrNotFound is the error for a name that the keychain lacks.
var ErrNotFound = errors.New("nothing is stored under that name")

// A Keychain is one profile's part of the system's.
type Keychain struct{ Profile string }

func (k Keychain) service() string {
	if k.Profile == "" || k.Profile == config.DefaultProfile {
		return "hermes-mcp"
	}
	return "hermes-mcp/" + k.Profile
}

// Get returns a secret.
func (k Keychain) Get(ctx context.Context, name string) (string, error) {
	return await(ctx, func() (string, error) { return keyring.Get(k.service(), name) })
}

// Set stores a secret, in place of any of that name.
func (k Keychain) Set(ctx context.Context, name, value string) error {
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, keyring.Set(k.service(), name, value) })
	return err
}

// Delete removes a secret.
func (k Keychain) Delete(ctx context.Context, name string) error {
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, keyring.Delete(k.service(), name) })
	return err
}

// Names returns those of the secrets, sorted.
func (k Keychain) Names(ctx context.Context) ([]string, error) {
	names, err := await(ctx, func() ([]string, error) { return keyring.ListUsers(k.service()) })
	return slices.Sorted(slices.Values(names)), err
}

// await stops waiting when ctx ends. The library cannot cancel a call, which may be
// waiting for a person to unlock the keychain.
func await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		done <- task.Try(func() (err error) {
			if err := checkSession(); err != nil {
				return err
			}
			result, err = call()
			return err
		})
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		if errors.Is(err, keyring.ErrNotFound) {
			err = ErrNotFound
		}
		return result, err
	}
}
