# An MCP server so light that a thousand fit in memory, and the supervisor's cost shows.
# Its tools are echo, die and endless, and then the definitions in the file $1, if given.
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}%s' "$1" "$2"; }

while IFS= read -r line; do
	case $line in *'"id":'*) ;; *) continue ;; esac
	id=${line#*'"id":'}
	head='{"jsonrpc":"2.0","id":'${id%%[,\}]*}',"result":'
	case $line in
	*'"echo"'*) printf '%s{"content":[{"type":"text","text":"hello"}]}}\n' "$head" ;;
	*'"die"'*) exit 1 ;;
	*'"endless"'*)
		printf '%s{"content":[{"type":"text","text":"' "$head"
		head -c 1073741824 /dev/zero | tr '\0' x
		;;
	*'"initialize"'*)
		printf '%s{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"light","version":"1"}}}\n' "$head"
		;;
	*'"tools/list"'*)
		printf '%s{"tools":[' "$head"
		tool echo ,
		tool die ,
		tool endless
		[ -z "$1" ] || cat "$1"
		printf ']}}\n'
		;;
	*) printf '%s{}}\n' "$head" ;;
	esac
done
