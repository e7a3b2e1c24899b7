//go:build linux

package bench

import (
	"os"
	"testing"
)

// BenchmarkRelease compares this code with an earlier build of the command, whose path
// is in HERMES_MCP_BASELINE. The target of every figure is 1 or less.
func BenchmarkRelease(b *testing.B) {
	earlier := os.Getenv("HERMES_MCP_BASELINE")
	if earlier == "" {
		b.Skip("HERMES_MCP_BASELINE names no earlier build")
	}
	b.Run("servers", func(b *testing.B) {
		const servers = 1000
		compareBuilds(b, earlier, func(program string) subject {
			return serveStdio(newHome(b, light(b, servers, lightTools)...).with(program), servers*lightTools)
		})
	})
	b.Run("sessions", func(b *testing.B) {
		compareBuilds(b, earlier, func(program string) subject {
			return serveSessions(newHome(b, light(b, 1, lightTools)...).with(program), 5000)
		})
	})
	b.Run("connect", func(b *testing.B) {
		eachLoad(b, func(b *testing.B, l load) {
			server := scripted(b, "s")
			compare(b, connectCaller(newHome(b, server), l), "release", connectCaller(newHome(b, server).with(earlier), l))
		})
	})
}

// compareBuilds starts a gateway of each build in every round, and another goes first each time.
func compareBuilds(b *testing.B, earlier string, launch func(program string) subject) {
	programs := []string{hermes(b), earlier}
	measured := []map[string]series{{}, {}}
	for round := range 5 {
		first := round % 2
		growOnce([]int{first, 1 - first}, func(side int) subject { return launch(programs[side]) }, func(i int, figure string, values ...float64) {
			side := measured[i^first]
			side[figure] = append(side[figure], values...)
		})
	}
	for figure, ours := range measured[0] {
		report(b, ours.over(measured[1][figure]), "x-"+figure)
	}
}
