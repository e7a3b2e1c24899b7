// Package soak tests that hostile clients of the gateway cost well-behaved ones no call.
//
// It runs for a few seconds, or for as long as HERMES_MCP_SOAK says, such as 10m.
package soak
