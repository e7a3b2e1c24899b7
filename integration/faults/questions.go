package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

func elicit(r *request, a arguments) {
	r.ask(a, "elicitation", "elicitation/create", `{"message":`+quote(cmp.Or(a.Text, "Which colour?"))+
		`,"requestedSchema":{"type":"object","properties":{"colour":{"type":"string"}}}}`)
}

func sample(r *request, a arguments) {
	r.ask(a, "sampling", "sampling/createMessage",
		`{"messages":[{"role":"user","content":{"type":"text","text":`+quote(cmp.Or(a.Text, "Say hello."))+`}}],"maxTokens":100}`)
}

func listRoots(r *request, a arguments) { r.ask(a, "roots", "roots/list", `{}`) }

// ask puts a question to the client in the way of its era, and replies with the answer.
func (r *request) ask(a arguments, capability, method, params string) {
	if a.Params != nil {
		params = oneLine(string(a.Params))
	}
	question := `"method":` + quote(method) + `,"params":` + params
	if r.modern {
		r.askByResult(capability, question, a.Force)
	} else {
		r.slowly(func(ctx context.Context) { r.askByRequest(ctx, question) })
	}
}

func (r *request) askByResult(capability, question string, force bool) {
	var declared capabilities
	_ = json.Unmarshal(r.params.Meta.Capabilities, &declared) // what is not an object declares nothing
	state := "asked for " + capability
	switch answer := r.params.InputResponses["question"]; {
	case answer != nil && r.params.RequestState != state:
		r.fail(codeInvalidParams, "requestState was not echoed")
	case answer != nil:
		r.say(string(answer))
	case declared[capability] == nil && !force:
		r.finish(errorFrame(r.ID, codeMissingCapability, "the client lacks "+capability, `{"requiredCapabilities":{`+quote(capability)+`:{}}}`))
	default:
		r.finish(resultFrame(r.ID, `{"resultType":"input_required","inputRequests":{"question":{`, question, `}},"requestState":`, quote(state), `}`))
	}
}

func (r *request) askByRequest(ctx context.Context, question string) {
	s, answers := r.session, make(chan *message, 1)
	s.state.Lock()
	s.asked++
	id := fmt.Appendf(nil, `"ask-%d"`, s.asked)
	s.questions[idKey(id)] = answers
	s.state.Unlock()

	r.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, id, question))
	select {
	case answer := <-answers:
		r.say(string(answer.Result) + string(answer.Error))
	case <-ctx.Done():
		s.takeAnswer(&message{ID: id})
		r.send(notificationFrame(methodCancelled, `{"requestId":`+string(id)+`}`))
	}
}

func (s *session) takeAnswer(m *message) {
	s.state.Lock()
	defer s.state.Unlock()
	if answers, open := s.questions[idKey(m.ID)]; open {
		delete(s.questions, idKey(m.ID))
		answers <- m
	}
}
