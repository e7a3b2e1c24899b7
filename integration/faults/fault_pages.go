package faults

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

const extraCursor = "extra-page-"

// extraPages links the server's last page to pages of its own.
func extraPages(f Fault, x *exchange) {
	if number, ours := strings.CutPrefix(x.message.params.Cursor, extraCursor); ours {
		page, _ := strconv.Atoi(number)
		x.answer(extraPage(f, x.message, page))
		return
	}
	reply := x.reply
	x.reply = func(frame []byte) {
		var result map[string]json.RawMessage
		err := json.Unmarshal(parseMessage(frame).Result, &result)
		if next := result["nextCursor"]; err == nil && result != nil && (next == nil || string(next) == "null") {
			result["nextCursor"] = json.RawMessage(quote(extraCursor + "1"))
			frame = resultFrame(x.message.ID, encode(result))
		}
		reply(frame)
	}
}

func extraPage(f Fault, request *message, page int) []byte {
	more := ""
	switch {
	case f.Kind == CursorLoop:
		more = `,"nextCursor":` + quote(request.params.Cursor)
	case f.Count == 0 || page < f.Count:
		more = `,"nextCursor":` + quote(fmt.Sprint(extraCursor, page+1))
	}
	if request.isStateless() {
		more += `,"resultType":"complete","ttlMs":0,"cacheScope":"public"`
	}
	tool := builtin{name: fmt.Sprint("page", page)}.definition(f.Text)
	return resultFrame(request.ID, `{"tools":[`, tool, `]`, more, `}`)
}
