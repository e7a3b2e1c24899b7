//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "gauntlet runs only on Linux: it watches processes through /proc")
	os.Exit(2)
}
