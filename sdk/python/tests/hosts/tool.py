"""The host of tests/real/sdk.rs: tool.py AGENT PROMPT"""

import sys

from supermux import Call, tool
from supermux.blocking import connect


@tool
def add(a: int, b: int, call: Call):
    """Adds two numbers"""
    return f"{a + b} for {call.metadata}"


def allow(request):
    print(f"{request['server']}/{request['tool']}")
    return True


with connect() as client:
    print(client.ask(sys.argv[1], sys.argv[2], tools=[add], metadata="ann", on_request=allow))
