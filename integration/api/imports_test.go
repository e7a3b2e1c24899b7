package api

import (
	"slices"
	"strings"
	"testing"
)

// layers lists the module from top to bottom. A folder stands for all below it that
// has no entry of its own, and may import only itself and the rows beneath.
var layers = [][]string{
	{"cmd", "examples"},
	{"integration"},
	{"internal/service", "internal/testenv"},
	{"cluster", "gateway", "internal/cli", "internal/configfile/setup"},
	{"internal/monitor/page"},
	{"actors", "internal/cli/params"},
	{"internal/monitor", "internal/wire/remote", "internal/supervise/inspect"},
	{"transports", "model"},
	{"internal/supervise"},
	{"internal/process"},
	{"internal/auth", "internal/catalog"},
	{"internal/supervise/advice", "internal/supervise/failure"},
	{"config"},
	{"internal/configfile", "internal/wire"},
	{"messages"},
	{"internal/wire/jsonrpc"},
	{"internal/util", "integration/faults", "internal/testenv/platform"},
}

// layerOf returns the longest entry of layers that holds a package, and its row.
func layerOf(pkg string) (entry string, row int) {
	for i, entries := range layers {
		for _, e := range entries {
			if strings.HasPrefix(pkg+"/", e+"/") && len(e) > len(entry) {
				entry, row = e, i
			}
		}
	}
	return entry, row
}

func TestImportsRunDownTheLayers(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], module)
		from, fromRow := layerOf(pkg)
		if from == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			if to, toRow := layerOf(imported); ours && to != from && toRow <= fromRow {
				t.Errorf("%s imports %s, but %s is not below %s", pkg, imported, to, from)
			}
		}
	}
}

func TestOnlyClusterLinksEtcdAndGRPC(t *testing.T) {
	args := []string{"-deps"}
	for _, pkg := range slices.DeleteFunc(slices.Clone(public), func(pkg string) bool { return pkg == "cluster" }) {
		args = append(args, module+pkg)
	}
	for _, pkg := range goList(t, args...) {
		if strings.HasPrefix(pkg, "go.etcd.io/") || strings.HasPrefix(pkg, "google.golang.org/grpc") || strings.Contains(pkg, "/exporters/otlp") {
			t.Errorf("%s is linked", pkg)
		}
	}
}
