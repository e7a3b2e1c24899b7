// Package examples holds programs that embed the library. Each runs with go run
// and needs nothing else. Those in services are a module of their own, for the sake of what they require.
package examples
