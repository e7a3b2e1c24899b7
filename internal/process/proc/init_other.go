//go:build !linux

package proc

// ServeAsInit does nothing: only on Linux does a container make a program process 1.
func ServeAsInit() {}
