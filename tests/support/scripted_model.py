"""A model that does what its prompt spells out, for the APIs of Anthropic, OpenAI and Gemini.

Usage: scripted_model.py PORT FOLDER. Each request is saved in FOLDER.

A step is written `[[run COMMAND]]`, `[[write PATH]]`, `[[escalate COMMAND]]` or `[[fail STATUS]]`.
A command of several lines is written as a JSON string.
With Anthropic's API or OpenAI's, `[[call TOOL JSON]]` calls any tool.
If a prompt has no steps but names a Markdown file, the model reads that file and follows the steps
in it. After its last step it says "All done.", unless that step is `[[say TEXT]]`.

While a file `outage` is beside FOLDER, requests fail. It has a JSON object with the arguments of
`Handler.fail`. With `when`, only the requests that have that text in their path or headers fail.
A file `usage` there has a JSON object with more counts for the answers of Anthropic's API.
"""

import json
import re
import sys
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FINAL_WORDS = "All done."
TOKENS_IN, TOKENS_OUT = 1000, 100
_ADDED_BY_RUNTIMES = (
    r"(?s)<(system-reminder|environment_context|INSTRUCTIONS|session_context)>.*?</\1>"
)


def steps_in(text):
    steps = re.findall(r"\[\[(run|write|escalate|fail|call|say) (.*?)\]\]", text)
    return [(verb, json.loads(what) if what[0] == '"' else what) for verb, what in steps]


def next_step(history):
    """`history` has a pair for each prompt and tool result: whether it is a prompt, and text."""
    prompt, results = "", []
    for is_prompt, text in history:
        if not is_prompt:
            results.append(text)
        elif typed := re.sub(_ADDED_BY_RUNTIMES, "", text).strip():
            prompt, results = typed, []
    steps = steps_in(prompt)
    if not steps and (named := re.search(r"(?:Read|end of|in:) (/.+?\.md)", prompt)):
        steps = [("read", named[1]), *steps_in("".join(results[:1]))]
    return steps[len(results)] if len(results) < len(steps) else None


def plain(content):
    return (
        content if isinstance(content, str) else "".join(p.get("text", "") for p in content or ())
    )


def new_id(prefix):
    return prefix + uuid.uuid4().hex


def file_content():
    return f"written at {time.time()}\n"


