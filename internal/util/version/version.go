// Package version says which release of this module a program was built with.
package version

import (
	"runtime/debug"
	"sync"
)

const modulePath = "github.com/hermes-mcp/hermes-mcp"

// Module returns the version of this module in the running program, or "(devel)".
var Module = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})
