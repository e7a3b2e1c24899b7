// Package simulation runs the real actors on in-memory connections and virtual
// time, through random hours of calls, faults, reloads, restarts, cancellations
// and shutdowns. It has only tests.
//
//	go test ./integration/simulation                        # seeds 1-200
//	go test ./integration/simulation -seeds 1-10000         # a range
//	go test ./integration/simulation -seeds 42 -count 100   # one seed, many schedules
//
// After every step it checks that:
//
//   - each call has one answer, by its deadline, and any error is a typed one;
//   - no call takes effect twice, and none that is reported as safe to retry has;
//   - no result, progress or question reaches the wrong caller;
//   - a caller's calls reach a serial server in their order;
//   - a breaker refuses a tool only after that tool, or three others, have failed;
//   - servers start at a bounded rate, and a shared one has no more processes than replicas;
//   - no actor panics.
//
// Most runs then stop the faults, and check that every server and subscription
// comes back. The rest close in mid-flight. Either way no connection and no
// goroutine may be left.
//
// A seed fixes the config, the steps and the faults. It does not fix backoff
// jitter or the order in which goroutines run, so a failure may take several runs
// of its seed to show again. It prints the history that led to it.
package simulation
