// Package tsclient tests the gateway with the official TypeScript SDK's client
// in front of it, and the reference servers from npm behind it.
package tsclient
