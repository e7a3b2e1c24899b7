package control

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
)

const (
	socketSuffix = ".sock"
	lockSuffix   = ".lock"
	// maxSocketPath is the least that any system allows.
	maxSocketPath = 103
	// maxName is the length of a socket's own name.
	maxName = len("/0123456789ab-01234567" + socketSuffix)
)

// An Endpoint is where the control sockets of one config are found.
type Endpoint struct {
	config.Location
	// dir holds the sockets of every gateway under Root, and key tells ours apart.
	dir, key string
}

// Locate returns the endpoint of the config that the options stand for.
func Locate(opts ...config.Option) (Endpoint, error) {
	location, err := config.Locate(opts...)
	if err != nil {
		return Endpoint{}, exit.AsUsage(err)
	}
	return At(location), nil
}

// At returns the endpoint of a config.
func At(location config.Location) Endpoint {
	e := Endpoint{
		Location: location,
		dir:      filepath.Join(location.Root, "hermes-mcp", "run"),
		key:      digest(location.Profile, resolved(location.Named)),
	}
	// Links, which shorten a path elsewhere, need a privilege on Windows.
	if cache, err := os.UserCacheDir(); err == nil && runtime.GOOS == "windows" && len(e.dir)+maxName > maxSocketPath {
		e.dir = filepath.Join(cache, "hermes-mcp", digest("", []string{location.Root}))
	}
	return e
}

func digest(name string, paths []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", name, paths))
	return fmt.Sprintf("%x", sum[:6])
}

// resolved gives two spellings of a directory one name. A file that is itself a
// link keeps its own, since its target may change while a gateway runs.
func resolved(paths []string) []string {
	out := make([]string, len(paths))
	for i, path := range paths {
		out[i] = path
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			out[i] = filepath.Join(dir, filepath.Base(path))
		}
	}
	return out
}

// File returns the path of one of the background gateway's private files.
func (e Endpoint) File(suffix string) string { return filepath.Join(e.dir, e.key+suffix) }

// Log returns the path of the background gateway's log.
func (e Endpoint) Log() string {
	name := "gateway.log"
	if len(e.Named) > 0 {
		name = "gateway-" + e.key + ".log"
	}
	return filepath.Join(e.Home, "hermes-mcp", name)
}

// Prepare makes the directory of sockets, which only its owner can enter.
func (e Endpoint) Prepare() error {
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	return makePrivate(e.dir)
}

// sockets returns the path of every gateway's socket.
func (e Endpoint) sockets() (paths []string, err error) {
	entries, err := os.ReadDir(e.dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == socketSuffix {
			paths = append(paths, filepath.Join(e.dir, entry.Name()))
		}
	}
	return paths, err
}

// withShortPath calls use with a path to a socket that fits in a socket address.
func withShortPath[T any](path string, use func(short string) (T, error)) (none T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	scratch, err := os.MkdirTemp("/tmp", "hermes-mcp-") // $TMPDIR may be long too
	if err != nil {
		return none, fmt.Errorf("the path %s is too long for a socket: %w", path, err)
	}
	defer os.RemoveAll(scratch)
	link := filepath.Join(scratch, "run")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return none, fmt.Errorf("the path %s is too long for a socket: %w", path, err)
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
