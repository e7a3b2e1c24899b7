package tokenstore

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// backendTimeout bounds one operation. No caller's context does, because a token that has been
// rotated must be saved even if its caller has left.
const backendTimeout = 10 * time.Second

// A backend holds a server's files as values in a host's store, or in memory.
type backend struct {
	store           messages.TokenStore
	profile, server string
}

func (b *backend) key(f file) messages.TokenKey {
	part := strings.TrimPrefix(strings.TrimSuffix(string(f), ".json"), ".")
	return messages.TokenKey{Profile: b.profile, Server: b.server, Part: cmp.Or(part, "tokens")}
}

func (b *backend) describe(f file) string { return fmt.Sprintf("%q in the token store", b.key(f).Part) }

func (b *backend) do(f file, operation func(context.Context, messages.TokenKey) error) error {
	if f == reserveFile {
		return nil // It only takes up disk space.
	}
	ctx, cancel := context.WithTimeout(context.Background(), backendTimeout)
	defer cancel()
	if err := task.Try(func() error { return operation(ctx, b.key(f)) }); err != nil {
		// It is not wrapped, since a store's own fs.ErrNotExist would pass for no login.
		return fmt.Errorf("%s: %v", b.describe(f), err) //nolint:errorlint // see above
	}
	return nil
}

func (b *backend) read(f file) (data []byte, err error) {
	err = b.do(f, func(ctx context.Context, key messages.TokenKey) (err error) {
		data, err = b.store.Load(ctx, key)
		return err
	})
	if err == nil && len(data) == 0 {
		return nil, fs.ErrNotExist
	}
	return data, err
}

func (b *backend) write(f file, data []byte) error {
	if len(data) == 0 {
		data = []byte("{}") // Many stores cannot tell an empty value from none.
	}
	return b.do(f, func(ctx context.Context, key messages.TokenKey) error { return b.store.Save(ctx, key, data) })
}

func (b *backend) remove(f file) error { return b.do(f, b.store.Delete) }

func (b *backend) lock(ctx context.Context) (func(), error) {
	var unlock func()
	err := task.Try(func() (err error) {
		unlock, err = b.store.Lock(ctx, b.profile, b.server)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("locking the login in the token store: %w", err)
	case unlock == nil:
		return func() {}, nil
	}
	return func() {
		_ = task.Try(func() error { unlock(); return nil }) // The change has been made, and a lock that stays shows at the next.
	}, nil
}

// memory is the store of a System that has no other.
type memory struct{ values sync.Map }

func (m *memory) Load(_ context.Context, key messages.TokenKey) ([]byte, error) {
	value, _ := m.values.Load(key)
	data, _ := value.([]byte)
	return data, nil
}

func (m *memory) Save(_ context.Context, key messages.TokenKey, value []byte) error {
	m.values.Store(key, value)
	return nil
}

func (m *memory) Delete(_ context.Context, key messages.TokenKey) error {
	m.values.Delete(key)
	return nil
}

func (*memory) Lock(context.Context, string, string) (func(), error) { return nil, nil }
