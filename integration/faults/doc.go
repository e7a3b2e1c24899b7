// Package faults is an MCP server that misbehaves on demand, and the same misbehaviour
// to put in front of a real server. It depends on the standard library alone.
//
// A [Script] describes the server. It runs in three ways:
//
//   - as a child process on stdio: call [Main] first in TestMain, then run [Script.Command];
//   - over HTTP: a [Server] is an http.Handler for Streamable HTTP and legacy SSE;
//   - in memory: [Server.Dial] and [Server.Serve], which work in a testing/synctest bubble.
//
// A [Fault] is one way to misbehave and the trigger that sets it off. [Wrap] puts faults in
// front of a real stdio server, and [Proxy] in front of a real URL. A [Board] switches
// those faults on and off from outside. A [Ledger] tells a test what happened on the server's side.
//
// # Tools
//
// Each tool answers with one text block unless its line says otherwise. Arguments are optional.
//
//	echo                  its arguments, byte for byte
//	params                the params of the call, byte for byte
//	client                the capabilities that the client declared
//	pid, cwd              the process id; the working directory
//	env {name}            "value=" and that environment variable
//	header {name}         "value=" and that HTTP request header
//	region {region}       the region, which a 2026-07-28 client must mirror in Mcp-Param-Region
//	counter               1, 2, 3 and so on, from 1 again at each start
//	blob {bytes}          that many bytes of text
//	raw {result}          the JSON in the string result, as the whole result
//	link {uri}            a resource_link, to faults://note by default
//	fail {text}           a result with isError
//	error {code, text}    a JSON-RPC error
//	sleep {ms, steps, text, ignore_cancel}
//	                      "slept", or text, after ms; each of its steps starts with progress
//	effect {text, ms}     records an Effect, then answers "done" after ms
//	peek {text, ms}       the same with no Effect; it is annotated read-only
//	die                   records an Effect and crashes
//	wedge                 never answers, and nor does anything else on its connection or session
//	grow {name}           adds a tool, "grown" by default, and announces the change
//	touch {uri}           changes a resource, faults://note by default, and tells its subscribers
//	log {level, text}     sends a log message, if the client's level lets it
//	ask {text, params, force}, sample {text, params, force}, roots {force}
//	                      puts a question to the client and returns its answer or error as JSON.
//	                      params replaces the question's. On 2026-07-28 the question is an
//	                      input_required result, and needs the client's capability or force.
//
// The server also has the prompt greet {name}, the resources faults://note (text) and
// faults://bytes (a blob), the template faults://items/{id}, and completion for name and id.
package faults
