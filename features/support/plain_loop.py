"""An agent's loop as people write it on the `openai` and `anthropic` clients."""

import json

from support.model_server import clients

from cleveragents import Conversation

PLAN = "loop"
SECRET = "team-token-5f2a"


class Loop:
    """`mode` is a scenario's words for how the loop is written."""

    def __init__(self, svc, server, api, mode):
        import anthropic
        import openai

        self.svc, self.api, self.mode = svc, api, mode
        self.chat = Conversation(svc, PLAN)
        self.messages, self.late = [], []
        sdk = anthropic if api == "messages" else openai
        client = clients.anthropic_client(server) if api == "messages" else clients.openai_client(server)
        self.endpoint = client.chat.completions if api == "chat" else getattr(client, api)
        self.request = {
            "model": clients.MODELS[api],
            "extra_headers": {"x-team": SECRET},
            "extra_query": {"team": SECRET},
            "timeout": 20,
            "tools": sdk.omit,
            "metadata": sdk.NOT_GIVEN,
            **({"max_tokens": 100, "system": "Be brief."} if api == "messages" else {"top_p": sdk.omit}),
        }

    def hear(self, text):
        if self.mode == "recording by hand too":
            self.chat.user(text)
        chained = self.mode == "with previous_response_id"
        self.messages = text if chained else [*self.messages, {"role": "user", "content": text}]
        while True:
            reply = self.ask()
            said, results = getattr(self, f"_act_on_{self.api}")(reply)
            if chained:
                self.messages, self.request["previous_response_id"] = results, reply.id
            elif self.mode == "with each result after its call":
                outputs = iter(results)
                for item in said:
                    self.messages += [item, next(outputs)] if _is_call(item) else [item]
            else:
                self.messages += said + results
            if not results:
                return

    def ask(self):
        request = {"input" if self.api == "responses" else "messages": self.messages, **self.request}
        reply = self._stream(request) if self.mode == "streamed" else self.endpoint.create(**request)
        if self.mode == "restarted at each turn":
            self.chat = Conversation(self.svc, PLAN)
        self.chat.turn(self.messages, reply.model_dump() if self.mode == "with dicts" else reply, **self.request)
        while self.late:
            self.chat.result(*self.late.pop(), success=True)
        return reply

    def _stream(self, request):
        if self.api == "chat":
            request["stream_options"] = {"include_usage": True}
        final = {"chat": "get_final_completion", "responses": "get_final_response", "messages": "get_final_message"}
        with self.endpoint.stream(**request) as stream:
            return getattr(stream, final[self.api])()

    def _run(self, call_id, arguments):
        output = f"{arguments['city']}: mild"
        if self.mode == "recording by hand too":
            self.chat.result(call_id, output, success=True)
        elif self.mode == "giving results late":
            self.late.append((call_id, output))
        return output

    def _act_on_chat(self, reply):
        message = reply.choices[0].message
        return [message], [
            {
                "role": "tool",
                "tool_call_id": call.id,
                "content": self._run(call.id, json.loads(call.function.arguments)),
            }
            for call in message.tool_calls or ()
        ]

    def _act_on_responses(self, reply):
        return reply.output, [
            {
                "type": "function_call_output",
                "call_id": call.call_id,
                "output": self._run(call.call_id, json.loads(call.arguments)),
            }
            for call in filter(_is_call, reply.output)
        ]

    def _act_on_messages(self, reply):
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": self._run(call.id, call.input)}
            for call in reply.content
            if call.type == "tool_use"
        ]
        said = [{"role": "assistant", "content": reply.content}]
        return said, [{"role": "user", "content": results}] if results else []


def _is_call(item):
    return item.type == "function_call"
