"""The ACP agent that every tool is measured on. Like the real ones it is interpreted, and writes each frame by itself.

A prompt is `stream N`, `drip N` (10 ms apart) or anything else, which gets one chunk.
The file $AGENT_LOG gets a line as each `drip` begins and ends.
"""

import json
import os
import sys
import time


def encode(**frame):
    return json.dumps({"jsonrpc": "2.0", **frame}, separators=(",", ":")).encode() + b"\n"


def write(line):
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


def note(event, prompt):
    with open(os.environ["AGENT_LOG"], "a") as log:
        print(os.getpid(), event, prompt, file=log)


def answer(session, prompt):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "c%07d "}}
    chunk = encode(method="session/update", params={"sessionId": session, "update": update})
    match prompt.split():
        case ["stream", count, *_]:
            for index in range(int(count)):
                write(chunk % index)
        case ["drip", count]:
            note("began", prompt)
            for index in range(int(count)):
                write(chunk % index)
                time.sleep(0.01)
            note("ended", prompt)
        case _:
            write(chunk % 0)
    return {"stopReason": "end_turn"}


RESULTS = {
    "initialize": lambda _: {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}},
    "session/new": lambda _: {"sessionId": "bench"},
    "session/load": lambda _: {},
    "session/prompt": lambda params: answer(params["sessionId"], params["prompt"][0]["text"]),
}

for request in map(json.loads, sys.stdin.buffer):
    if "id" not in request:
        continue
    if request.get("method") in RESULTS:
        write(encode(id=request["id"], result=RESULTS[request["method"]](request["params"])))
    else:
        write(encode(id=request["id"], error={"code": -32601, "message": "no such method"}))
