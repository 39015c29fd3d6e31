"""Writes both SDKs' types from docs/openrpc.json, with the standard generators. With --check it only compares."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
TYPESCRIPT = ROOT / "sdk/typescript/src/protocol.ts"
PYTHON = ROOT / "sdk/python/src/supermux/protocol.py"
NOTICE = "The types of the coordinator's protocol. sdk/generate.py writes this file from docs/openrpc.json."

# Python's options are keywords in snake case. Each is a type without the fields that the SDK fills in itself.
KEYWORDS = {
    "NewSessionKeywords": ("NewSession", {"agent", "cwd", "definitions", "environment", "id"}),
    "SendKeywords": ("SendOptions", {"environment", "outputSchema"}),
    "ForkKeywords": ("ForkOptions", {"environment"}),
    "DiffKeywords": ("DiffOptions", set()),
    "MergeKeywords": ("MergeOptions", {"environment"}),
    "ResumeKeywords": ("ResumeOptions", {"environment"}),
}


class Protocol:
    def __init__(self) -> None:
        text = (ROOT / "docs/openrpc.json").read_text(encoding="utf-8")
        document = json.loads(text.replace("#/components/schemas/", "#/definitions/"))
        self.schemas: dict[str, Schema] = document["components"]["schemas"]
        self.methods: list[Schema] = [method for method in document["methods"] if "result" in method]

    def resolve(self, schema: Schema) -> Schema:
        return self.schemas[schema["$ref"].rsplit("/")[-1]] if "$ref" in schema else schema

    def event_kinds(self) -> list[str]:
        return [self.resolve(variant)["properties"]["kind"]["const"] for variant in self.schemas["Event"]["oneOf"]]

    def key_paths(self) -> dict[str, list[str]]:
        """Where each method takes its idempotency key."""
        paths = {}
        for method in self.methods:
            for param in method["params"]:
                if param["name"] == "key":
                    paths[method["name"]] = ["key"]
                elif "key" in self.resolve(param["schema"]).get("properties", {}):
                    paths[method["name"]] = [param["name"], "key"]
        return paths

    def done_if_repeated(self) -> dict[str, str]:
        return {it["name"]: it["x-done-if-repeated"] for it in self.methods if "x-done-if-repeated" in it}


def record(properties: dict[str, Schema], required: Iterable[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def signature(method: Schema) -> Schema:
    params = {it["name"]: {"allOf": [it["schema"]], "description": it.get("description")} for it in method["params"]}
    given = record(params, (it["name"] for it in method["params"] if it["required"]))
    both = record({"params": given, "result": method["result"]["schema"]}, ["params", "result"])
    return both | {"description": method.get("description", "")}


def run(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True, cwd=ROOT).stdout


def typescript(protocol: Protocol) -> str:
    tools = ROOT / "sdk/typescript/node_modules/.bin"
    methods = {method["name"]: signature(method) for method in protocol.methods}
    root = record(methods, methods) | {"title": "Methods", "definitions": protocol.schemas}
    options = ["--unreachableDefinitions", "--no-additionalProperties", "--ignoreMinAndMaxItems", "--bannerComment="]
    types = run([str(tools / "json2ts"), *options], json.dumps(root))
    # The generator adds this to each type that the root does not use.
    types = re.sub(r"( \*\n)? \* This interface was referenced by .*\n \* via the `definition`.*\n", "", types)
    types = re.sub(r"/\*\*\n *\* (.*)\n *\*/", r"/** \1 */", types)
    tables = f"""
        export const EVENT_KINDS = {json.dumps(protocol.event_kinds())} as const;
        export const SEND_OPTIONS = {json.dumps(list(protocol.schemas["SendOptions"]["properties"]))} as const;
        /** Where a method takes its idempotency key. */
        export const KEYED: Partial<Record<keyof Methods, readonly string[]>> = {json.dumps(protocol.key_paths())};
        /** The error with which the repeat of a call says that the first attempt has worked. */
        export const DONE_IF_REPEATED: Partial<Record<keyof Methods, ErrorCode>> =
            {json.dumps(protocol.done_if_repeated())};
    """
    return run([str(tools / "prettier"), f"--stdin-filepath={TYPESCRIPT}"], f"// {NOTICE}\n\n{types}{tables}")


def python(protocol: Protocol) -> str:
    definitions = dict(protocol.schemas)
    for name, (source, left_out) in KEYWORDS.items():
        fields = {key: field for key, field in definitions[source]["properties"].items() if key not in left_out}
        definitions[name] = record({re.sub("([A-Z])", r"_\1", key).lower(): it for key, it in fields.items()}, [])
    options = ["--input-file-type=jsonschema", "--output-model-type=typing.TypedDict", "--target-python-version=3.11"]
    options += ["--enum-field-as-literal=all", "--use-schema-description", "--use-inline-field-description"]
    options += ["--skip-root-model", "--no-use-closed-typed-dict", "--disable-future-imports", "--formatters=builtin"]
    options += [f'--custom-file-header="""{NOTICE}"""']
    types = run([sys.executable, "-m", "datamodel_code_generator", *options], json.dumps({"definitions": definitions}))
    types = re.sub(r'"""\n *(.*)\n *"""', r'"""\1"""', types)
    tables = f'''
EVENT_KINDS: frozenset[str] = frozenset({protocol.event_kinds()})
KEYED: dict[str, list[str]] = {protocol.key_paths()}
"""Where a method takes its idempotency key."""
DONE_IF_REPEATED: dict[str, ErrorCode] = {protocol.done_if_repeated()}
"""The error with which the repeat of a call says that the first attempt has worked."""
'''
    return run([sys.executable, "-m", "ruff", "format", f"--stdin-filename={PYTHON}"], types + tables)


def main() -> None:
    protocol = Protocol()
    for path, text in [(TYPESCRIPT, typescript(protocol)), (PYTHON, python(protocol))]:
        if numbered := re.findall(r"^(?:export \w+|class) (\w+\d)\b", text, re.MULTILINE):
            sys.exit(f"the generator had to make up names for {path.name}: {numbered}")
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path.relative_to(ROOT)} is out of date; run sdk/generate.py")


if __name__ == "__main__":
    main()
