//go:build !linux

package secret

func checkSession() error { return nil }
