// Package api tests the shape of the module: that the exported API of every release
// is still there, and that imports run one way.
package api
