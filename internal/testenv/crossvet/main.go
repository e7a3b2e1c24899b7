// Command crossvet runs the analyzers of go vet on packages and their tests, for the system
// that GOOS names. It reads dependencies from source, where go vet would first compile them
// all for that system, which takes several times as long.
package main

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/suite/vet"
)

func main() { multichecker.Main(vet.Suite...) }
