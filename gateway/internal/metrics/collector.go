package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/outcome"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Sources are what a scrape reads.
type Sources struct {
	System  *actors.System
	Calls   *Calls
	Version string
	// Sessions counts HTTP sessions and listens, and LostRecords what the call
	// log could not write.
	Sessions, LostRecords func() int
}

// Handler serves the metrics from a registry of its own. It checks no token.
func Handler(s Sources) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector reads everything when it is scraped, so servers that leave the
// config leave no series behind.
type collector struct{ Sources }

// Describe describes nothing, which a registry of our own has no need of.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape(out)
	s.gauge("build_info", "The gateway's version.", "version")(1, c.Version)
	s.gauge("sessions", "Open HTTP sessions and listens.")(c.Sessions())
	s.counter("call_log_lost_total", "Records that the call log could not write.")(c.LostRecords())
	node := s.gauge("node_state", "The state of each node of the cluster, as this one sees it.", "node", "state")
	for _, n := range c.System.Nodes() {
		node(1, n.Name, string(n.State))
	}

	present := map[key]bool{}
	report := s.servers()
	for _, profile := range c.System.Profiles() {
		present[key{profile, ""}] = true
		// Each server is followed by its instances.
		for all := c.System.Profile(profile).Status(); len(all) > 0; {
			n := 1
			for n < len(all) && all[n].Server == all[0].Server {
				n++
			}
			present[key{profile, all[0].Server}] = true
			report(profile, all[0], all[1:n])
			all = all[n:]
		}
	}
	s.calls(c.Calls.retain(func(k key) bool { return present[k] }))
}

const prefix = "hermes_mcp_"

// A scrape takes the samples of one request.
type scrape chan<- prometheus.Metric

// A family emits a sample with the values of its labels.
type family func(value int, labels ...string)

func (s scrape) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s scrape) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, name, help, labels)
}

func (s scrape) family(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc(prefix+name, help, labels, nil)
	return func(value int, labels ...string) {
		s <- prometheus.MustNewConstMetric(desc, kind, float64(value), valid(labels...)...)
	}
}

// valid mends label values that are not UTF-8, which Prometheus refuses.
func valid(labels ...string) []string {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	return labels
}

// servers returns a function that emits one server's samples.
func (s scrape) servers() func(profile string, status messages.Status, instances []messages.Status) {
	var (
		state    = s.gauge("server_state", "1 for the state that the server is in, 0 for the others.", "profile", "server", "state")
		breaker  = s.gauge("server_breaker", "1 for the position of the breaker, 0 for the others.", "profile", "server", "position")
		owner    = s.gauge("server_owner", "The node of the cluster that runs the server.", "profile", "server", "owner")
		restarts = s.counter("server_restarts_total", "Restarts of the server's shared connection.", "profile", "server")
		tools    = s.gauge("server_tools", "Tools on offer.", "profile", "server")
		running  = s.gauge("server_instances", "Instances for single clients or projects.", "profile", "server")
		queued   = s.gauge("server_queued_calls", "Calls that wait their turn, instances included.", "profile", "server")
		inFlight = s.gauge("server_in_flight_calls", "Calls that await an answer, instances included.", "profile", "server")
	)
	return func(profile string, status messages.Status, instances []messages.Status) {
		server := status.Server
		for _, each := range []messages.State{
			messages.Disabled, messages.Idle, messages.Connecting, messages.Ready, messages.Draining, messages.Backoff, messages.Parked, messages.Stopped,
		} {
			state(oneIf(status.State == each), profile, server, string(each))
		}
		for _, each := range []messages.Breaker{messages.BreakerIsClosed, messages.BreakerIsOpen, messages.BreakerIsHalfOpen} {
			breaker(oneIf(status.Breaker == each), profile, server, string(each))
		}
		if status.Owner != "" {
			owner(1, profile, server, status.Owner)
		}
		for _, instance := range instances {
			status.Queued += instance.Queued
			status.InFlight += instance.InFlight
		}
		restarts(status.Restarts, profile, server)
		tools(status.Tools, profile, server)
		running(len(instances), profile, server)
		queued(status.Queued, profile, server)
		inFlight(status.InFlight, profile, server)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s scrape) calls(servers map[key]*counters) {
	total := s.counter("calls_total", "Relayed requests, by how they ended.", "profile", "server", "outcome")
	duration := prometheus.NewDesc(prefix+"call_duration_seconds", "The time that relayed requests took, waits included.", []string{"profile", "server"}, nil)
	for k, n := range servers {
		for how := range outcome.Count {
			if count := n.outcomes[how].Load(); count > 0 || how == outcome.OK {
				total(int(count), k.profile, k.server, how.String())
			}
		}
		var count uint64
		cumulative := make(map[float64]uint64, buckets)
		for i, bound := range bounds() {
			count += n.buckets[i].Load()
			cumulative[bound.Seconds()] = count
		}
		count += n.buckets[buckets].Load()
		s <- prometheus.MustNewConstHistogram(duration, count, float64(n.micros.Load())/1e6, cumulative, valid(k.profile, k.server)...)
	}
}
