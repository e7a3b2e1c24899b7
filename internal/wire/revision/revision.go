// Package revision names the revisions of MCP, and the _meta keys that the
// stateless ones reserve.
package revision

import (
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The revisions. They are dates, so they compare as strings.
const (
	V20241105 = "2024-11-05"
	V20250326 = "2025-03-26"
	V20250618 = "2025-06-18"
	V20251125 = "2025-11-25"
	V20260728 = "2026-07-28"

	// Latest is the newest revision, and LatestLegacy the newest with initialize.
	Latest       = V20260728
	LatestLegacy = V20251125
)

// The _meta keys of the protocol itself.
const (
	MetaProtocolVersion    = mcp.MetaKeyProtocolVersion
	MetaClientInfo         = mcp.MetaKeyClientInfo
	MetaServerInfo         = mcp.MetaKeyServerInfo
	MetaClientCapabilities = mcp.MetaKeyClientCapabilities
	MetaLogLevel           = mcp.MetaKeyLogLevel
	MetaSubscriptionID     = mcp.MetaKeySubscriptionID
	MetaProgressToken      = "progressToken"
)

// Supported returns the revisions that we speak, newest first.
func Supported() []string {
	return []string{V20260728, V20251125, V20250618, V20250326, V20241105}
}

// IsSupported reports whether we speak rev.
func IsSupported(rev string) bool { return slices.Contains(Supported(), rev) }

// IsDate reports whether rev has the form of a revision, known or not.
func IsDate(rev string) bool {
	_, err := time.Parse(time.DateOnly, rev)
	return err == nil
}

// IsModern reports whether rev is stateless: 2026-07-28 or later.
func IsModern(rev string) bool { return rev == V20260728 || rev > V20260728 && IsDate(rev) }
