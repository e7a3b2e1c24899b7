// Package bench measures what supervision costs, with real processes on Linux:
//
//	go test ./integration/bench -run '^$' -bench . -benchtime 1x
//
// Each benchmark takes turns with its baseline in one run, and reports a ratio whose
// unit names that baseline, such as x-relay. A busy machine slows both sides, so a
// ratio travels better than the times beside it. The benchmarks count their own
// rounds and ignore b.N. None fails for being slow, and the package has no tests.
package bench
