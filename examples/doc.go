// Package examples holds programs that embed the library. Each runs with go run
// and needs nothing else.
package examples
