"""A tool is a function of this process that agents can call."""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    get_type_hints,
    overload,
)

from ._callbacks import run_callback
from .protocol import ToolAccess, ToolResult, ToolSpec

if TYPE_CHECKING:
    from pydantic import ValidationError

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class Call:
    """Who calls a tool. A parameter of this type is filled in, and the model does not see it."""

    call_id: str
    """It stays the same when a repeatable call is run again."""
    session_id: str
    task_id: str | None
    agent: str
    account: str | None
    metadata: Any = field(repr=False)
    """The session's metadata, such as whose chat it is."""
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)
    """Is set when the call's turn is stopped. An async tool is cancelled too. The stop waits until the tool ends."""


@dataclass(frozen=True)
class RawResult:
    """A result in MCP's own form, for a tool that gives images or several parts."""

    result: ToolResult


class ToolOptions(TypedDict, total=False):
    name: str
    """By default the function's name."""
    description: str
    """By default the function's docstring."""
    read_only: bool
    """It changes nothing and sends nothing out, so it runs unasked under every policy but `none`."""
    without_approval: bool
    """It runs unasked under every policy."""
    repeatable: bool
    """A call that a crash cut short is run again. Otherwise the model is told that its outcome is unknown."""


class Tool(Generic[P, R]):
    """A function that agents can call. It can still be called directly."""

    def __init__(self, function: Callable[P, R], **options: Unpack[ToolOptions]) -> None:
        # Only programs that have tools or schemas pay for this import.
        from pydantic import Field, create_model

        self.function = function
        name = options.get("name") or function.__name__
        hints = get_type_hints(function, include_extras=True)
        self._call_parameters = [name for name, hint in hints.items() if hint is Call]
        # The fields have aliases, since a parameter may have a name that Pydantic keeps for itself.
        fields: dict[str, Any] = {}
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"the parameter {parameter.name} of the tool {name} cannot be given by name")
            if parameter.name not in self._call_parameters:
                hint = Annotated[hints.get(parameter.name, Any), Field(alias=parameter.name)]  # type: ignore[valid-type]
                fields[f"p_{parameter.name}"] = (
                    hint,
                    ... if parameter.default is parameter.empty else parameter.default,
                )
        self._input = create_model(name, **fields)
        access: ToolAccess = (
            "free" if options.get("without_approval") else "reads" if options.get("read_only") else "writes"
        )
        self.spec: ToolSpec = {
            "name": name,
            "description": options.get("description") or inspect.getdoc(function) or "",
            "inputSchema": self._input.model_json_schema(),
            "access": access,
            "repeatable": options.get("repeatable", False),
        }

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    async def answer(self, given: Mapping[str, Any], call: Call) -> ToolResult:
        """Runs it for the model, which is told of any exception."""
        from pydantic import ValidationError
        from pydantic_core import to_json

        try:
            arguments = {name.removeprefix("p_"): value for name, value in self._input.model_validate(given)}
        except ValidationError as error:
            return failure(f"Input validation error: {misfits(error)}")
        try:
            output = await run_callback(self.function, **arguments, **dict.fromkeys(self._call_parameters, call))
            if isinstance(output, RawResult):
                return output.result
            return {
                "content": [{"type": "text", "text": output if isinstance(output, str) else to_json(output).decode()}]
            }
        except Exception as error:
            return failure(f"{type(error).__name__}: {error}")


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Makes a plain or async function a tool. Its type hints are the schema of its input.

    A string that it returns goes to the model as it is, and anything else as JSON.
    """
    return Tool(function, **options) if function else lambda function: Tool(function, **options)


def failure(text: str) -> ToolResult:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def misfits(error: "ValidationError") -> str:
    return "; ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}".removeprefix(": ") for it in error.errors())
