// Gauntlet puts MCP gateways through the same faults and the same load, from outside.
// It runs on Linux. See README.md.
package main
