// Package cluster joins gateways that have the same config, so that each stdio
// server runs on one of them and any of them serves every tool.
//
// etcd decides who owns what: a node's record and its claims on servers hang on
// one lease, and a node that cannot prove its lease stops its servers before the
// lease can pass. The nodes tell each other the rest over mutual TLS: lists,
// status and the calls themselves. No config and no secret goes to etcd.
//
//	node, err := cluster.New(opts)
//	sys, err := actors.Start(ctx, cfg, node.Options(actors.Options{Gateway: true}))
//	node.Join(sys)
//	...
//	node.Leave() // hands the servers over
//	sys.Shutdown(ctx)
//	node.Close()
package cluster