class Anthropic:
    @staticmethod
    def history(request):
        for message in request["messages"]:
            content = message["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            for block in blocks if message["role"] == "user" else ():
                is_result = block.get("type") == "tool_result"
                yield not is_result, plain(block.get("content") if is_result else [block])

    @staticmethod
    def events(request, step, words):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": words}
        tools = {tool["name"].lower(): tool for tool in request.get("tools", ())}
        if step and "bash" in tools:
            verb, argument = step
            tool = tools.get(verb, tools["bash"])
            known = tool["input_schema"]["properties"]
            values = dict.fromkeys(("command", "file_path", "filePath", "path"), argument)
            values |= {"content": file_content(), "description": "a step"}
            if verb == "escalate":
                values["dangerouslyDisableSandbox"] = True
            arguments = {key: value for key, value in values.items() if key in known}
            if verb == "call":
                name, text = argument.split(" ", 1)
                tool, arguments = {"name": name}, json.loads(text)
            block = {"type": "tool_use", "id": new_id("toolu_"), "name": tool["name"], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        with suppress(FileNotFoundError):
            usage |= json.loads(Path(sys.argv[2]).with_name("usage").read_text())
        reply = {"id": new_id("msg_"), "type": "message", "role": "assistant", "content": []}
        ending = {"stop_reason": "end_turn" if block["type"] == "text" else "tool_use"}
        so_far = {**usage, "output_tokens": 1}  # As in the real API, the count comes at the end.
        yield {
            "type": "message_start",
            "message": {**reply, "model": request["model"], "usage": so_far},
        }
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}


class OpenAI:
    @staticmethod
    def session_still_running(item):
        found = re.search(r"(?m)^Process running with session ID (\d+)", plain(item.get("output")))
        return found and int(found[1])

    @staticmethod
    def history(request):
        for item in request["input"]:
            if OpenAI.session_still_running(item):
                continue
            if "output" in item:
                yield False, plain(item["output"])
            elif item.get("role") == "user":
                text = plain(item["content"])
                # Codex quotes the prompt when it asks for a title, and adds AGENTS.md as a prompt.
                yield True, "title" if "task title" in text else re.sub("^# AGENTS.md .*", "", text)

    @staticmethod
    def events(request, step, words):
        verb, argument = step or (None, None)
        last = [item for item in request["input"] if item.get("role") != "developer"][-1]
        if session := OpenAI.session_still_running(last):
            arguments = json.dumps({"session_id": session, "yield_time_ms": 30_000})
            item = {"type": "function_call", "name": "write_stdin", "arguments": arguments}
        elif verb is None:
            content = [{"type": "output_text", "text": words}]
            item = {
                "type": "message",
                "role": "assistant",
                "id": new_id("msg_"),
                "content": content,
            }
        elif verb == "write":
            patch = f"*** Begin Patch\n*** Add File: {argument}\n+{file_content()}*** End Patch\n"
            item = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        elif verb == "call":
            tool, arguments = argument.split(" ", 1)
            namespace, _, name = tool.rpartition(".")
            item = {"type": "function_call", "name": name, "arguments": arguments}
            item |= {"namespace": namespace} if namespace else {}
        else:
            arguments = {"cmd": f"cat '{argument}'" if verb == "read" else argument}
            if verb == "escalate":
                arguments |= {
                    "sandbox_permissions": "require_escalated",
                    "justification": "Needed.",
                }
            item = {
                "type": "function_call",
                "name": "exec_command",
                "arguments": json.dumps(arguments),
            }
        counts = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        response = {
            "id": new_id("resp_"),
            "usage": {**counts, "total_tokens": sum(counts.values())},
        }
        yield {"type": "response.created", "response": {"id": response["id"]}}
        yield {"type": "response.output_item.done", "item": {**item, "call_id": new_id("call_")}}
        yield {"type": "response.completed", "response": response}


class Gemini:
    @staticmethod
    def history(request):
        for content in request["contents"]:
            for part in content["parts"] if content["role"] == "user" else ():
                response = part.get("functionResponse", {}).get("response")
                yield response is None, str(response.get("output")) if response else plain([part])

    @staticmethod
    def events(request, step, words):
        part = {"text": words}
        if step:
            verb, argument = step
            name, arguments = {
                "read": ("read_file", {"file_path": argument}),
                "write": ("write_file", {"file_path": argument, "content": file_content()}),
            }.get(verb, ("run_shell_command", {"command": argument}))
            part = {"functionCall": {"name": name, "args": arguments}}
        usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {**usage, "totalTokenCount": sum(usage.values())},
        }


APIS = {"/messages": Anthropic, "/responses": OpenAI, ":streamGenerateContent": Gemini}


def api_of(request):
    return Anthropic if "messages" in request else OpenAI if "input" in request else Gemini


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        request = json.loads(body)
        saved = Path(sys.argv[2], f"{time.time_ns()}.part")
        saved.write_bytes(body)
        saved.rename(saved.with_suffix(".json"))
        step = next_step(api.history(request))
        with suppress(FileNotFoundError):
            outage = json.loads(Path(sys.argv[2]).with_name("outage").read_text())
            if outage.pop("when", "") in f"{path}\n{self.headers}":
                return self.fail(**outage)
        if step and step[0] == "fail":
            return self.fail(int(step[1]))
        step, words = (None, step[1]) if step and step[0] == "say" else (step, FINAL_WORDS)
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in api.events(request, step, words)
        )
        return self.answer(200, "text/event-stream", stream)

    def fail(self, status, error=None, headers=None):
        error = {"type": "invalid_request_error", "message": "scripted failure", **(error or {})}
        self.answer(status, "application/json", json.dumps({"error": error}), headers)

    def answer(self, status, content_type, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("listening", flush=True)
    server.serve_forever()
