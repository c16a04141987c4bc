//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

type object = map[string]any

// A toolCall is one step that the model asks an agent to take.
type toolCall struct {
	name      string
	arguments object
}

// A mockModel speaks the APIs of Anthropic, OpenAI and Gemini. It asks for its calls in turn, and then says how many
// questions the conversation has had.
type mockModel struct {
	*httptest.Server
	routes *http.ServeMux
	calls  []toolCall

	mu sync.Mutex
	// turns has the headers and the body of each request in which an agent has offered its tools.
	turns []string
}

// question is what the user types. The model counts it.
const question = "my-question"

func startModel(w *world, calls ...toolCall) *mockModel {
	m := &mockModel{routes: http.NewServeMux(), calls: calls}
	m.routes.HandleFunc("POST /v1/messages", m.answerAsAnthropic)
	m.routes.HandleFunc("POST /v1/responses", m.answerAsOpenAI)
	m.routes.HandleFunc("POST /v1beta/models/{call}", m.answerAsGemini)
	m.Server = httptest.NewServer(m.routes)
	w.Cleanup(m.Close)
	return m
}

func (m *mockModel) lastTurn() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.turns) == 0 {
		return ""
	}
	return m.turns[len(m.turns)-1]
}

// next returns the call to ask for, with its id, or else a text. toolResult marks the answer to an earlier call.
func (m *mockModel) next(r *http.Request, toolResult string) (call *toolCall, idOrText string) {
	data, _ := io.ReadAll(r.Body)
	var request struct{ Tools []object }
	_ = json.Unmarshal(data, &request)
	if !slices.ContainsFunc(request.Tools, func(tool object) bool { return len(tool) > 0 }) {
		return nil, "a title"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	body := string(data)
	m.turns = append(m.turns, fmt.Sprint(r.Header, "\n", body))
	if step := strings.Count(body, toolResult); step < len(m.calls) {
		return &m.calls[step], fmt.Sprint("call_", step)
	}
	return nil, fmt.Sprint("answer-", strings.Count(body, question))
}

func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func sendEvents(rw http.ResponseWriter, events ...object) {
	rw.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, isNamed := event["type"]; isNamed {
			fmt.Fprintf(rw, "event: %s\n", name)
		}
		fmt.Fprintf(rw, "data: %s\n\n", asJSON(event))
	}
}

func (m *mockModel) answerAsAnthropic(rw http.ResponseWriter, r *http.Request) {
	call, text := m.next(r, `"type":"tool_result"`)
	block := object{"type": "text", "text": ""}
	delta := object{"type": "text_delta", "text": text}
	reason := "end_turn"
	if call != nil {
		block = object{"type": "tool_use", "id": text, "name": call.name, "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": asJSON(call.arguments)}
		reason = "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	message := object{"id": text, "type": "message", "role": "assistant", "content": []any{}, "usage": usage}
	message["model"] = "mock"
	sendEvents(rw,
		object{"type": "message_start", "message": message},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": usage},
		object{"type": "message_stop"},
	)
}

func (m *mockModel) answerAsOpenAI(rw http.ResponseWriter, r *http.Request) {
	call, text := m.next(r, `"type":"function_call_output"`)
	content := object{"type": "output_text", "text": text}
	item := object{"type": "message", "role": "assistant", "content": []any{content}}
	if call != nil {
		item = object{"type": "function_call", "call_id": text, "name": call.name, "arguments": asJSON(call.arguments)}
		if namespace, name, isTool := strings.Cut(call.name, "."); isTool {
			item["namespace"] = namespace
			item["name"] = name
		}
	}
	sendEvents(rw,
		object{"type": "response.created", "response": object{"id": text}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": text}},
	)
}

func (m *mockModel) answerAsGemini(rw http.ResponseWriter, r *http.Request) {
	call, text := m.next(r, `"functionResponse"`)
	part := object{"text": text}
	if call != nil {
		part = object{"functionCall": object{"name": call.name, "args": call.arguments}}
	}
	candidate := object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}
	reply := object{"candidates": []any{candidate}}
	if strings.Contains(r.PathValue("call"), "stream") {
		sendEvents(rw, reply)
	} else {
		fmt.Fprint(rw, asJSON(reply))
	}
}
