"""The types of the coordinator's protocol. sdk/generate.py writes this file from docs/openrpc.json."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

AccountId: TypeAlias = str


AccountMethod: TypeAlias = Literal["system", "api_key", "token", "subscription", "connection"]
"""
Where an account's credential is.

- `system`: Wherever the agent finds it by itself. It is never moved, copied or changed.
- `api_key`: A key in the vault.
- `token`: A subscription's token in the vault.
- `subscription`: The agent's own login, in a home that belongs to the account.
- `connection`: Where an access `Connection` says.
"""


class AccountRefreshedBody(TypedDict):
    """The agent is launched anew with a fresh token."""

    account: AccountId
    """The token's account."""

    kind: Literal["account.refreshed"]


class AccountUnavailableBody(TypedDict):
    """An account was refused, and no session moves to it by itself any more."""

    account: AccountId
    """The account."""

    kind: Literal["account.unavailable"]
    reason: str
    """What the agent said."""


AcpPolicy: TypeAlias = Literal["ask", "auto-approve", "read-only"]
"""
How the ACP driver answers an agent's permission requests.

- `ask`: Passes them to the host.
- `auto-approve`: Allows each one, once.
- `read-only`: Denies edits, commands, deletions and moves.
"""


class ActionAnswer(TypedDict):
    """One of a permission request's actions."""

    actionId: str
    """The action."""

    grants: NotRequired[list[str]]
    """The chosen grants. Required exactly when the request has grants and the action allows."""

    message: NotRequired[str]
    """A word to the model about a denial, where the agent can pass it on."""

    type: Literal["action"]


ActionsSource: TypeAlias = Literal["native", "derived"]
"""
Where the flags of `SubagentActions` come from.

- `native`: The agent reports them.
- `derived`: The driver works them out from that agent's known behaviour.
"""


AgentScope: TypeAlias = Literal["harness", "host", "repo", "global"]
"""
Where an agent's name comes from.

- `harness`: An agent with a driver.
- `host`: A `Definition` of the host.
- `repo`: A file in the project's `.supermux/agents`.
- `global`: A file in the user's `supermux/agents`.
"""


class AllowAnswer(TypedDict):
    """Stands for `Request::allow_once`: it allows this one operation, with all of its grants. It declines questions. Like `Deny`, it is stored as the answer that it stands for, and a driver never sees it."""

    type: Literal["allow"]


class AnswersAnswer(TypedDict):
    """Answers by question id. Each is an option's id, an option's label or free text."""

    answers: dict[str, list[str]]
    """The answers."""

    type: Literal["answers"]


AntigravityMode: TypeAlias = Literal["default", "acceptEdits", "plan", "bypass"]
"""
Antigravity's modes.

- `default`: Denies whatever would need a review.
- `acceptEdits`: Allows edits.
- `plan`: Plans without changing anything.
- `bypass`: Allows everything.
"""


class AntigravityPermissions(TypedDict):
    """For Antigravity, which cannot ask and denies what its mode does not allow."""

    kind: Literal["antigravity"]
    mode: AntigravityMode
    """Its mode."""


Applied: TypeAlias = Literal["now", "next-turn"]
"""
When a change takes effect.

- `now`: At once, also in a running turn.
- `next-turn`: From the next turn on.
"""


Approve: TypeAlias = Literal["ask", "reads", "all", "none"]
"""
How the core answers an agent's requests on the host's behalf. It only ever takes a once-only action. Under every policy but `Ask`, questions are declined.

- `ask`: It does not: every request waits for the host.
- `reads`: It allows reading and searching, denies the rest, and selects the agent's read-only mode.
- `all`: It allows everything.
- `none`: It denies everything, and selects the agent's read-only mode.
"""


class AssistantContinuedBody(TypedDict):
    """The next message goes on where the last one stopped, with nothing between them."""

    kind: Literal["assistant-continued"]


class AssistantDeltaBody(TypedDict):
    """The next piece of the agent's message."""

    kind: Literal["assistant-delta"]
    text: str
    """The piece."""


class AssistantMessageBody(TypedDict):
    """A whole message. It repeats the deltas before it, if there were any."""

    kind: Literal["assistant-message"]
    text: str
    """The message."""


class AssistantRetractedBody(TypedDict):
    """The deltas since the last whole message were an attempt that the agent gave up. They end in no message."""

    kind: Literal["assistant-retracted"]


class AuthMethod(TypedDict):
    """A way to sign in to an agent."""

    description: NotRequired[str]
    """What it involves."""

    id: str
    """The id to sign in with."""

    name: str
    """Its name, for people."""


ChangeKind: TypeAlias = Literal["add", "update", "delete"]
"""
What became of a file.

- `add`: It was created.
- `update`: It was changed.
- `delete`: It was deleted.
"""


ChangeRoute: TypeAlias = Literal["live", "reload", "unsupported"]
"""
How a change reaches the agent.

- `live`: The running process took it.
- `reload`: A new process has it, on the same conversation.
- `unsupported`: It does not.
"""


class ChangedFile(TypedDict):
    """One file of a `Diff`."""

    binary: NotRequired[bool]
    """It is not text, so it has no lines."""

    deletions: int
    """Lines that were removed."""

    insertions: int
    """Lines that were added."""

    path: str
    """From the top of the worktree."""

    renamedFrom: NotRequired[str]
    """Its earlier path."""


