package control

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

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
	userHome, _ := os.UserHomeDir() // Without one the sockets stay under Root.
	return Endpoint{Location: location, dir: socketDir(runtime.GOOS, location.Root, userHome), key: digest(location.Profile, resolved(location.Named))}
}

// socketDir returns the directory of the sockets of a home. On Windows, the children of a
// packaged editor such as Claude Desktop cannot connect to a socket under AppData; and links,
// which shorten a path elsewhere, need a privilege.
func socketDir(goos, root, userHome string) string {
	dir := runDir(root)
	inAppData := strings.Contains(strings.ToLower(filepath.ToSlash(dir)), "/appdata/")
	if goos == "windows" && userHome != "" && (inAppData || len(dir)+maxName > maxSocketPath) {
		return filepath.Join(userHome, ".hermes-mcp", digest("", []string{root}))
	}
	return dir
}

func runDir(root string) string { return filepath.Join(root, "hermes-mcp", "run") }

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
	dirs := []string{e.dir}
	// The first release put them in one of these, and `stop` must find its gateways too.
	if cache, err := os.UserCacheDir(); err == nil && e.dir != runDir(e.Root) {
		dirs = append(dirs, runDir(e.Root), filepath.Join(cache, "hermes-mcp", filepath.Base(e.dir)))
	}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == socketSuffix {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, nil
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