ClaudeMode: TypeAlias = Literal["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
"""
Claude Code's permission modes.

- `default`: Asks before edits and before commands that write.
- `acceptEdits`: Edits unasked.
- `plan`: Plans without changing anything.
- `auto`: Lets Claude Code's own classifier decide.
- `dontAsk`: Refuses whatever it would have asked for.
- `bypassPermissions`: Never asks. Claude Code refuses this as root.
"""


class ClaudePermissions(TypedDict):
    """For Claude Code."""

    kind: Literal["claude"]
    permissionMode: ClaudeMode
    """Its `--permission-mode`."""


CloseMode: TypeAlias = Literal["shutdown", "detach"]
"""
What becomes of the agent when its session or core is closed. There is no default.

- `shutdown`: Cancels all work, and ends the agent, everything it started, and its keeper.
- `detach`: Lets go and cancels nothing, as if the host had been killed.
"""


CodexApproval: TypeAlias = Literal["untrusted", "on-request", "never"]
"""
When Codex asks.

- `untrusted`: Before every command.
- `on-request`: When the model wants to leave the sandbox.
- `never`: Never.
"""


CodexSandbox: TypeAlias = Literal["read-only", "workspace-write", "danger-full-access"]
"""
Codex's sandboxes.

- `read-only`: Nothing is writable.
- `workspace-write`: The working directory and the temporary directories are writable.
- `danger-full-access`: No sandbox.
"""


class CommandOutputBody(TypedDict):
    """The next piece of a command's output."""

    callId: str
    """The tool call that runs the command."""

    kind: Literal["command-output"]
    text: str
    """The piece."""


class Configuration(TypedDict):
    """The model and how it runs. `None` is the agent's own default."""

    model: NotRequired[str]
    """The model, as the agent names it."""

    reasoningEffort: NotRequired[str]
    """The reasoning effort, as the agent names it."""

    serviceTier: NotRequired[str]
    """The service tier. `fast` is Claude Code's fast mode and Codex's priority tier."""


class ConfigurationPatch(TypedDict):
    """A change to a `Configuration`. What it does not name stays; `None` returns a value to its default."""

    model: NotRequired[str]
    reasoningEffort: NotRequired[str]
    serviceTier: NotRequired[str]


class ConfigurationUpdateBody(TypedDict):
    """The session's configuration changed."""

    configuration: Configuration
    """The new configuration."""

    kind: Literal["configuration-update"]


ContextPolicy: TypeAlias = Literal["error", "warn"]
"""
What happens to an item that the agent cannot take.

- `error`: It is `context_unsupported`, and nothing is launched or changed.
- `warn`: The session goes without it, and a `context.degraded` event says so.
"""


class CoordinatorInfo(TypedDict):
    """The process that serves a state directory."""

    features: list[str]
    """What it can do: `trust`, `retries`, `eventFilters`, `inlineDefinitions`, `outputSchemas`, `clientTools`, `accounts`. Later versions add more."""

    instanceId: str
    """Differs after every restart."""

    pid: int
    """Its process id."""

    protocol: int
    """The version of its protocol."""

    storeId: str
    """The identity of its store. It holds across restarts and upgrades, and a backup has the same."""

    version: str
    """The version of supermux that it runs. The first release gives none of this and the fields below."""


class CustomPermissions(TypedDict):
    """For a custom [driver], which gives the mode its meaning."""

    kind: Literal["custom"]
    mode: str
    """The driver's name for the mode."""


Decision: TypeAlias = Literal["allow", "deny", "cancel"]
"""
What an action comes to.

- `allow`: The operation runs.
- `deny`: It does not, and the agent may go on.
- `cancel`: It does not, and the agent ends its turn.
"""


class DeclineAnswer(TypedDict):
    """No answer to the questions."""

    type: Literal["decline"]


class DeliveredSubagentDelivery(TypedDict):
    """It arrived."""

    status: Literal["delivered"]


Delivery: TypeAlias = Literal["queue", "steer", "interrupt", "reject"]
"""
How a prompt meets a session that is working.

- `queue`: It waits its turn.
- `steer`: It joins the running task. Where the agent cannot take that, it interrupts instead.
- `interrupt`: It stops the running task and runs next. The rest of the queue stays.
- `reject`: It is refused with `session_busy`.
"""


class DenyAnswer(TypedDict):
    """Stands for `Request::deny_once`: it denies this one operation, or declines the questions."""

    message: NotRequired[str]
    """A word to the model, where the agent can pass it on."""

    type: Literal["deny"]


class Diffstat(TypedDict):
    """How much has changed."""

    deletions: int
    """Lines that were removed."""

    files: int
    """Files that were added, changed, renamed or deleted."""

    insertions: int
    """Lines that were added."""


EndedBy: TypeAlias = Literal["self", "parent", "client"]
"""
Who ended a subagent's run.

- `self`: It finished by itself.
- `parent`: Its parent stopped it, or went away.
- `client`: The host stopped it.
"""


ErrorCode: TypeAlias = Literal[
    "invalid_options",
    "invalid_input",
    "invalid_session_id",
    "invalid_workdir",
    "workdir_untrusted",
    "invalid_auth_profile",
    "invalid_cursor",
    "invalid_context",
    "context_unsupported",
    "missing_mcp_servers",
    "unknown_agent",
    "ambiguous_agent",
    "invalid_definition",
    "unsupported_operation",
    "session_exists",
    "session_not_found",
    "session_busy",
    "session_closed",
    "session_failed",
    "session_not_running",
    "queue_full",
    "idempotency_conflict",
    "environment_required",
    "core_closed",
    "task_not_found",
    "cancelled",
    "interrupted",
    "cancel_failed",
    "stop_unconfirmed",
    "not_allowed",
    "unknown_response",
    "invalid_parent",
    "delegation_too_deep",
    "request_not_found",
    "request_expired",
    "invalid_approval_response",
    "subagent_not_found",
    "subagent_unavailable",
    "agent_not_installed",
    "auth_required",
    "auth_method",
    "setup_timeout",
    "request_timeout",
    "protocol_version",
    "agent_lost",
    "agent_error",
    "turn_incomplete",
    "output_invalid",
    "budget_exceeded",
    "worktree_failed",
    "setup_failed",
    "merge_conflict",
    "check_failed",
    "unmerged_work",
    "rate_limited",
    "frame_too_large",
    "activity_overflow",
    "conversation_lost",
    "resume_identity_changed",
    "fork_identity_unchanged",
    "unknown_account",
    "invalid_account_id",
    "invalid_account_record",
    "account_exists",
    "account_expired",
    "account_secret_missing",
    "account_home_conflict",
    "account_refresh_failed",
    "account_identity_mismatch",
    "login_failed",
    "login_timeout",
    "login_cancelled",
    "keeper_failed",
    "keeper_unconfirmed",
    "state_locked",
    "state_unsafe",
    "store_too_new",
    "store_outdated",
    "invalid_session_record",
    "storage_full",
    "storage_failed",
    "already_live",
    "host_closing",
    "coordinator_unavailable",
    "coordinator_incompatible",
    "coordinator_auth_failed",
    "invalid_config",
    "startup_failed",
    "host_unreachable",
    "host_login_refused",
    "host_key_rejected",
    "host_program_missing",
    "host_changed",
    "unknown",
]
"""
The kinds of failure. In JSON and in `Display` they are `snake_case`.

- `invalid_options`: An option of the core or of a host is unusable.
- `invalid_input`: An argument is wrong; the message says which.
- `invalid_session_id`: A session id is not 1 to 128 ASCII letters, digits, `_` or `-`.
- `invalid_workdir`: The working directory is missing, relative, or overlaps the state directory.
- `workdir_untrusted`: An untrusted repository's file would run code, name an endpoint or loosen the policy.
- `invalid_auth_profile`: The auth profile is unknown, or belongs to another agent.
- `invalid_cursor`: The cursor is of another list, filter or state directory.
- `invalid_context`: An item of a context is malformed, missing or there twice.
- `context_unsupported`: The agent cannot take an item of the context.
- `missing_mcp_servers`: The context names a host server that is not registered.
- `unknown_agent`: No agent of that name is registered.
- `ambiguous_agent`: A bare name fits both a project's definition and the user's.
- `invalid_definition`: An agent definition is malformed, or part of a cycle.
- `unsupported_operation`: The agent cannot do that. Nothing was changed.
- `session_exists`: A session with that id is stored already.
- `session_not_found`: No session has that id.
- `session_busy`: The operation needs an idle or a closed session.
- `session_closed`: The session is closed or detached.
- `session_failed`: The session's agent failed; resume the session.
- `session_not_running`: There is no running turn to steer.
- `queue_full`: The session's queue is at its limit.
- `idempotency_conflict`: The key was used before, with other input.
- `environment_required`: The agent must be launched, and nobody is left who holds the session's environment.
- `core_closed`: The core is closing or closed.
- `task_not_found`: No task has that id.
- `cancelled`: The task was cancelled.
- `interrupted`: The task was interrupted.
- `cancel_failed`: The task could not be confirmed stopped.
- `stop_unconfirmed`: The session was shut down, and a host tool that it had called still runs.
- `not_allowed`: The session's policy, or the user, did not allow what an agent asked a host tool to do.
- `unknown_response`: The task has given no response with that id.
- `invalid_parent`: An agent aimed a delegation tool at a session, a task or a request that is not of its descendants.
- `delegation_too_deep`: Delegation is at its limit of 8 levels.
- `request_not_found`: No request has that id.
- `request_expired`: The request was withdrawn, or its agent is gone. The answer reached nothing.
- `invalid_approval_response`: The request already has another answer.
- `subagent_not_found`: The session has no subagent with that id.
- `subagent_unavailable`: The subagent cannot be messaged or stopped now; the message is the reason.
- `agent_not_installed`: The agent's program could not be started.
- `auth_required`: The agent is not signed in, or its service refused the credential.
- `auth_method`: The agent does not offer that way to sign in.
- `setup_timeout`: The agent did not finish starting in time.
- `request_timeout`: The agent did not answer an operation in time.
- `protocol_version`: The agent speaks another version of its protocol.
- `agent_lost`: The agent or its keeper died.
- `agent_error`: The agent reported a failure.
- `turn_incomplete`: The turn was cut off, refused, blocked by a hook or ended by a policy's denial. The task's `stop_reason` says which, and its text is what there is of the answer.
- `output_invalid`: The answer does not fit the task's output schema, even after the repair turns. The task's text is that answer.
- `budget_exceeded`: The task and its descendants passed a cap on tokens or cost, and were stopped.
- `worktree_failed`: A worktree cannot be made, read or changed. The message has what Git said.
- `setup_failed`: The repository's setup command failed in a new worktree. The message ends with its output.
- `merge_conflict`: A session's work conflicts with its target branch, or with uncommitted work there. Nothing has landed.
- `check_failed`: A merge's check failed. Nothing has landed.
- `unmerged_work`: The worktree holds work that exists nowhere else, so it is not removed.
- `rate_limited`: The agent's service refused for a rate or usage limit.
- `frame_too_large`: The agent wrote a line longer than the frame limit.
- `activity_overflow`: The agent started more work of its own than the limit allows.
- `conversation_lost`: The agent no longer has the session's conversation.
- `resume_identity_changed`: The agent resumed another conversation than the session's.
- `fork_identity_unchanged`: The agent went on in the source conversation instead of forking it.
- `unknown_account`: No account has that id.
- `invalid_account_id`: An account id is not 1 to 128 ASCII letters, digits, `_` or `-`.
- `invalid_account_record`: The accounts file cannot be read. It was left as it is.
- `account_exists`: The id is taken, or another account holds the same single-use login.
- `account_expired`: The account's token has expired and cannot be refreshed.
- `account_secret_missing`: The vault, the variable or the file does not have the account's secret.
- `account_home_conflict`: Something is in the place of an account's home, or of a link in it.
- `account_refresh_failed`: A token could not be refreshed, for a reason that may pass.
- `account_identity_mismatch`: The user signed in as someone else than was asked for.
- `login_failed`: The agent's login command failed, or its host ended.
- `login_timeout`: The user did not sign in in time.
- `login_cancelled`: The login was cancelled.
- `keeper_failed`: The keeper could not be started or spoken to.
- `keeper_unconfirmed`: The keeper holds its lock and does not answer.
- `state_locked`: Another core holds the state directory.
- `state_unsafe`: A link, or another user's file, is inside the state directory.
- `store_too_new`: The store was written by a newer supermux.
- `store_outdated`: The store is older than a keeper that still runs, as after it was put back from a copy.
- `invalid_session_record`: Something stored about a session cannot be read.
- `storage_full`: The state directory's disk is full.
- `storage_failed`: The state directory could not be read or written.
- `already_live`: The id is registered with the host and live.
- `host_closing`: The host is closing or closed.
- `coordinator_unavailable`: No coordinator runs, or it does not answer.
- `coordinator_incompatible`: The coordinator speaks another protocol version.
- `coordinator_auth_failed`: The coordinator refused the token.
- `invalid_config`: The coordinator's endpoint file is malformed, or an agent's access connections are unusable.
- `startup_failed`: A coordinator could not be started.
- `host_unreachable`: Another machine could not be reached, or the line to it did not come back.
- `host_login_refused`: It refused the login.
- `host_key_rejected`: Its host key is unknown or has changed.
- `host_program_missing`: It has no `supermux` program.
- `host_changed`: Its name now leads to another store, where a repeated call could do its work twice.
- `unknown`: A code from a newer supermux.
"""


class ErrorInfo(TypedDict):
    """What went wrong: a code for programs and a message for people. It never holds a secret."""

    code: ErrorCode
    """The kind of failure."""

    message: str
    """What happened and, where it helps, what to do next."""


class EventQuery(TypedDict):
    """Which of a session's events to read. The default is all that are stored."""

    after: NotRequired[int]
    """Only those after this `seq`."""

    follow: NotRequired[bool]
    """Also those to come, until the session is closed."""

    native: NotRequired[bool]
    """With the frames that they were made from."""


class FileDiff(TypedDict):
    """A change to one file."""

    callId: str
    """The tool call that makes it."""

    changeKind: ChangeKind
    """What became of the file."""

    diff: str
    """The hunks of a unified diff, each from its `@@` line, without file headers."""

    path: str
    """The file."""


class FileDiffBody(TypedDict):
    """A tool call changed a file."""

    callId: str
    """The tool call that makes it."""

    changeKind: ChangeKind
    """What became of the file."""

    diff: str
    """The hunks of a unified diff, each from its `@@` line, without file headers."""

    kind: Literal["file-diff"]
    path: str
    """The file."""


class FolderTrust(TypedDict):
    """How a folder stands after a change."""

    folder: str
    """The repository that holds the given directory, or that directory if it is in none."""

    trustedThrough: str | None
    """The entry of the user's list that covers it: itself, or a folder above it."""


class FrameBody(TypedDict):
    """A frame that made no other event, in a session with `all_frames`. It is in `Event::native`, for those who ask for that."""

    kind: Literal["frame"]


GapBody = TypedDict(
    "GapBody",
    {
        "from": int,
        "kind": Literal["gap"],
    },
)


class Grant(TypedDict):
    """A further right that a request asks for."""

    description: NotRequired[str]
    """What the label leaves unsaid."""

    id: str
    """Opaque, and unique in its request."""

    label: str
    """For a checkbox."""


class GroupCallers(TypedDict):
    """Every session of a group. Children and forks are in their source's."""

    group: str
    """The group."""

    type: Literal["group"]


class Identity(TypedDict):
    """Whose a login is."""

    accountId: NotRequired[str]
    """The vendor's id for the user or the workspace."""

    email: NotRequired[str]
    """The user's address."""

    org: NotRequired[str]
    """The organization or team."""


class ImageBlock(TypedDict):
    """An image."""

    data: str
    """The image's bytes in standard base64."""

    mimeType: str
    """Such as `image/png`."""

    type: Literal["image"]


Interruption: TypeAlias = Literal["stopped", "already_idle", "unconfirmed"]
"""
What came of an interrupt.

- `stopped`: The turn has ended.
- `already_idle`: There was no turn.
- `unconfirmed`: The agent did not end its turn in time. Cancelling the task stops its process.
"""


ItemKind: TypeAlias = Literal["instructions", "skills", "plugins", "mcpServers", "tools"]
"""
The sorts of item in a context.

- `instructions`: The instructions.
- `skills`: A folder of skills.
- `plugins`: A plugin, or a part of one.
- `mcpServers`: An MCP server.
- `tools`: A tool of a host server, as `server/tool`.
"""


ItemOp: TypeAlias = Literal["add", "remove"]
"""
What was done with an item.

- `add`: It was added.
- `remove`: It was removed.
"""


class Loan(TypedDict):
    """How to run the agent's own interface on a conversation that is lent to it."""

    command: list[str]
    """The program and its arguments."""

    cwd: str
    """Where to run it."""


LoginId: TypeAlias = str


class LoginOptions(TypedDict):
    """The account that a login is to add."""

    agent: str
    """Claude, Codex, Grok, Cursor or Antigravity, by its usual name."""

    command: NotRequired[list[str]]
    """Replaces the executable with a program and leading arguments."""

    email: NotRequired[str]
    """For Claude: who must sign in."""

    id: NotRequired[AccountId]
    """By default the agent's name and eight hex digits."""

    isolated: NotRequired[bool]
    """See `Account::isolated`."""

    label: NotRequired[str]
    """See `Account::label`."""

    method: NotRequired[AccountMethod]
    """`Subscription`, the default, or for Codex `Token`, which moves the login into the vault."""

    timeoutMs: NotRequired[int]
    """How long the user has; 30 minutes by default."""


LoginPhase: TypeAlias = Literal["starting", "awaiting_user", "verifying", "done", "failed", "cancelled"]
"""
The phases of a guided login.

- `starting`: The agent's login command has shown no URL yet.
- `awaiting_user`: The user has something to do.
- `verifying`: What the command saved is being checked. It is too late to cancel.
- `done`: The account is stored.
- `failed`: It failed or timed out.
- `cancelled`: It was cancelled.
"""


class MergeResult(TypedDict):
    """What a merge has landed."""

    commit: str
    """That branch's commit afterwards."""

    commits: int
    """How many commits the branch has gained. With 0 there was nothing to merge."""

    diffstat: Diffstat
    """What they change."""

    target: str
    """The branch that it landed on."""


class MessageAcceptedBody(TypedDict):
    """A task joined the queue."""

    kind: Literal["message.accepted"]


class MessageContinuedBody(TypedDict):
    """A parked or failed task goes on."""

    continuation: int
    """Which of the task's continuations this is, from 1."""

    kind: Literal["message.continued"]


class MessageStalledBody(TypedDict):
    """A running task has been silent for a long time. It runs on."""

    kind: Literal["message.stalled"]
    silentMs: int
    """For how long."""


class MessageStartedBody(TypedDict):
    """A task left the queue for the agent."""

    kind: Literal["message.started"]


Messaging: TypeAlias = Literal["direct", "relay", "none"]
"""
How a message gets to a subagent.

- `direct`: Straight to it.
- `relay`: As a task that asks its parent to pass it on.
- `none`: Not at all.
"""


class ModeUpdateBody(TypedDict):
    """The agent is in another mode of its own."""

    kind: Literal["mode-update"]
    mode: str
    """The agent's name for the mode."""


class Model(TypedDict):
    """A model that a session can be configured with."""

    efforts: NotRequired[list[str]]
    """The values for `Configuration::reasoning_effort`, where the agent lists them."""

    id: str
    """The value for `Configuration::model`."""

    name: str
    """Its name, for people."""


class ModelsUpdateBody(TypedDict):
    """The models that the agent offers."""

    kind: Literal["models-update"]
    models: list[Model]
    """The models."""


class Native(TypedDict):
    """An agent's own frame."""

    method: NotRequired[str]
    """The frame's `method`, where it has one."""

    payload: Any
    """The frame."""

    protocol: str
    """The agent's protocol, or `core` for an event that no frame caused."""


class NewAccount(TypedDict):
    """An account to be added. `Debug` hides the secret; `Serialize` does not, as it is for a private socket."""

    agent: str
    """The agent that it signs in."""

    id: NotRequired[AccountId]
    """By default the agent's name and eight hex digits."""

    identity: NotRequired[Identity]
    """See `Account::identity`."""

    isolated: NotRequired[bool]
    """See `Account::isolated`."""

    key: NotRequired[str]
    """Adding again under the same key returns the first account."""

    label: NotRequired[str]
    """See `Account::label`."""

    method: AccountMethod
    """`ApiKey`, `Token` or `Subscription`."""

    provider: NotRequired[str]
    """See `Account::provider`. OpenCode needs one."""

    secret: NotRequired[str]
    """The key or the token. Blank space around it is dropped. A subscription has none."""


OnLimit: TypeAlias = Literal["fail", "wait"]
"""
What a task does when its agent's account has reached a usage limit, and no other account takes over.

- `fail`: It fails with `rate_limited`.
- `wait`: It is parked until the limit resets, and then goes on.
"""


class PageRequest(TypedDict):
    """Which part of a list to read. The default is the first 100 entries."""

    cursor: NotRequired[str]
    """The `next_cursor` of the page before. It holds across restarts."""

    limit: NotRequired[int]
    """From 1 to 1,000."""


ParkReason: TypeAlias = Literal["limit", "retry"]
"""
Why a task waits for a continuation.

- `limit`: Its account has reached a usage limit.
- `retry`: Its agent was lost, or the agent's service had a fault that may pass.
"""


PauseReason: TypeAlias = Literal["task_failed", "interrupted", "stop_unconfirmed", "environment_required"]
"""
The causes of a `Pause`.

- `task_failed`: A task failed with others queued behind it. Cancel it, or release the queue.
- `interrupted`: An interrupt kept the queue. Release it.
- `stop_unconfirmed`: The agent did not end its turn when told to. Cancel the task.
- `environment_required`: The keeper is gone, and the environment with it. Resume the session, or send it a prompt.
"""


class PolicyUpdateBody(TypedDict):
    """The session has another approval policy."""

    approve: Approve
    """The policy."""

    kind: Literal["policy-update"]


class QuestionOption(TypedDict):
    """A suggested answer to a question."""

    description: NotRequired[str]
    """What it means."""

    id: str
    """Unique in its question."""

    label: str
    """The answer."""


Queued: TypeAlias = Literal["discard", "keep"]
"""
What becomes of queued tasks when a session is interrupted.

- `discard`: They are cancelled.
- `keep`: They wait until the queue is released.
"""


class ReasoningBody(TypedDict):
    """A whole stretch of reasoning."""

    kind: Literal["reasoning"]
    redacted: NotRequired[bool]
    """The agent reasoned and gave no text."""

    text: str
    """The reasoning; empty when redacted."""


class ReasoningDeltaBody(TypedDict):
    """The next piece of the agent's reasoning."""

    kind: Literal["reasoning-delta"]
    text: str
    """The piece."""


class RefusedSubagentDelivery(TypedDict):
    """The agent refused it."""

    reason: str
    """The agent's reason."""

    status: Literal["refused"]


RequestId: TypeAlias = str


RequestKind: TypeAlias = Literal["permission", "question"]
"""
The two sorts of request.

- `permission`: Answered with one of its actions.
- `question`: Answered with text or options, or declined.
"""


RequestOutcome: TypeAlias = Literal["answered", "cancelled", "expired"]
"""
Why a request no longer waits.

- `answered`: The host answered it.
- `cancelled`: The agent withdrew it, or its turn was stopped.
- `expired`: Its agent is gone, or its deadline passed.
"""


class RequestResolvedBody(TypedDict):
    """A request no longer waits."""

    actionId: NotRequired[str]
    """The action that was chosen."""

    kind: Literal["request-resolved"]
    outcome: RequestOutcome
    """Why."""

    requestId: RequestId
    """The request."""


class SavedConversation(TypedDict):
    """A conversation in an agent's own files."""

    id: str
    """The agent's id for it, by which it is adopted."""

    title: str
    """The beginning of its first prompt."""

    updatedAt: int
    """When it last changed, in Unix milliseconds."""


Scope: TypeAlias = Literal["once", "turn", "session"]
"""
How long a decision holds.

- `once`: For this operation.
- `turn`: Until the turn ends.
- `session`: For this conversation.
"""


class SessionCreatedBody(TypedDict):
    """The session was created, forked or adopted."""

    kind: Literal["session.created"]


class SessionFailedBody(TypedDict):
    """The session's agent could not start or go on."""

    error: ErrorInfo
    """Why."""

    kind: Literal["session.failed"]


class SessionFilter(TypedDict):
    """Which sessions to list."""

    agent: NotRequired[str]
    """Only those of this agent."""

    closedLimit: NotRequired[int]
    """Of the sessions that are closed or have failed, only this many: those that changed last."""

    group: NotRequired[str]
    """Only those of this group."""


class SessionForgottenBody(TypedDict):
    """The session was deleted. Only those who read all sessions get this."""

    kind: Literal["session.forgotten"]


SessionId: TypeAlias = str


class SessionInfoBody(TypedDict):
    """The agent said something about the session."""

    kind: Literal["session-info"]
    model: NotRequired[str]
    """The model that it uses."""

    title: NotRequired[str]
    """The title that it gave the conversation."""


class SessionResumedBody(TypedDict):
    """A closed or failed session was opened again."""

    kind: Literal["session.resumed"]


SessionState: TypeAlias = Literal["starting", "idle", "queued", "running", "waiting", "paused", "failed", "closed"]
"""
Where a session stands.

- `starting`: Its agent is being launched.
- `idle`: It is open and has nothing to do.
- `queued`: Its next task waits for a slot, under `max_parallel` or `max_agents`.
- `running`: Its agent is working, or being stopped.
- `waiting`: A request waits for an answer.
- `paused`: Its queue is held.
- `failed`: Its agent could not start or go on, and nothing runs. It can be resumed.
- `closed`: It was shut down, and nothing runs. It can be resumed.
"""


class SessionStateChangedBody(TypedDict):
    """The session is in another state."""

    kind: Literal["session.stateChanged"]
    state: SessionState
    """The new state."""


class SlashCommand(TypedDict):
    """A command that a prompt can start with."""

    description: NotRequired[str]
    """What it does."""

    name: str
    """Its name, without the slash."""


SubagentPhase: TypeAlias = Literal["started", "progress", "resumed", "completed", "failed", "cancelled"]
"""
What changed in a subagent's life.

- `started`: Its first run began.
- `progress`: Its facts, actions or activity changed.
- `resumed`: It runs again.
- `completed`: Its run finished.
- `failed`: Its run failed.
- `cancelled`: Its run was stopped.
"""


class SubagentStats(TypedDict):
    """How much a subagent has done."""

    durationMs: NotRequired[int]
    """Time taken."""

    tokens: NotRequired[int]
    """Tokens used."""

    toolCalls: NotRequired[int]
    """Tools called."""


SubagentStatus: TypeAlias = Literal["running", "completed", "failed", "cancelled"]
"""
Where a subagent's newest run stands.

- `running`: Under way.
- `completed`: Finished.
- `failed`: Failed.
- `cancelled`: Stopped.
"""


class SwitchPolicy(TypedDict):
    """What a session does when its account reaches a limit or is refused."""

    autoSwitch: NotRequired[bool]
    """It moves to the best other account. Off by default."""

    continueAfterSwitch: NotRequired[bool]
    """It then goes on with the turn that was cut short. On by default."""

    continuePrompt: NotRequired[str]
    """The prompt for that, in place of ours."""


SwitchReason: TypeAlias = Literal["manual", "limit", "unavailable"]
"""
Why a session leaves its account.

- `manual`: The host chose another.
- `limit`: It reached a usage or rate limit.
- `unavailable`: It was refused, or its secret cannot be had.
"""


Takes: TypeAlias = Literal["no", "at-launch", "live"]
"""
When an agent takes one sort of item.

- `no`: Never.
- `at-launch`: When it starts, so a change needs a new process.
- `live`: Also while it runs.
"""


TaskId: TypeAlias = str


TaskState: TypeAlias = Literal[
    "queued", "running", "waiting", "awaiting_approval", "completed", "failed", "cancelled", "interrupted"
]
"""
Where a task stands.

- `queued`: It waits for its turn.
- `running`: The agent works on it.
- `waiting`: Its turn has ended, and its subagents or the tasks that it delegated have not.
- `awaiting_approval`: One of its requests waits for an answer.
- `completed`: The agent finished it.
- `failed`: The agent failed, was lost, or did not finish its turn.
- `cancelled`: It was cancelled, or its session was shut down.
- `interrupted`: It was interrupted.
"""


class TaskWorktree(TypedDict):
    """Where a task works, in a session that has a worktree."""

    branch: str
    """Its branch."""

    path: str
    """The worktree's top folder."""


Text: TypeAlias = str | list[int]


class TextBlock(TypedDict):
    """Plain text."""

    text: str
    """The text."""

    type: Literal["text"]


ToolAccess: TypeAlias = Literal["writes", "reads", "free"]
"""
What a session's policy makes of a tool.

- `writes`: It needs approval.
- `reads`: It changes nothing and sends nothing out, so it runs unasked under every policy but `none`.
- `free`: It runs unasked under every policy.
"""


class ToolCalledBody(TypedDict):
    """The agent called a tool of the host. Arguments and results are left out, as they may be secret."""

    callId: str
    """The host's id for the call, which is not the agent's."""

    kind: Literal["tool.called"]
    server: str
    """The host server."""

    tool: str
    """Its tool."""


ToolCategory: TypeAlias = Literal[
    "execute", "edit", "delete", "move", "read", "search", "fetch", "web-search", "mcp", "other"
]
"""
What sort of thing a tool does.

- `execute`: Runs a command.
- `edit`: Writes a file.
- `delete`: Deletes a file.
- `move`: Moves a file.
- `read`: Reads a file.
- `search`: Searches files.
- `fetch`: Fetches a URL.
- `web-search`: Searches the web.
- `mcp`: Belongs to an MCP server.
- `other`: Anything else.
"""


class ToolFinishedBody(TypedDict):
    """A call of a host's tool ended."""

    callId: str
    """The host's id for the call."""

    durationMs: int
    """How long it took."""

    kind: Literal["tool.finished"]
    ok: bool
    """False after an error, a cancel or a crash."""

    server: str
    """The host server."""

    tool: str
    """Its tool."""


class ToolResult(TypedDict):
    """What the model gets for a call, as MCP has it."""

    content: list[dict[str, Any]]
    """MCP content blocks, such as `{"type": "text", "text": "…"}`."""

    isError: NotRequired[bool]
    """The call failed, and `content` says why."""

    structuredContent: NotRequired[dict[str, Any]]
    """The value of a tool that has an output schema."""


class ToolSpec(TypedDict):
    """A tool that a client runs."""

    access: NotRequired[ToolAccess]
    """What the session's policy makes of it."""

    description: NotRequired[str]
    """What the model is told of it."""

    inputSchema: dict[str, Any]
    """The JSON Schema of an object. The client checks the input against it."""

    name: str
    """1 to 64 ASCII letters, digits, `_` or `-`."""

    outputSchema: NotRequired[dict[str, Any]]
    """The JSON Schema of its `structuredContent`, an object too."""

    repeatable: NotRequired[bool]
    """A call that a crash cut short is run again."""


ToolStatus: TypeAlias = Literal["pending", "in_progress", "completed", "failed", "cancelled"]
"""
Where a piece of the agent's work stands.

- `pending`: Not begun.
- `in_progress`: Under way.
- `completed`: Done.
- `failed`: It failed or was denied. A command that exits with another code than 0 has failed.
- `cancelled`: It was cut short.
"""


class TrustQuestion(TypedDict):
    """What a user has to decide before a session gets all of a repository's settings."""

    files: list[str]
    """Their files that can run code, move an endpoint or allow something."""

    folders: list[str]
    """The repositories or folders to trust."""

    required: bool
    """Without trust the session is refused. Otherwise it goes without those files."""


class TurnCompleteBody(TypedDict):
    """The agent finished working."""

    kind: Literal["turn-complete"]
    status: TaskState
    """How the turn ended."""

    stopReason: NotRequired[str]
    """The agent's own word for it, or why the turn was incomplete."""


TurnId: TypeAlias = str


class TurnStartBody(TypedDict):
    """The agent began to work."""

    kind: Literal["turn-start"]


class TurnStartEvent(TypedDict):
    """The agent began to work."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["turn-start"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class Unavailable(TypedDict):
    """The agent's service refused an account."""

    reason: str
    """What it said."""

    since: int
    """When, in Unix milliseconds."""


class UnconfirmedSubagentDelivery(TypedDict):
    """Nothing says whether it arrived."""

    reason: str
    """What is known."""

    status: Literal["unconfirmed"]


class UsageTotals(TypedDict):
    """A sum of `Usage` events. A figure that no agent reported is absent."""

    cachedInputTokens: NotRequired[int]
    """The part of the input that the model read from its cache."""

    costUsd: NotRequired[float]
    """In US dollars, by the agents' estimates."""

    inputTokens: NotRequired[int]
    """Tokens sent to the model, whether or not its cache held them."""

    outputTokens: NotRequired[int]
    """Tokens that the model wrote, its reasoning included."""

    partial: NotRequired[bool]
    """One agent in the sum reported tokens or a cost that another did not, so the true total is higher."""

    reasoningTokens: NotRequired[int]
    """The part of the output that was reasoning."""


class UsageWindow(TypedDict):
    """One period over which an account's usage is limited."""

    name: str
    """Such as `five_hour` or `300m`."""

    resetsAt: NotRequired[int]
    """When it starts anew, in Unix milliseconds."""

    usedPercent: float
    """From 0 to 100."""


class UserMessageBody(TypedDict):
    """A prompt went to the agent."""

    images: NotRequired[int]
    """How many images came with it."""

    kind: Literal["user-message"]
    text: str
    """Its text."""


class UserMessageEvent(TypedDict):
    """A prompt went to the agent."""

    agent: str
    cursor: NotRequired[int]
    images: NotRequired[int]
    """How many images came with it."""

    kind: Literal["user-message"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    text: str
    """Its text."""

    ts: int
    turnId: NotRequired[TurnId]


class WarningBody(TypedDict):
    """Something that deserves a look and stops nothing."""

    kind: Literal["warning"]
    message: str
    """What."""

    source: NotRequired[str]
    """`core`, or the agent's name for itself."""


class WarningEvent(TypedDict):
    """Something that deserves a look and stops nothing."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["warning"]
    message: str
    """What."""

    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    source: NotRequired[str]
    """`core`, or the agent's name for itself."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class WebSearchBody(TypedDict):
    """The agent searched the web."""

    callId: str
    """The tool call."""

    kind: Literal["web-search"]
    query: str
    """What it searched for."""


class WebSearchEvent(TypedDict):
    """The agent searched the web."""

    agent: str
    callId: str
    """The tool call."""

    cursor: NotRequired[int]
    kind: Literal["web-search"]
    native: NotRequired[Native]
    query: str
    """What it searched for."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


WorktreeAction: TypeAlias = Literal["created", "rewound", "rebased", "merged", "discarded"]
"""
What has happened to a worktree.

- `created`: It was made.
- `rewound`: Its files were put back.
- `rebased`: A merge has committed its work, or put it on the newest commit of its target.
- `merged`: Its work has landed.
- `discarded`: It was removed with its branch.
"""


class WorktreeInfo(TypedDict):
    """The Git worktree that a session has to itself."""

    base: str
    """The commit that it began at."""

    branch: str
    """Its branch, `supermux/` and the session's id."""

    diffstat: NotRequired[Diffstat]
    """Of all that is not merged, as of the newest task, merge or rewind."""

    path: str
    """Its top folder."""

    removed: NotRequired[bool]
    """It was discarded."""

    target: NotRequired[str]
    """The branch that a merge lands on. There is none if it began at a detached HEAD."""


class WorktreeUpdatedBody(TypedDict):
    """The session's worktree was made, changed by the host, or removed."""

    action: WorktreeAction
    """Which of those."""

    kind: Literal["worktree.updated"]


class WorktreeUpdatedEvent(TypedDict):
    """The session's worktree was made, changed by the host, or removed."""

    action: WorktreeAction
    """Which of those."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["worktree.updated"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class SendKeywords(TypedDict):
    close: NotRequired[bool]
    """The session is shut down when the task ends, however it ends."""

    deadline_ms: NotRequired[int]
    """The core cancels the task this many milliseconds after admitting it."""

    delivery: NotRequired[Delivery]
    """What to do when the session is busy."""

    key: NotRequired[str]
    """The same key with the same input gives the first receipt again and runs nothing, also after a restart. At most 256 bytes."""

    max_cost_usd: NotRequired[float]
    """The same for their cost in US dollars."""

    max_parallel: NotRequired[int]
    """The task stays queued, with no agent, while this many tasks of its session's group run."""

    max_tokens: NotRequired[int]
    """Once the task and its descendants have used more input and output tokens, they are stopped with `budget_exceeded`. It is refused for an agent that reports no tokens."""

    on_limit: NotRequired[OnLimit]
    """What it does at a usage limit. Without a choice, the session's holds."""

    resume: NotRequired[bool]
    """A closed or failed session is opened again for it."""

    retry: NotRequired[int]
    """How often the task goes on after a lost agent, a reboot or a passing fault of the service. Without a number, the session's holds."""


class DiffKeywords(TypedDict):
    stat: NotRequired[bool]
    """Only the counts, and no patch."""

    task_id: NotRequired[TaskId]
    """Only what this task has changed. Without one, it is all that is not merged."""


class MergeKeywords(TypedDict):
    check: NotRequired[list[str]]
    """A program and its arguments. It runs in the worktree after the rebase, and nothing lands unless it exits with 0."""

    message: NotRequired[str]
    """For the commit of what is uncommitted. Without one, it is the first line of the prompt that began that work."""


class Account(TypedDict):
    """One way to sign one agent in."""

    agent: str
    """The agent that it signs in."""

    createdAt: int
    """In Unix milliseconds; 0 for an account that nobody added."""

    id: AccountId
    """Its name."""

    identity: NotRequired[Identity]
    """Whose it is, if that is known."""

    isolated: NotRequired[bool]
    """It shares no history with the others, and no session moves to it or from it by itself."""

    label: NotRequired[str]
    """A description, for people."""

    method: AccountMethod
    """Where its credential is."""

    provider: NotRequired[str]
    """Whose key it is, for an agent with several providers."""


class AccountAvailableBody(TypedDict):
    """A turn completed on an account that had been refused."""

    account: AccountId
    """The account."""

    kind: Literal["account.available"]


class AccountAvailableEvent(TypedDict):
    """A turn completed on an account that had been refused."""

    account: AccountId
    """The account."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["account.available"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class AccountExhaustedBody(TypedDict):
    """The session would have switched, and no account is left."""

    account: AccountId
    """The account that it stays on."""

    kind: Literal["account.exhausted"]
    reason: SwitchReason
    """Why it would have left."""


class AccountExhaustedEvent(TypedDict):
    """The session would have switched, and no account is left."""

    account: AccountId
    """The account that it stays on."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["account.exhausted"]
    native: NotRequired[Native]
    reason: SwitchReason
    """Why it would have left."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class AccountRefreshedEvent(TypedDict):
    """The agent is launched anew with a fresh token."""

    account: AccountId
    """The token's account."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["account.refreshed"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


AccountSwitchedBody = TypedDict(
    "AccountSwitchedBody",
    {
        "from": AccountId,
        "kind": Literal["account.switched"],
        "reason": SwitchReason,
        "to": AccountId,
    },
)


AccountSwitchedEvent = TypedDict(
    "AccountSwitchedEvent",
    {
        "agent": str,
        "cursor": NotRequired[int],
        "from": AccountId,
        "kind": Literal["account.switched"],
        "native": NotRequired[Native],
        "reason": SwitchReason,
        "replay": NotRequired[bool],
        "seq": int,
        "sessionId": SessionId,
        "subagentId": NotRequired[str],
        "taskId": NotRequired[TaskId],
        "to": AccountId,
        "ts": int,
        "turnId": NotRequired[TurnId],
    },
)


class AccountUnavailableEvent(TypedDict):
    """An account was refused, and no session moves to it by itself any more."""

    account: AccountId
    """The account."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["account.unavailable"]
    native: NotRequired[Native]
    reason: str
    """What the agent said."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class AccountUsage(TypedDict):
    """What the agents last said of an account."""

    unavailable: NotRequired[Unavailable]
    """Set from a refusal until a turn completes on it."""

    windows: list[UsageWindow]
    """Its windows. One that has reset since shows as unused."""


class AcpPermissions(TypedDict):
    """For every ACP agent."""

    askKinds: NotRequired[list[ToolCategory]]
    """Under `AcpPolicy::Ask`, the only categories that reach the host; the rest is allowed."""

    kind: Literal["acp"]
    nativeMode: NotRequired[str]
    """The agent's own mode, such as `plan`."""

    policy: AcpPolicy
    """How the driver answers the agent's requests."""


class Action(TypedDict):
    """One possible answer to a permission request."""

    decision: Decision
    """What it comes to."""

    description: NotRequired[str]
    """What the label leaves unsaid."""

    id: str
    """Opaque, and unique in its request."""

    label: str
    """For a button."""

    scope: NotRequired[Scope]
    """How long it holds. Absent on `Decision::Cancel`."""


Answer: TypeAlias = ActionAnswer | AnswersAnswer | DeclineAnswer | AllowAnswer | DenyAnswer


class AssistantContinuedEvent(TypedDict):
    """The next message goes on where the last one stopped, with nothing between them."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["assistant-continued"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class AssistantDeltaEvent(TypedDict):
    """The next piece of the agent's message."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["assistant-delta"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    text: str
    """The piece."""

    ts: int
    turnId: NotRequired[TurnId]


class AssistantMessageEvent(TypedDict):
    """A whole message. It repeats the deltas before it, if there were any."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["assistant-message"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    text: str
    """The message."""

    ts: int
    turnId: NotRequired[TurnId]


class AssistantRetractedEvent(TypedDict):
    """The deltas since the last whole message were an attempt that the agent gave up. They end in no message."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["assistant-retracted"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class BackgroundTask(TypedDict):
    """Background work that is not a subagent."""

    callId: NotRequired[str]
    """The tool call that began it."""

    description: NotRequired[str]
    """What it does, or what came of it."""

    id: str
    """The agent's id for it."""

    status: ToolStatus
    """Where it stands."""


Block: TypeAlias = TextBlock | ImageBlock


class ChangedItem(TypedDict):
    """An item that was added or removed."""

    how: ChangeRoute
    """How that reaches the agent."""

    item: str
    """Its path or name."""

    kind: ItemKind
    """Its sort."""

    op: ItemOp
    """Which of the two."""

    reason: NotRequired[str]
    """Why it does not, or not live."""


class ClientCall(TypedDict):
    """One call of a client's tool. The policy has allowed it, and it is committed."""

    account: NotRequired[AccountId]
    """The session's account, unless that is the system's."""

    agent: str
    """The agent's name."""

    callId: str
    """The `callId` of its `tool.called` event. It stays the same when a repeatable call is run again."""

    input: dict[str, Any]
    """The model's arguments, unchecked."""

    metadata: Any
    """The session's metadata."""

    server: str
    """The server's name."""

    sessionId: SessionId
    """The session whose agent calls."""

    taskId: NotRequired[TaskId]
    """That session's running task."""

    tool: str
    """The tool's name."""


class CodexPermissions(TypedDict):
    """For Codex."""

    approvalPolicy: CodexApproval
    """When it asks."""

    kind: Literal["codex"]
    sandbox: CodexSandbox
    """What its commands can reach."""


class CommandOutputEvent(TypedDict):
    """The next piece of a command's output."""

    agent: str
    callId: str
    """The tool call that runs the command."""

    cursor: NotRequired[int]
    kind: Literal["command-output"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    text: str
    """The piece."""

    ts: int
    turnId: NotRequired[TurnId]


class CommandsUpdateBody(TypedDict):
    """The agent's slash commands, as they stand now."""

    commands: list[SlashCommand]
    """The commands."""

    kind: Literal["commands-update"]


class CommandsUpdateEvent(TypedDict):
    """The agent's slash commands, as they stand now."""

    agent: str
    commands: list[SlashCommand]
    """The commands."""

    cursor: NotRequired[int]
    kind: Literal["commands-update"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class CompactionBody(TypedDict):
    """The agent is shortening its context, or has done so."""

    kind: Literal["compaction"]
    status: ToolStatus
    """Where that stands."""

    tokensBefore: NotRequired[int]
    """The context's size before."""


class CompactionEvent(TypedDict):
    """The agent is shortening its context, or has done so."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["compaction"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    status: ToolStatus
    """Where that stands."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    tokensBefore: NotRequired[int]
    """The context's size before."""

    ts: int
    turnId: NotRequired[TurnId]


class ConfigurationUpdateEvent(TypedDict):
    """The session's configuration changed."""

    agent: str
    configuration: Configuration
    """The new configuration."""

    cursor: NotRequired[int]
    kind: Literal["configuration-update"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class ContextCapabilities(TypedDict):
    """Which items of a context an agent takes."""

    instructions: bool
    """Instructions."""

    liveTools: bool
    """It lists a server's tools again when told that they have changed."""

    mapsPlugins: bool
    """It takes only a plugin's skills and stdio MCP servers, which the core then adds to the others."""

    mcpServers: Takes
    """MCP servers."""

    plugins: Takes
    """Plugins."""

    skills: Takes
    """Folders of skills."""


class ContextUpdate(TypedDict):
    """What came of a `ContextPatch`."""

    applied: list[ChangedItem]
    """Each item."""

    effective: Applied
    """`Now` when the session was idle and its running agent took everything."""


class ContextUpdatedBody(TypedDict):
    """The session's context, or the tools of one of its host servers, changed."""

    applied: list[ChangedItem]
    """Each item, with the way by which it reaches the agent."""

    kind: Literal["context.updated"]


class ContextUpdatedEvent(TypedDict):
    """The session's context, or the tools of one of its host servers, changed."""

    agent: str
    applied: list[ChangedItem]
    """Each item, with the way by which it reaches the agent."""

    cursor: NotRequired[int]
    kind: Literal["context.updated"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class Diff(TypedDict):
    """What a session or a task has changed: commits, uncommitted edits and new files."""

    diffstat: Diffstat
    """The totals."""

    files: list[ChangedFile]
    """Each file."""

    isBase64: NotRequired[bool]
    """The patch is in base64, because some file in it is text but not UTF-8."""

    patch: NotRequired[str]
    """A patch that `git apply` takes, unless only the counts were asked for."""


class DiffOptions(TypedDict):
    """Which changes to show."""

    stat: NotRequired[bool]
    """Only the counts, and no patch."""

    taskId: NotRequired[TaskId]
    """Only what this task has changed. Without one, it is all that is not merged."""


class DroppedItem(TypedDict):
    """An item that the agent cannot take."""

    item: str
    """Its path or name."""

    kind: ItemKind
    """Its sort."""

    reason: str
    """Why not."""


Environment: TypeAlias = list[list[Text]]
"""The variables that a session's agent starts with. The session's keeper holds them in memory. They are stored, in the vault, only for a session whose tasks go on by themselves. `Debug` does not show them."""


class ErrorBody(TypedDict):
    """A turn failed."""

    code: ErrorCode
    """The kind of failure."""

    errorType: NotRequired[str]
    """`account_unavailable` when the agent's service refused the account itself."""

    kind: Literal["error"]
    message: str
    """What happened."""


class ErrorEvent(TypedDict):
    """A turn failed."""

    agent: str
    code: ErrorCode
    """The kind of failure."""

    cursor: NotRequired[int]
    errorType: NotRequired[str]
    """`account_unavailable` when the agent's service refused the account itself."""

    kind: Literal["error"]
    message: str
    """What happened."""

    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class EventFilter(TypedDict):
    """Which of all sessions' events to read. An event must pass every field that is given."""

    group: NotRequired[str]
    """Only those of this group's sessions. A session that was forgotten is in no group."""

    kinds: NotRequired[list[str]]
    """Only those of these kinds, as JSON names them. `seq` then skips, and says nothing of gaps."""

    sessionIds: NotRequired[list[SessionId]]
    """Only those of these sessions."""


class FileDiffEvent(TypedDict):
    """A tool call changed a file."""

    agent: str
    callId: str
    """The tool call that makes it."""

    changeKind: ChangeKind
    """What became of the file."""

    cursor: NotRequired[int]
    diff: str
    """The hunks of a unified diff, each from its `@@` line, without file headers."""

    kind: Literal["file-diff"]
    native: NotRequired[Native]
    path: str
    """The file."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class FrameEvent(TypedDict):
    """A frame that made no other event, in a session with `all_frames`. It is in `Event::native`, for those who ask for that."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["frame"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


GapEvent = TypedDict(
    "GapEvent",
    {
        "agent": str,
        "cursor": NotRequired[int],
        "from": int,
        "kind": Literal["gap"],
        "native": NotRequired[Native],
        "replay": NotRequired[bool],
        "seq": int,
        "sessionId": SessionId,
        "subagentId": NotRequired[str],
        "taskId": NotRequired[TaskId],
        "ts": int,
        "turnId": NotRequired[TurnId],
    },
)


class Ids(TypedDict):
    """The ids that a prefix may stand for, in alphabetical order."""

    requests: list[RequestId]
    """Of requests, pending or not."""

    sessions: list[SessionId]
    """Of sessions."""

    tasks: list[TaskId]
    """Of tasks."""


class LoginState(TypedDict):
    """A guided login at one moment."""

    account: NotRequired[Account]
    """The account that it added."""

    code: NotRequired[str]
    """The code to enter there."""

    deadline: NotRequired[int]
    """When the agent gives up by itself, in Unix milliseconds."""

    error: NotRequired[ErrorInfo]
    """Why it added none."""

    invalidCodes: NotRequired[int]
    """How many submitted codes the agent called invalid. It waits for another."""

    loginId: LoginId
    """Its id."""

    needsCode: NotRequired[bool]
    """The page ends with a code, which must be submitted here."""

    phase: LoginPhase
    """How far it has come."""

    revision: int
    """Grows with each change."""

    url: NotRequired[str]
    """The page to open."""


class McpServer(TypedDict):
    """An MCP server of a `Context`: a program, a remote server, the tools of a client, or one of the host's own."""

    command: NotRequired[list[str]]
    """The program and its arguments, which are stored and are no place for a secret. Without them, a URL or tools, it is the host's server of that name."""

    env: NotRequired[dict[str, str]]
    """The program's further variables. They are never given back."""

    headers: NotRequired[dict[str, str]]
    """What is sent to it with every request. They are never given back."""

    name: str
    """1 to 64 ASCII letters, digits, `_` or `-`."""

    sealed: NotRequired[str]
    """Stands for the variables, the headers or the tools once they are in a private file."""

    toolNames: NotRequired[list[str]]
    """Those names."""

    tools: NotRequired[list[ToolSpec]]
    """The tools that a client runs for the session. Only their names are given back."""

    url: NotRequired[str]
    """Where a remote server is. It is stored too, and is no place for a secret."""


class McpToolBody(TypedDict):
    """A call of an MCP server's tool began or ended. A `tool-call` has its input and output."""

    callId: str
    """The tool call."""

    kind: Literal["mcp-tool"]
    server: str
    """The server's name."""

    status: ToolStatus
    """Where the call stands."""

    tool: str
    """The tool's name."""


class McpToolEvent(TypedDict):
    """A call of an MCP server's tool began or ended. A `tool-call` has its input and output."""

    agent: str
    callId: str
    """The tool call."""

    cursor: NotRequired[int]
    kind: Literal["mcp-tool"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    server: str
    """The server's name."""

    sessionId: SessionId
    status: ToolStatus
    """Where the call stands."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    tool: str
    """The tool's name."""

    ts: int
    turnId: NotRequired[TurnId]


class MergeOptions(TypedDict):
    """How to merge."""

    check: NotRequired[list[str]]
    """A program and its arguments. It runs in the worktree after the rebase, and nothing lands unless it exits with 0."""

    environment: NotRequired[Environment]
    """The variables of Git and of the check. Without them they get the caller's."""

    message: NotRequired[str]
    """For the commit of what is uncommitted. Without one, it is the first line of the prompt that began that work."""


class MessageAcceptedEvent(TypedDict):
    """A task joined the queue."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["message.accepted"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class MessageCompletedBody(TypedDict):
    """A task ended."""

    error: NotRequired[ErrorInfo]
    """Why, unless it completed."""

    kind: Literal["message.completed"]
    status: TaskState
    """How."""


class MessageCompletedEvent(TypedDict):
    """A task ended."""

    agent: str
    cursor: NotRequired[int]
    error: NotRequired[ErrorInfo]
    """Why, unless it completed."""

    kind: Literal["message.completed"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    status: TaskState
    """How."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class MessageContinuedEvent(TypedDict):
    """A parked or failed task goes on."""

    agent: str
    continuation: int
    """Which of the task's continuations this is, from 1."""

    cursor: NotRequired[int]
    kind: Literal["message.continued"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class MessageParkedBody(TypedDict):
    """A task's turn failed, and the task waits to be continued."""

    error: ErrorInfo
    """Why the turn failed."""

    kind: Literal["message.parked"]
    reason: ParkReason
    """What it waits out."""

    until: NotRequired[int]
    """When the limit resets, if the agent has said so."""


class MessageParkedEvent(TypedDict):
    """A task's turn failed, and the task waits to be continued."""

    agent: str
    cursor: NotRequired[int]
    error: ErrorInfo
    """Why the turn failed."""

    kind: Literal["message.parked"]
    native: NotRequired[Native]
    reason: ParkReason
    """What it waits out."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]
    until: NotRequired[int]
    """When the limit resets, if the agent has said so."""


class MessageStalledEvent(TypedDict):
    """A running task has been silent for a long time. It runs on."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["message.stalled"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    silentMs: int
    """For how long."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class MessageStartedEvent(TypedDict):
    """A task left the queue for the agent."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["message.started"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class ModeUpdateEvent(TypedDict):
    """The agent is in another mode of its own."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["mode-update"]
    mode: str
    """The agent's name for the mode."""

    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class ModelsUpdateEvent(TypedDict):
    """The models that the agent offers."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["models-update"]
    models: list[Model]
    """The models."""

    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class Pause(TypedDict):
    """Why a queue is held."""

    blockedByTaskId: NotRequired[TaskId]
    """The task whose cancellation releases the queue."""

    error: NotRequired[ErrorInfo]
    """The failure that holds it."""

    reason: PauseReason
    """The cause."""


Permissions: TypeAlias = (
    ClaudePermissions | CodexPermissions | AcpPermissions | AntigravityPermissions | CustomPermissions
)


class PermissionsUpdateBody(TypedDict):
    """The session's permissions changed."""

    applied: Applied
    """When they take effect."""

    kind: Literal["permissions-update"]
    spec: Permissions
    """The new permissions."""


class PermissionsUpdateEvent(TypedDict):
    """The session's permissions changed."""

    agent: str
    applied: Applied
    """When they take effect."""

    cursor: NotRequired[int]
    kind: Literal["permissions-update"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    spec: Permissions
    """The new permissions."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class PlanEntry(TypedDict):
    """One step of a plan."""

    content: str
    """What is to be done."""

    status: ToolStatus
    """Where it stands."""


class PlanEvent(TypedDict):
    """The agent's whole plan, as it stands now."""

    agent: str
    cursor: NotRequired[int]
    entries: list[PlanEntry]
    """The steps, in order."""

    kind: Literal["plan"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class PolicyUpdateEvent(TypedDict):
    """The session has another approval policy."""

    agent: str
    approve: Approve
    """The policy."""

    cursor: NotRequired[int]
    kind: Literal["policy-update"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


Prompt: TypeAlias = list[Block]
"""Text and images for one turn. A string converts into one."""


class Question(TypedDict):
    """One question from the agent."""

    header: NotRequired[str]
    """A word or two above it."""

    id: str
    """Unique in its request."""

    multiSelect: NotRequired[bool]
    """Whether it takes several answers."""

    options: list[QuestionOption]
    """Suggested answers."""

    optionsOnly: NotRequired[bool]
    """Whether it takes nothing but its options."""

    question: str
    """The question."""


class ReasoningDeltaEvent(TypedDict):
    """The next piece of the agent's reasoning."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["reasoning-delta"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    text: str
    """The piece."""

    ts: int
    turnId: NotRequired[TurnId]


class ReasoningEvent(TypedDict):
    """A whole stretch of reasoning."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["reasoning"]
    native: NotRequired[Native]
    redacted: NotRequired[bool]
    """The agent reasoned and gave no text."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    text: str
    """The reasoning; empty when redacted."""

    ts: int
    turnId: NotRequired[TurnId]


class Receipt(TypedDict):
    """The proof that a prompt is stored and will reach the agent at most once."""

    blockedByTaskId: NotRequired[TaskId]
    """The task that held it."""

    effectiveDelivery: Delivery
    """What was done."""

    paused: NotRequired[bool]
    """The queue was held at that moment."""

    requestedDelivery: Delivery
    """What was asked for."""

    sessionId: SessionId
    """The session."""

    taskId: TaskId
    """The new task, or the one that was steered."""


class RequestResolvedEvent(TypedDict):
    """A request no longer waits."""

    actionId: NotRequired[str]
    """The action that was chosen."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["request-resolved"]
    native: NotRequired[Native]
    outcome: RequestOutcome
    """Why."""

    replay: NotRequired[bool]
    requestId: RequestId
    """The request."""

    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class Response(TypedDict):
    """The answer of one completed turn. A task with subagents or children can give several."""

    responseId: str
    """Its id, which is also the cursor for the responses after it."""

    state: TaskState
    """`Completed` for the final one, else `Waiting`."""

    text: str
    """The answer."""


class SearchMatch(TypedDict):
    """A task whose prompt or answer holds the text that was searched for."""

    sessionId: SessionId
    """Its session."""

    taskId: NotRequired[TaskId]
    """Its task. A turn that was taken outside supermux has none."""

    text: str
    """The first place that holds it, with the words around it, on one line."""


class SearchMatchPage(TypedDict):
    """Part of a list, in the order of admission."""

    items: list[SearchMatch]
    """The entries."""

    nextCursor: NotRequired[str]
    """Gives the next page. Absent on the last."""


class SendOptions(TypedDict):
    """How a prompt is sent."""

    close: NotRequired[bool]
    """The session is shut down when the task ends, however it ends."""

    deadlineMs: NotRequired[int]
    """The core cancels the task this many milliseconds after admitting it."""

    delivery: NotRequired[Delivery]
    """What to do when the session is busy."""

    environment: NotRequired[Environment]
    """The agent's variables, if its keeper no longer holds any. Without them it gets the caller's."""

    key: NotRequired[str]
    """The same key with the same input gives the first receipt again and runs nothing, also after a restart. At most 256 bytes."""

    maxCostUsd: NotRequired[float]
    """The same for their cost in US dollars."""

    maxParallel: NotRequired[int]
    """The task stays queued, with no agent, while this many tasks of its session's group run."""

    maxTokens: NotRequired[int]
    """Once the task and its descendants have used more input and output tokens, they are stopped with `budget_exceeded`. It is refused for an agent that reports no tokens."""

    onLimit: NotRequired[OnLimit]
    """What it does at a usage limit. Without a choice, the session's holds."""

    outputSchema: NotRequired[Any]
    """A JSON Schema that the final answer must fit. An answer that does not gets two repair turns, and then the task fails with `output_invalid`. At most 64 KiB, with no reference to another document."""

    resume: NotRequired[bool]
    """A closed or failed session is opened again for it."""

    retry: NotRequired[int]
    """How often the task goes on after a lost agent, a reboot or a passing fault of the service. Without a number, the session's holds."""


class SessionCallers(TypedDict):
    """One session, and the sessions that it delegates to."""

    sessionId: SessionId
    """The session."""

    type: Literal["session"]


class SessionCreatedEvent(TypedDict):
    """The session was created, forked or adopted."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["session.created"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class SessionFailedEvent(TypedDict):
    """The session's agent could not start or go on."""

    agent: str
    cursor: NotRequired[int]
    error: ErrorInfo
    """Why."""

    kind: Literal["session.failed"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class SessionForgottenEvent(TypedDict):
    """The session was deleted. Only those who read all sessions get this."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["session.forgotten"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class SessionInfoEvent(TypedDict):
    """The agent said something about the session."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["session-info"]
    model: NotRequired[str]
    """The model that it uses."""

    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    title: NotRequired[str]
    """The title that it gave the conversation."""

    ts: int
    turnId: NotRequired[TurnId]


class SessionResumedEvent(TypedDict):
    """A closed or failed session was opened again."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["session.resumed"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class SessionStateChangedEvent(TypedDict):
    """The session is in another state."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["session.stateChanged"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    state: SessionState
    """The new state."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class Subagent(TypedDict):
    """A subagent as it stands: all of its updates, folded."""

    actionsSource: ActionsSource
    """Where these flags come from."""

    background: NotRequired[bool]
    """Whether it runs beside its parent."""

    canMessage: bool
    """Whether a message would be taken."""

    canStop: bool
    """Whether it could be stopped."""

    cannotMessageReason: NotRequired[str]
    """Why it takes no message, for people."""

    cannotStopReason: NotRequired[str]
    """Why it cannot be stopped, for people."""

    description: NotRequired[str]
    """Its job, in a few words."""

    endedBy: NotRequired[EndedBy]
    """Who ended its newest run."""

    messaging: NotRequired[Messaging]
    """How a message gets to it."""

    model: NotRequired[str]
    """Its model."""

    name: NotRequired[str]
    """Its name, or else its type."""

    nativeId: NotRequired[str]
    """The agent's id for its conversation, where that is not its id."""

    parentCallId: NotRequired[str]
    """The tool call that began its newest run."""

    spawnCallId: NotRequired[str]
    """The tool call that began its first run."""

    status: SubagentStatus
    """Where its newest run stands."""

    subagentId: str
    """Its id in its session."""

    updatedAt: int
    """When it last changed, in Unix milliseconds."""


SubagentDelivery: TypeAlias = DeliveredSubagentDelivery | RefusedSubagentDelivery | UnconfirmedSubagentDelivery


class SubagentEvent(TypedDict):
    """The subagent named by `Event::subagent_id` changed."""

    actionsSource: ActionsSource
    """Where these flags come from."""

    activity: NotRequired[str]
    """What it is doing."""

    agent: str
    background: NotRequired[bool]
    """Whether it runs beside its parent."""

    canMessage: bool
    """Whether a message would be taken."""

    canStop: bool
    """Whether it could be stopped."""

    cannotMessageReason: NotRequired[str]
    """Why it takes no message, for people."""

    cannotStopReason: NotRequired[str]
    """Why it cannot be stopped, for people."""

    cursor: NotRequired[int]
    delivery: NotRequired[SubagentDelivery]
    """What became of a message that was relayed to it."""

    description: NotRequired[str]
    """Its job, in a few words."""

    endedBy: NotRequired[EndedBy]
    """Who ended it, in a terminal phase."""

    kind: Literal["subagent"]
    messaging: NotRequired[Messaging]
    """How a message gets to it."""

    model: NotRequired[str]
    """Its model."""

    name: NotRequired[str]
    """Its name, or else its type."""

    native: NotRequired[Native]
    nativeId: NotRequired[str]
    """The agent's id for its conversation, where that is not its id."""

    parentCallId: NotRequired[str]
    """The tool call that began its newest run."""

    phase: SubagentPhase
    """What changed."""

    prompt: NotRequired[str]
    """What it was asked to do."""

    replay: NotRequired[bool]
    result: NotRequired[str]
    """What it reported at its end."""

    seq: int
    sessionId: SessionId
    spawnCallId: NotRequired[str]
    """The tool call that began its first run."""

    stats: NotRequired[SubagentStats]
    """How much it has done."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class SubagentMessage(TypedDict):
    """What became of a message to a subagent."""

    delivery: SubagentDelivery
    """Whether it arrived."""

    taskId: NotRequired[TaskId]
    """The task that asked the parent."""

    via: Messaging
    """Whether it went to the subagent itself, or to its parent to be passed on."""


class SubagentUpdate(TypedDict):
    """A change in a subagent's life. A run has one `started` or `resumed`, and one terminal phase."""

    actionsSource: ActionsSource
    """Where these flags come from."""

    activity: NotRequired[str]
    """What it is doing."""

    background: NotRequired[bool]
    """Whether it runs beside its parent."""

    canMessage: bool
    """Whether a message would be taken."""

    canStop: bool
    """Whether it could be stopped."""

    cannotMessageReason: NotRequired[str]
    """Why it takes no message, for people."""

    cannotStopReason: NotRequired[str]
    """Why it cannot be stopped, for people."""

    delivery: NotRequired[SubagentDelivery]
    """What became of a message that was relayed to it."""

    description: NotRequired[str]
    """Its job, in a few words."""

    endedBy: NotRequired[EndedBy]
    """Who ended it, in a terminal phase."""

    messaging: NotRequired[Messaging]
    """How a message gets to it."""

    model: NotRequired[str]
    """Its model."""

    name: NotRequired[str]
    """Its name, or else its type."""

    nativeId: NotRequired[str]
    """The agent's id for its conversation, where that is not its id."""

    parentCallId: NotRequired[str]
    """The tool call that began its newest run."""

    phase: SubagentPhase
    """What changed."""

    prompt: NotRequired[str]
    """What it was asked to do."""

    result: NotRequired[str]
    """What it reported at its end."""

    spawnCallId: NotRequired[str]
    """The tool call that began its first run."""

    stats: NotRequired[SubagentStats]
    """How much it has done."""


class TaskBody(TypedDict):
    """Background work that is not a subagent, such as a shell command, began or ended."""

    callId: NotRequired[str]
    """The tool call that began it."""

    description: NotRequired[str]
    """What it does, or what came of it."""

    id: str
    """The agent's id for it."""

    kind: Literal["task"]
    status: ToolStatus
    """Where it stands."""


class TaskEvent(TypedDict):
    """Background work that is not a subagent, such as a shell command, began or ended."""

    agent: str
    callId: NotRequired[str]
    """The tool call that began it."""

    cursor: NotRequired[int]
    description: NotRequired[str]
    """What it does, or what came of it."""

    id: str
    """The agent's id for it."""

    kind: Literal["task"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    status: ToolStatus
    """Where it stands."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class TaskSummary(TypedDict):
    """A task, without its texts."""

    afterSeq: int
    """Its events all come after this one; after a `retry`, those of the new attempt."""

    continuations: int
    """How many continuations it has been given after a failure or a usage limit."""

    createdAt: int
    """When it was admitted, in Unix milliseconds like the other times."""

    deadlineAt: NotRequired[int]
    """When the core will cancel it."""

    denied: int
    """How many of its tool calls were denied."""

    diffstat: NotRequired[Diffstat]
    """What it has changed there, once it has ended."""

    dispatchedAt: NotRequired[int]
    """When it left the queue."""

    error: NotRequired[ErrorInfo]
    """Why it ended, unless it completed."""

    failedAt: NotRequired[int]
    """When it failed, or else when its agent was found not to stop. A `retry` clears it."""

    finishedAt: NotRequired[int]
    """When it ended."""

    ordinal: int
    """Its place among its session's tasks, from 1."""

    parentTaskId: NotRequired[TaskId]
    """The task that delegated it."""

    parked: NotRequired[ParkReason]
    """Why it is `waiting` for a continuation."""

    parkedUntil: NotRequired[int]
    """When its usage limit resets, if the agent has said so."""

    repairs: NotRequired[int]
    """How many repair turns it has been given. Only a task with an output schema has this."""

    responses: int
    """How many responses it has given: one for each turn that completed."""

    sessionId: SessionId
    """Its session."""

    state: TaskState
    """Where it stands."""

    stopReason: NotRequired[str]
    """Why its last turn ended, such as `end_turn`, `max_tokens`, `refusal` or `denied`."""

    stopUnconfirmed: NotRequired[bool]
    """The agent was told to stop and has not."""

    taskId: TaskId
    """Its id."""

    title: str
    """The first line of its prompt, at most 120 characters, without control characters."""

    updatedAt: int
    """When it last changed."""

    usage: NotRequired[UsageTotals]
    """What it has used so far, with its continuations, repairs and descendants."""

    worktree: NotRequired[TaskWorktree]
    """Its session's worktree."""


class TaskSummaryPage(TypedDict):
    """Part of a list, in the order of admission."""

    items: list[TaskSummary]
    """The entries."""

    nextCursor: NotRequired[str]
    """Gives the next page. Absent on the last."""


class ToolCall(TypedDict):
    """A tool call, with what a card needs to show it. A later event with the same `call_id` replaces the fields that it has and leaves the others."""

    callId: str
    """The agent's id for the call."""

    category: ToolCategory
    """What sort of thing it does."""

    description: NotRequired[str]
    """The agent's reason for the call."""

    diffs: NotRequired[list[FileDiff]]
    """In a request: the changes to files that the call would make."""

    exitCode: NotRequired[int]
    """A command's exit code, where the agent reports one."""

    input: NotRequired[Any]
    """The tool's arguments."""

    name: str
    """The tool's name."""

    output: NotRequired[str]
    """All of its output."""

    server: NotRequired[str]
    """The MCP server whose tool it is."""

    status: ToolStatus
    """Where it stands."""

    title: NotRequired[str]
    """One line for people: the command, the path or the query."""

    tool: NotRequired[str]
    """That server's own name for the tool, which is the same on every agent."""


class ToolCallBody(TypedDict):
    """A tool call began, changed or ended."""

    callId: str
    """The agent's id for the call."""

    category: ToolCategory
    """What sort of thing it does."""

    description: NotRequired[str]
    """The agent's reason for the call."""

    diffs: NotRequired[list[FileDiff]]
    """In a request: the changes to files that the call would make."""

    exitCode: NotRequired[int]
    """A command's exit code, where the agent reports one."""

    input: NotRequired[Any]
    """The tool's arguments."""

    kind: Literal["tool-call"]
    name: str
    """The tool's name."""

    output: NotRequired[str]
    """All of its output."""

    server: NotRequired[str]
    """The MCP server whose tool it is."""

    status: ToolStatus
    """Where it stands."""

    title: NotRequired[str]
    """One line for people: the command, the path or the query."""

    tool: NotRequired[str]
    """That server's own name for the tool, which is the same on every agent."""


class ToolCallEvent(TypedDict):
    """A tool call began, changed or ended."""

    agent: str
    callId: str
    """The agent's id for the call."""

    category: ToolCategory
    """What sort of thing it does."""

    cursor: NotRequired[int]
    description: NotRequired[str]
    """The agent's reason for the call."""

    diffs: NotRequired[list[FileDiff]]
    """In a request: the changes to files that the call would make."""

    exitCode: NotRequired[int]
    """A command's exit code, where the agent reports one."""

    input: NotRequired[Any]
    """The tool's arguments."""

    kind: Literal["tool-call"]
    name: str
    """The tool's name."""

    native: NotRequired[Native]
    output: NotRequired[str]
    """All of its output."""

    replay: NotRequired[bool]
    seq: int
    server: NotRequired[str]
    """The MCP server whose tool it is."""

    sessionId: SessionId
    status: ToolStatus
    """Where it stands."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    title: NotRequired[str]
    """One line for people: the command, the path or the query."""

    tool: NotRequired[str]
    """That server's own name for the tool, which is the same on every agent."""

    ts: int
    turnId: NotRequired[TurnId]


class ToolCalledEvent(TypedDict):
    """The agent called a tool of the host. Arguments and results are left out, as they may be secret."""

    agent: str
    callId: str
    """The host's id for the call, which is not the agent's."""

    cursor: NotRequired[int]
    kind: Literal["tool.called"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    server: str
    """The host server."""

    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    tool: str
    """Its tool."""

    ts: int
    turnId: NotRequired[TurnId]


class ToolFinishedEvent(TypedDict):
    """A call of a host's tool ended."""

    agent: str
    callId: str
    """The host's id for the call."""

    cursor: NotRequired[int]
    durationMs: int
    """How long it took."""

    kind: Literal["tool.finished"]
    native: NotRequired[Native]
    ok: bool
    """False after an error, a cancel or a crash."""

    replay: NotRequired[bool]
    seq: int
    server: str
    """The host server."""

    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    tool: str
    """Its tool."""

    ts: int
    turnId: NotRequired[TurnId]


class TurnCompleteEvent(TypedDict):
    """The agent finished working."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["turn-complete"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    status: TaskState
    """How the turn ended."""

    stopReason: NotRequired[str]
    """The agent's own word for it, or why the turn was incomplete."""

    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class Usage(TypedDict):
    """Whichever figures the agent gave. The token counts and `cost_usd` are increments, never running totals, so the sum over a turn's events is that turn's usage."""

    cachedInputTokens: NotRequired[int]
    """The part of the input that the model read from its cache."""

    contextSize: NotRequired[int]
    """The context's size, in tokens."""

    contextUsed: NotRequired[int]
    """How full the context is now, in tokens."""

    costUsd: NotRequired[float]
    """What was spent, in US dollars, by the agent's estimate."""

    inputTokens: NotRequired[int]
    """Tokens sent to the model, whether or not its cache held them."""

    outputTokens: NotRequired[int]
    """Tokens that the model wrote, its reasoning included."""

    rateLimits: NotRequired[list[UsageWindow]]
    """The account's usage windows."""

    reasoningTokens: NotRequired[int]
    """The part of the output that was reasoning."""

    totalCostUsd: NotRequired[float]
    """What the conversation has cost so far, in US dollars, by the agent's estimate."""


class UsageBody(TypedDict):
    """Tokens, cost or rate limits."""

    cachedInputTokens: NotRequired[int]
    """The part of the input that the model read from its cache."""

    contextSize: NotRequired[int]
    """The context's size, in tokens."""

    contextUsed: NotRequired[int]
    """How full the context is now, in tokens."""

    costUsd: NotRequired[float]
    """What was spent, in US dollars, by the agent's estimate."""

    inputTokens: NotRequired[int]
    """Tokens sent to the model, whether or not its cache held them."""

    kind: Literal["usage"]
    outputTokens: NotRequired[int]
    """Tokens that the model wrote, its reasoning included."""

    rateLimits: NotRequired[list[UsageWindow]]
    """The account's usage windows."""

    reasoningTokens: NotRequired[int]
    """The part of the output that was reasoning."""

    totalCostUsd: NotRequired[float]
    """What the conversation has cost so far, in US dollars, by the agent's estimate."""


class UsageEvent(TypedDict):
    """Tokens, cost or rate limits."""

    agent: str
    cachedInputTokens: NotRequired[int]
    """The part of the input that the model read from its cache."""

    contextSize: NotRequired[int]
    """The context's size, in tokens."""

    contextUsed: NotRequired[int]
    """How full the context is now, in tokens."""

    costUsd: NotRequired[float]
    """What was spent, in US dollars, by the agent's estimate."""

    cursor: NotRequired[int]
    inputTokens: NotRequired[int]
    """Tokens sent to the model, whether or not its cache held them."""

    kind: Literal["usage"]
    native: NotRequired[Native]
    outputTokens: NotRequired[int]
    """Tokens that the model wrote, its reasoning included."""

    rateLimits: NotRequired[list[UsageWindow]]
    """The account's usage windows."""

    reasoningTokens: NotRequired[int]
    """The part of the output that was reasoning."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    totalCostUsd: NotRequired[float]
    """What the conversation has cost so far, in US dollars, by the agent's estimate."""

    ts: int
    turnId: NotRequired[TurnId]


class UserQuestionBody(TypedDict):
    """The agent waits for answers to questions."""

    kind: Literal["user-question"]
    questions: list[Question]
    """The questions."""

    requestId: RequestId
    """The id to answer with."""


class UserQuestionEvent(TypedDict):
    """The agent waits for answers to questions."""

    agent: str
    cursor: NotRequired[int]
    kind: Literal["user-question"]
    native: NotRequired[Native]
    questions: list[Question]
    """The questions."""

    replay: NotRequired[bool]
    requestId: RequestId
    """The id to answer with."""

    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


Callers: TypeAlias = SessionCallers | GroupCallers


class Capabilities(TypedDict):
    """What an agent can do. Anything else is `unsupported_operation`, before any side effect."""

    auth: bool
    """It lists ways to sign in, and runs them."""

    configure: bool
    """It takes a model, an effort or a tier."""

    context: ContextCapabilities
    """Which items of a session's context it takes."""

    costUsage: bool
    """It reports what they cost."""

    detach: bool
    """It outlives the host. The core sets this for every agent behind a keeper."""

    fork: bool
    """It copies a conversation."""

    forkAt: bool
    """It copies a conversation up to an earlier turn."""

    forkCwd: bool
    """It copies a conversation into another working directory."""

    history: bool
    """It lists the turns of its conversation."""

    images: bool
    """It takes images in prompts."""

    messageSubagent: bool
    """It takes messages for subagents."""

    permissionRequests: bool
    """It asks for permissions."""

    questions: bool
    """It asks questions."""

    resume: bool
    """It takes up its conversation in a new process."""

    resumeCwd: bool
    """It takes up its conversation in another working directory."""

    steer: bool
    """It takes a correction during a turn."""

    stopSubagent: bool
    """It stops a subagent on request."""

    subagents: bool
    """It reports subagents."""

    tokenUsage: bool
    """It reports the tokens that it uses."""


class Context(TypedDict):
    """It reaches the agent by channels of that one session. Nothing is written into the working directory or the user's agent homes."""

    instructions: NotRequired[list[str]]
    """Added to the agent's own system prompt, and fixed when the session is created. At most 256 KiB."""

    mcpServers: NotRequired[list[McpServer]]
    """MCP servers, each under a name of its own."""

    plugins: NotRequired[list[str]]
    """Absolute folders of plugins in Claude Code's layout."""

    skills: NotRequired[list[str]]
    """Absolute folders that each hold `NAME/SKILL.md`."""


class ContextDegradedBody(TypedDict):
    """The agent is launched without some of the session's context."""

    dropped: list[DroppedItem]
    """What it cannot take."""

    kind: Literal["context.degraded"]


class ContextDegradedEvent(TypedDict):
    """The agent is launched without some of the session's context."""

    agent: str
    cursor: NotRequired[int]
    dropped: list[DroppedItem]
    """What it cannot take."""

    kind: Literal["context.degraded"]
    native: NotRequired[Native]
    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    ts: int
    turnId: NotRequired[TurnId]


class ContextPatch(TypedDict):
    """Items to add to a session's own context, and to remove from it."""

    add: NotRequired[Context]
    """New items. Instructions cannot be added."""

    holdOnCacheImpact: NotRequired[bool]
    """The agent may refuse a change that would spoil its prompt cache."""

    neverReload: NotRequired[bool]
    """What the running agent cannot take is unsupported, instead of a reason to relaunch it."""

    removeMcpServers: NotRequired[list[str]]
    """The names of MCP servers."""

    removePlugins: NotRequired[list[str]]
    """Plugins."""

    removeSkills: NotRequired[list[str]]
    """Folders of skills."""


class ForkOptions(TypedDict):
    """What a fork is to be. In all else it is like its source."""

    agent: NotRequired[str]
    """Another agent to take over. It is given the conversation as text, with its first prompt, and has the model, the permissions and the account that a new session would have."""

    at: NotRequired[str]
    """The last turn to keep: a task's id, or a turn's id from the history. Without one, all are kept."""

    base: NotRequired[str]
    """The branch, tag or commit that the worktree begins at, in place of those files."""

    context: NotRequired[Context]
    """Replaces the source's own skills, plugins and MCP servers."""

    cwd: NotRequired[str]
    """Another working directory than the source's."""

    environment: NotRequired[Environment]
    """The agent's variables. Without them it gets the caller's."""

    id: NotRequired[SessionId]
    """Its id. Without one, an id is made up."""

    worktree: NotRequired[bool]
    """It works in a Git worktree of its own, which begins with the source's files as they are."""


class Mode(TypedDict):
    """One choice of permissions, for a menu."""

    name: str
    """As a person types it."""

    permissions: Permissions
    """What it stands for."""


class PermissionAutoBody(TypedDict):
    """A policy decided, so no request was raised."""

    decision: Decision
    """What that came to."""

    kind: Literal["permission-auto"]
    optionId: NotRequired[str]
    """The action that was taken. Absent when the agent refused by itself."""

    toolCall: NotRequired[ToolCall]
    """The call that needed the permission."""


class PermissionAutoEvent(TypedDict):
    """A policy decided, so no request was raised."""

    agent: str
    cursor: NotRequired[int]
    decision: Decision
    """What that came to."""

    kind: Literal["permission-auto"]
    native: NotRequired[Native]
    optionId: NotRequired[str]
    """The action that was taken. Absent when the agent refused by itself."""

    replay: NotRequired[bool]
    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    toolCall: NotRequired[ToolCall]
    """The call that needed the permission."""

    ts: int
    turnId: NotRequired[TurnId]


class PermissionRequestBody(TypedDict):
    """The agent waits for a permission."""

    actions: list[Action]
    """The possible answers."""

    grants: NotRequired[list[Grant]]
    """What an allowing answer must choose from."""

    kind: Literal["permission-request"]
    message: str
    """What it asks for."""

    requestId: RequestId
    """The id to answer with."""

    toolCall: NotRequired[ToolCall]
    """The call that needs the permission."""


class PermissionRequestEvent(TypedDict):
    """The agent waits for a permission."""

    actions: list[Action]
    """The possible answers."""

    agent: str
    cursor: NotRequired[int]
    grants: NotRequired[list[Grant]]
    """What an allowing answer must choose from."""

    kind: Literal["permission-request"]
    message: str
    """What it asks for."""

    native: NotRequired[Native]
    replay: NotRequired[bool]
    requestId: RequestId
    """The id to answer with."""

    seq: int
    sessionId: SessionId
    subagentId: NotRequired[str]
    taskId: NotRequired[TaskId]
    toolCall: NotRequired[ToolCall]
    """The call that needs the permission."""

    ts: int
    turnId: NotRequired[TurnId]


class PlanBody(TypedDict):
    """The agent's whole plan, as it stands now."""

    entries: list[PlanEntry]
    """The steps, in order."""

    kind: Literal["plan"]


class Request(TypedDict):
    """Something that an agent waits for the host to answer."""

    actions: list[Action]
    """The possible answers to a permission request."""

    grants: NotRequired[list[Grant]]
    """What an allowing answer must choose from."""

    id: RequestId
    """The id to answer with. It stays the same across restarts of the host."""

    kind: RequestKind
    """A permission or a question."""

    message: str
    """What it asks, for people."""

    questions: NotRequired[list[Question]]
    """The questions."""

    server: NotRequired[str]
    """The MCP server whose tool is being called."""

    sessionId: SessionId
    """The session that asks."""

    subagentId: NotRequired[str]
    """The subagent that asks."""

    taskId: NotRequired[TaskId]
    """The task that was running when it was raised."""

    tool: NotRequired[str]
    """That server's own name for the tool, which is the same on every agent."""

    toolCall: NotRequired[ToolCall]
    """The call that needs the permission."""


class ResumeOptions(TypedDict):
    """What changes as a session is opened again."""

    account: NotRequired[AccountId]
    """Another account. A running turn finishes, and then the agent is relaunched on the same conversation."""

    configuration: NotRequired[ConfigurationPatch]
    """A change to the configuration."""

    context: NotRequired[Context]
    """Replaces its own skills, plugins and MCP servers. If they differ, a running turn finishes, and then the agent is relaunched on the same conversation."""

    cwd: NotRequired[str]
    """Another working directory, as after its folder was moved. The session must be idle."""

    environment: NotRequired[Environment]
    """The agent's variables, if its keeper no longer holds any. Without them it gets the caller's."""

    permissions: NotRequired[Permissions]
    """Other permissions."""


class SessionSnapshot(TypedDict):
    """A session as it stood after one commit."""

    account: NotRequired[AccountId]
    """Its account, unless that is the system's."""

    activeTaskId: NotRequired[TaskId]
    """The running task."""

    agent: str
    """Its agent's name."""

    agentPid: NotRequired[int]
    """Its agent's process id, while there is one."""

    agentSessionId: NotRequired[str]
    """The agent's own id for the conversation."""

    approve: Approve
    """How the core answers its requests."""

    authProfile: NotRequired[str]
    """Its auth profile."""

    capabilities: Capabilities
    """What its agent can do."""

    command: NotRequired[list[str]]
    """The command that replaces its agent's executable."""

    configuration: Configuration
    """Its own configuration."""

    context: NotRequired[Context]
    """Its own skills, plugins and MCP servers."""

    contextPolicy: NotRequired[ContextPolicy]
    """Its own policy for items that its agent cannot take."""

    createdAt: int
    """When it was created, in Unix milliseconds."""

    cwd: str
    """Its working directory."""

    definition: NotRequired[str]
    """The definition that it was created from."""

    detached: NotRequired[bool]
    """The host is not following its keeper, so this snapshot may be behind the agent."""

    error: NotRequired[ErrorInfo]
    """Why it failed, or why it is detached."""

    group: NotRequired[str]
    """Its group."""

    keeperPid: NotRequired[int]
    """Its keeper's process id, while there is one."""

    leftOut: NotRequired[list[str]]
    """The repository's files that this launch went without, for want of trust."""

    lent: NotRequired[bool]
    """The agent's own interface has the conversation, so prompts wait."""

    metadata: NotRequired[Any]
    """The host's own data about it."""

    newestTaskId: NotRequired[TaskId]
    """The task that was admitted last."""

    parentSessionId: NotRequired[SessionId]
    """The session whose agent created it by delegating."""

    pause: NotRequired[Pause]
    """Why the queue is held."""

    pendingRequests: int
    """How many requests wait for an answer."""

    permissions: NotRequired[Permissions]
    """Its own permissions."""

    protocol: str
    """The agent's protocol."""

    queued: list[TaskId]
    """The queued tasks, in the order in which they will run."""

    reopening: NotRequired[bool]
    """The core is replacing its agent's process, on the same conversation."""

    repository: NotRequired[str]
    """The main checkout of the Git repository that it works in."""

    revision: int
    """Grows with each such change."""

    seq: int
    """Its newest event. Follow the events after this one to miss nothing."""

    sessionId: SessionId
    """Its id."""

    state: SessionState
    """Where it stands."""

    task: NotRequired[TaskSummary]
    """The running task, or else the newest."""

    trusted: NotRequired[bool]
    """Whether its agent was last launched with the repository's own settings."""

    turnId: NotRequired[TurnId]
    """The running turn."""

    updatedAt: int
    """When it, a task or a request last changed, in Unix milliseconds."""

    updatingContext: NotRequired[bool]
    """A change of its context is stored, and has yet to reach its agent."""

    usage: NotRequired[UsageTotals]
    """What its own agent has used. Its children's sessions have theirs."""

    worktree: NotRequired[WorktreeInfo]
    """Its own Git worktree."""


class SessionSnapshotPage(TypedDict):
    """Part of a list, in the order of admission."""

    items: list[SessionSnapshot]
    """The entries."""

    nextCursor: NotRequired[str]
    """Gives the next page. Absent on the last."""


class SubagentBody(TypedDict):
    """The subagent named by `Event::subagent_id` changed."""

    actionsSource: ActionsSource
    """Where these flags come from."""

    activity: NotRequired[str]
    """What it is doing."""

    background: NotRequired[bool]
    """Whether it runs beside its parent."""

    canMessage: bool
    """Whether a message would be taken."""

    canStop: bool
    """Whether it could be stopped."""

    cannotMessageReason: NotRequired[str]
    """Why it takes no message, for people."""

    cannotStopReason: NotRequired[str]
    """Why it cannot be stopped, for people."""

    delivery: NotRequired[SubagentDelivery]
    """What became of a message that was relayed to it."""

    description: NotRequired[str]
    """Its job, in a few words."""

    endedBy: NotRequired[EndedBy]
    """Who ended it, in a terminal phase."""

    kind: Literal["subagent"]
    messaging: NotRequired[Messaging]
    """How a message gets to it."""

    model: NotRequired[str]
    """Its model."""

    name: NotRequired[str]
    """Its name, or else its type."""

    nativeId: NotRequired[str]
    """The agent's id for its conversation, where that is not its id."""

    parentCallId: NotRequired[str]
    """The tool call that began its newest run."""

    phase: SubagentPhase
    """What changed."""

    prompt: NotRequired[str]
    """What it was asked to do."""

    result: NotRequired[str]
    """What it reported at its end."""

    spawnCallId: NotRequired[str]
    """The tool call that began its first run."""

    stats: NotRequired[SubagentStats]
    """How much it has done."""


class TaskSnapshot(TypedDict):
    """A task as it stood after one commit."""

    afterSeq: int
    """Its events all come after this one; after a `retry`, those of the new attempt."""

    children: NotRequired[list[TaskSummary]]
    """The tasks that it has delegated, oldest first; the newest 256 if there are more."""

    continuations: int
    """How many continuations it has been given after a failure or a usage limit."""

    createdAt: int
    """When it was admitted, in Unix milliseconds like the other times."""

    deadlineAt: NotRequired[int]
    """When the core will cancel it."""

    denied: int
    """How many of its tool calls were denied."""

    diffstat: NotRequired[Diffstat]
    """What it has changed there, once it has ended."""

    dispatchedAt: NotRequired[int]
    """When it left the queue."""

    error: NotRequired[ErrorInfo]
    """Why it ended, unless it completed."""

    failedAt: NotRequired[int]
    """When it failed, or else when its agent was found not to stop. A `retry` clears it."""

    finishedAt: NotRequired[int]
    """When it ended."""

    ordinal: int
    """Its place among its session's tasks, from 1."""

    output: NotRequired[Any]
    """That value."""

    parentTaskId: NotRequired[TaskId]
    """The task that delegated it."""

    parked: NotRequired[ParkReason]
    """Why it is `waiting` for a continuation."""

    parkedUntil: NotRequired[int]
    """When its usage limit resets, if the agent has said so."""

    pause: NotRequired[Pause]
    """Why it or a descendant cannot go on by itself."""

    repairs: NotRequired[int]
    """How many repair turns it has been given. Only a task with an output schema has this."""

    requests: list[Request]
    """The requests that it waits for: its own, those of the work before it, and its descendants'."""

    responseId: NotRequired[str]
    """The id of its newest response."""

    responses: int
    """How many responses it has given: one for each turn that completed."""

    revision: int
    """Its session's revision."""

    seq: int
    """Its session's newest event."""

    sessionId: SessionId
    """Its session."""

    state: TaskState
    """Where it stands."""

    stopReason: NotRequired[str]
    """Why its last turn ended, such as `end_turn`, `max_tokens`, `refusal` or `denied`."""

    stopUnconfirmed: NotRequired[bool]
    """The agent was told to stop and has not."""

    taskId: TaskId
    """Its id."""

    text: str
    """Its answer so far: all that the agent has said since its last tool call. Once a task with an output schema has completed, it is the value's JSON alone."""

    title: str
    """The first line of its prompt, at most 120 characters, without control characters."""

    updatedAt: int
    """When it last changed."""

    usage: NotRequired[UsageTotals]
    """What it has used so far, with its continuations, repairs and descendants."""

    worktree: NotRequired[TaskWorktree]
    """Its session's worktree."""


class NewSessionKeywords(TypedDict):
    account: NotRequired[AccountId]
    """The account that it runs on. Without one, the agent finds its own login. Not with `auth_profile`."""

    all_frames: NotRequired[bool]
    """Each frame of the agent that makes no event is stored as a `frame` event, for readers of native frames. Its replies to supermux are left out. Deltas are then never merged."""

    allow_state_in_cwd: NotRequired[bool]
    """Allows a working directory that contains the state directory, where the agent can then write."""

    approve: NotRequired[Approve]
    """How the core answers requests. Without a policy it asks the host."""

    auth_profile: NotRequired[str]
    """The name of one of the core's auth profiles."""

    base: NotRequired[str]
    """The branch, tag or commit that the worktree begins at, in place of HEAD."""

    command: NotRequired[list[str]]
    """Replaces the agent's executable with a program and leading arguments."""

    configuration: NotRequired[Configuration]
    """The model and how it runs."""

    context: NotRequired[Context]
    """Its own instructions, skills, plugins and MCP servers, after those of the core."""

    context_policy: NotRequired[ContextPolicy]
    """What happens to an item that the agent cannot take. Without one, the core's policy holds."""

    group: NotRequired[str]
    """A tag by which sessions can be listed."""

    metadata: NotRequired[Any]
    """The host's own data about it, at most 64 KiB as JSON."""

    on_limit: NotRequired[OnLimit]
    """The `on_limit` of its tasks that name none."""

    permissions: NotRequired[Permissions]
    """The agent's own mode or sandbox."""

    retry: NotRequired[int]
    """The `retry` of its tasks that name none."""

    trust: NotRequired[bool]
    """Trusts the repository around `cwd` for this session and its descendants: its hooks, servers and allow rules apply, and its definitions may name programs."""

    worktree: NotRequired[bool]
    """It works in a Git worktree of its own, made from the repository around `cwd`."""


class ForkKeywords(TypedDict):
    agent: NotRequired[str]
    """Another agent to take over. It is given the conversation as text, with its first prompt, and has the model, the permissions and the account that a new session would have."""

    at: NotRequired[str]
    """The last turn to keep: a task's id, or a turn's id from the history. Without one, all are kept."""

    base: NotRequired[str]
    """The branch, tag or commit that the worktree begins at, in place of those files."""

    context: NotRequired[Context]
    """Replaces the source's own skills, plugins and MCP servers."""

    cwd: NotRequired[str]
    """Another working directory than the source's."""

    id: NotRequired[SessionId]
    """Its id. Without one, an id is made up."""

    worktree: NotRequired[bool]
    """It works in a Git worktree of its own, which begins with the source's files as they are."""


class ResumeKeywords(TypedDict):
    account: NotRequired[AccountId]
    """Another account. A running turn finishes, and then the agent is relaunched on the same conversation."""

    configuration: NotRequired[ConfigurationPatch]
    """A change to the configuration."""

    context: NotRequired[Context]
    """Replaces its own skills, plugins and MCP servers. If they differ, a running turn finishes, and then the agent is relaunched on the same conversation."""

    cwd: NotRequired[str]
    """Another working directory, as after its folder was moved. The session must be idle."""

    permissions: NotRequired[Permissions]
    """Other permissions."""


class AgentSummary(TypedDict):
    """An agent or a definition that sessions can be created for."""

    capabilities: Capabilities
    """What it can do, as far as that is known before it runs."""

    command: list[str]
    """The program that it runs, with leading arguments. Empty if each session must name one."""

    description: NotRequired[str]
    """What a definition is for."""

    error: NotRequired[ErrorInfo]
    """Why a definition cannot be used."""

    harness: str
    """The agent that runs it."""

    missing: bool
    """That program is not on the caller's `PATH`."""

    modes: NotRequired[list[Mode]]
    """The usual values of its permissions, the default first."""

    name: str
    """Its name, with `repo:` or `global:` before that of a file."""

    protocol: str
    """That agent's protocol."""

    scope: AgentScope
    """Where it comes from."""

    subagents: NotRequired[dict[str, str]]
    """The definitions that it can delegate to, by key."""


Body: TypeAlias = (
    TurnStartBody
    | TurnCompleteBody
    | UserMessageBody
    | AssistantDeltaBody
    | AssistantMessageBody
    | AssistantContinuedBody
    | AssistantRetractedBody
    | ReasoningDeltaBody
    | ReasoningBody
    | ToolCallBody
    | CommandOutputBody
    | FileDiffBody
    | WebSearchBody
    | McpToolBody
    | PlanBody
    | TaskBody
    | SubagentBody
    | PermissionRequestBody
    | UserQuestionBody
    | RequestResolvedBody
    | PermissionAutoBody
    | PermissionsUpdateBody
    | ConfigurationUpdateBody
    | PolicyUpdateBody
    | CommandsUpdateBody
    | ModelsUpdateBody
    | ModeUpdateBody
    | SessionInfoBody
    | UsageBody
    | CompactionBody
    | WarningBody
    | FrameBody
    | ErrorBody
    | SessionCreatedBody
    | SessionResumedBody
    | SessionStateChangedBody
    | WorktreeUpdatedBody
    | SessionFailedBody
    | SessionForgottenBody
    | MessageAcceptedBody
    | MessageStartedBody
    | MessageParkedBody
    | MessageContinuedBody
    | MessageStalledBody
    | MessageCompletedBody
    | AccountSwitchedBody
    | AccountExhaustedBody
    | AccountRefreshedBody
    | AccountUnavailableBody
    | AccountAvailableBody
    | ContextDegradedBody
    | ContextUpdatedBody
    | ToolCalledBody
    | ToolFinishedBody
    | GapBody
)


Event: TypeAlias = (
    TurnStartEvent
    | TurnCompleteEvent
    | UserMessageEvent
    | AssistantDeltaEvent
    | AssistantMessageEvent
    | AssistantContinuedEvent
    | AssistantRetractedEvent
    | ReasoningDeltaEvent
    | ReasoningEvent
    | ToolCallEvent
    | CommandOutputEvent
    | FileDiffEvent
    | WebSearchEvent
    | McpToolEvent
    | PlanEvent
    | TaskEvent
    | SubagentEvent
    | PermissionRequestEvent
    | UserQuestionEvent
    | RequestResolvedEvent
    | PermissionAutoEvent
    | PermissionsUpdateEvent
    | ConfigurationUpdateEvent
    | PolicyUpdateEvent
    | CommandsUpdateEvent
    | ModelsUpdateEvent
    | ModeUpdateEvent
    | SessionInfoEvent
    | UsageEvent
    | CompactionEvent
    | WarningEvent
    | FrameEvent
    | ErrorEvent
    | SessionCreatedEvent
    | SessionResumedEvent
    | SessionStateChangedEvent
    | WorktreeUpdatedEvent
    | SessionFailedEvent
    | SessionForgottenEvent
    | MessageAcceptedEvent
    | MessageStartedEvent
    | MessageParkedEvent
    | MessageContinuedEvent
    | MessageStalledEvent
    | MessageCompletedEvent
    | AccountSwitchedEvent
    | AccountExhaustedEvent
    | AccountRefreshedEvent
    | AccountUnavailableEvent
    | AccountAvailableEvent
    | ContextDegradedEvent
    | ContextUpdatedEvent
    | ToolCalledEvent
    | ToolFinishedEvent
    | GapEvent
)
"""
One stored event. In JSON the envelope and the body are one flat object.

`agent`: The name of that session's agent.

`cursor`: Its place among the events of all sessions, for those who read them all. It holds across restarts.

`native`: The frame that it was made from, when that was asked for.

`replay`: It retells what an adopted conversation held before supermux had it.

`seq`: Its place in the session, counted from 1. Where it skips, readers get a `Body::Gap`.

`sessionId`: The session that it belongs to.

`subagentId`: The subagent that it comes from or is about. Absent on the main thread.

`taskId`: The task that it belongs to.

`ts`: When it happened, in Unix milliseconds.

`turnId`: The turn during which it happened.
"""


class EventPage(TypedDict):
    closed: bool
    """None will come after that, unless the session is resumed."""

    cursor: int
    """The `after` of the next call."""

    events: list[Event]
    newest: int
    """The session's newest event."""


class HistoryTurn(TypedDict):
    """One turn of a conversation."""

    id: str
    """The agent's id for it, at which a fork can be made."""

    items: list[Body]
    """Its messages and tool calls."""


class TaskEventPage(TypedDict):
    cursor: int
    """The `after` of the next call."""

    ended: bool
    """These were the last."""

    events: list[Event]


class AllEventsPage(TypedDict):
    cursor: int
    """The `after` of the next call."""

    events: list[Event]
    newest: NotRequired[dict[str, int]]
    """Only without `after`: each session's newest `seq`. Where a later one skips, retention dropped events."""


class HistoryPage(TypedDict):
    """Some turns of a conversation, as the agent has them."""

    nextCursor: NotRequired[str]
    """Gives the next page. Absent on the last."""

    turns: list[HistoryTurn]
    """The turns, oldest first."""


class InlineDefinition(TypedDict):
    """A definition that comes with the session that uses it."""

    approvesForSubagents: NotRequired[bool]
    """Its model may allow what its descendants ask for, unless the session's caller gave a policy."""

    description: NotRequired[str]
    """What it is good for. An agent that can delegate to it is told this."""

    session: NotRequired["NewSession"]
    """What its sessions are like. `agent` is the agent that runs it. It has no `id`, `environment` or `definitions`."""

    subagents: NotRequired[dict[str, str]]
    """The agent or definition that it can delegate to, by the key that its model uses."""


class NewSession(TypedDict):
    """What a new session is to be."""

    account: NotRequired[AccountId]
    """The account that it runs on. Without one, the agent finds its own login. Not with `auth_profile`."""

    agent: NotRequired[str]
    """The name of an agent or of a definition, whose options then fill in what is not set here."""

    allFrames: NotRequired[bool]
    """Each frame of the agent that makes no event is stored as a `frame` event, for readers of native frames. Its replies to supermux are left out. Deltas are then never merged."""

    allowStateInCwd: NotRequired[bool]
    """Allows a working directory that contains the state directory, where the agent can then write."""

    approve: NotRequired[Approve]
    """How the core answers requests. Without a policy it asks the host."""

    authProfile: NotRequired[str]
    """The name of one of the core's auth profiles."""

    base: NotRequired[str]
    """The branch, tag or commit that the worktree begins at, in place of HEAD."""

    command: NotRequired[list[str]]
    """Replaces the agent's executable with a program and leading arguments."""

    configuration: NotRequired[Configuration]
    """The model and how it runs."""

    context: NotRequired[Context]
    """Its own instructions, skills, plugins and MCP servers, after those of the core."""

    contextPolicy: NotRequired[ContextPolicy]
    """What happens to an item that the agent cannot take. Without one, the core's policy holds."""

    cwd: NotRequired[str]
    """The working directory: absolute, existing, and apart from the state directory."""

    definitions: NotRequired[dict[str, InlineDefinition]]
    """Definitions by name, for this session alone. `agent` and their `subagents` can name them."""

    environment: NotRequired[Environment]
    """The agent's variables. Without them it gets the caller's."""

    group: NotRequired[str]
    """A tag by which sessions can be listed."""

    id: NotRequired[SessionId]
    """Its id. Without one, an id is made up."""

    metadata: NotRequired[Any]
    """The host's own data about it, at most 64 KiB as JSON."""

    onLimit: NotRequired[OnLimit]
    """The `on_limit` of its tasks that name none."""

    permissions: NotRequired[Permissions]
    """The agent's own mode or sandbox."""

    retry: NotRequired[int]
    """The `retry` of its tasks that name none."""

    trust: NotRequired[bool]
    """Trusts the repository around `cwd` for this session and its descendants: its hooks, servers and allow rules apply, and its definitions may name programs."""

    worktree: NotRequired[bool]
    """It works in a Git worktree of its own, made from the repository around `cwd`."""


EVENT_KINDS: frozenset[str] = frozenset(
    [
        "turn-start",
        "turn-complete",
        "user-message",
        "assistant-delta",
        "assistant-message",
        "assistant-continued",
        "assistant-retracted",
        "reasoning-delta",
        "reasoning",
        "tool-call",
        "command-output",
        "file-diff",
        "web-search",
        "mcp-tool",
        "plan",
        "task",
        "subagent",
        "permission-request",
        "user-question",
        "request-resolved",
        "permission-auto",
        "permissions-update",
        "configuration-update",
        "policy-update",
        "commands-update",
        "models-update",
        "mode-update",
        "session-info",
        "usage",
        "compaction",
        "warning",
        "frame",
        "error",
        "session.created",
        "session.resumed",
        "session.stateChanged",
        "worktree.updated",
        "session.failed",
        "session.forgotten",
        "message.accepted",
        "message.started",
        "message.parked",
        "message.continued",
        "message.stalled",
        "message.completed",
        "account.switched",
        "account.exhausted",
        "account.refreshed",
        "account.unavailable",
        "account.available",
        "context.degraded",
        "context.updated",
        "tool.called",
        "tool.finished",
        "gap",
    ]
)
KEYED: dict[str, list[str]] = {
    "sessions.create": ["key"],
    "sessions.run": ["options", "key"],
    "sessions.adopt": ["key"],
    "sessions.fork": ["key"],
    "sessions.interrupt": ["key"],
    "sessions.releaseQueue": ["key"],
    "sessions.clearQueue": ["key"],
    "context.update": ["key"],
    "tasks.send": ["options", "key"],
    "tasks.retry": ["key"],
    "subagents.message": ["key"],
    "worktrees.merge": ["key"],
    "worktrees.rewind": ["key"],
    "accounts.add": ["key"],
}
"""Where a method takes its idempotency key."""
DONE_IF_REPEATED: dict[str, ErrorCode] = {
    "sessions.forget": "session_not_found",
    "subagents.stop": "subagent_unavailable",
    "accounts.remove": "unknown_account",
    "host.close": "core_closed",
}
"""The error with which the repeat of a call says that the first attempt has worked."""
