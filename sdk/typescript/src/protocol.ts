// The types of the coordinator's protocol. sdk/generate.py writes this file from docs/openrpc.json.

/** Names an account. An added one has 1 to 128 ASCII letters, digits, `_` or `-`. The others are `AGENT:NAME`, such as `claude:system` or `codex:vercel-oidc`. */
export type AccountId = string;
/**
 * How the core answers an agent's requests on the host's behalf. It only ever takes a once-only action. Under every policy but `Ask`, questions are declined.
 *
 * - `ask`: It does not: every request waits for the host.
 * - `reads`: It allows reading and searching, denies the rest, and selects the agent's read-only mode.
 * - `all`: It allows everything.
 * - `none`: It denies everything, and selects the agent's read-only mode.
 */
export type Approve = "ask" | "reads" | "all" | "none";
/**
 * What a session's policy makes of a tool.
 *
 * - `writes`: It needs approval.
 * - `reads`: It changes nothing and sends nothing out, so it runs unasked under every policy but `none`.
 * - `free`: It runs unasked under every policy.
 */
export type ToolAccess = "writes" | "reads" | "free";
/**
 * What happens to an item that the agent cannot take.
 *
 * - `error`: It is `context_unsupported`, and nothing is launched or changed.
 * - `warn`: The session goes without it, and a `context.degraded` event says so.
 */
export type ContextPolicy = "error" | "warn";
/** In JSON a name or value is a string, or an array of bytes where it is not UTF-8. */
export type Text = string | number[];
/** The variables that a session's agent starts with. The session's keeper holds them in memory. They are stored, in the vault, only for a session whose tasks go on by themselves. `Debug` does not show them. */
export type Environment = Text[][];
/** Names a session: 1 to 128 ASCII letters, digits, `_` or `-`. */
export type SessionId = string;
/**
 * What a task does when its agent's account has reached a usage limit, and no other account takes over.
 *
 * - `fail`: It fails with `rate_limited`.
 * - `wait`: It is parked until the limit resets, and then goes on.
 */
export type OnLimit = "fail" | "wait";
/** An agent's own permission mode or sandbox. Each agent takes one of the variants. */
export type Permissions =
  ClaudePermissions | CodexPermissions | AcpPermissions | AntigravityPermissions | CustomPermissions;
/**
 * Claude Code's permission modes.
 *
 * - `default`: Asks before edits and before commands that write.
 * - `acceptEdits`: Edits unasked.
 * - `plan`: Plans without changing anything.
 * - `auto`: Lets Claude Code's own classifier decide.
 * - `dontAsk`: Refuses whatever it would have asked for.
 * - `bypassPermissions`: Never asks. Claude Code refuses this as root.
 */
export type ClaudeMode = "default" | "acceptEdits" | "plan" | "auto" | "dontAsk" | "bypassPermissions";
/**
 * When Codex asks.
 *
 * - `untrusted`: Before every command.
 * - `on-request`: When the model wants to leave the sandbox.
 * - `never`: Never.
 */
export type CodexApproval = "untrusted" | "on-request" | "never";
/**
 * Codex's sandboxes.
 *
 * - `read-only`: Nothing is writable.
 * - `workspace-write`: The working directory and the temporary directories are writable.
 * - `danger-full-access`: No sandbox.
 */
export type CodexSandbox = "read-only" | "workspace-write" | "danger-full-access";
/**
 * What sort of thing a tool does.
 *
 * - `execute`: Runs a command.
 * - `edit`: Writes a file.
 * - `delete`: Deletes a file.
 * - `move`: Moves a file.
 * - `read`: Reads a file.
 * - `search`: Searches files.
 * - `fetch`: Fetches a URL.
 * - `web-search`: Searches the web.
 * - `mcp`: Belongs to an MCP server.
 * - `other`: Anything else.
 */
export type ToolCategory =
  "execute" | "edit" | "delete" | "move" | "read" | "search" | "fetch" | "web-search" | "mcp" | "other";
/**
 * How the ACP driver answers an agent's permission requests.
 *
 * - `ask`: Passes them to the host.
 * - `auto-approve`: Allows each one, once.
 * - `read-only`: Denies edits, commands, deletions and moves.
 */
export type AcpPolicy = "ask" | "auto-approve" | "read-only";
/**
 * Antigravity's modes.
 *
 * - `default`: Denies whatever would need a review.
 * - `acceptEdits`: Allows edits.
 * - `plan`: Plans without changing anything.
 * - `bypass`: Allows everything.
 */
export type AntigravityMode = "default" | "acceptEdits" | "plan" | "bypass";
/** Names a task. Unique in its state directory. */
export type TaskId = string;
/**
 * When an agent takes one sort of item.
 *
 * - `no`: Never.
 * - `at-launch`: When it starts, so a change needs a new process.
 * - `live`: Also while it runs.
 */
export type Takes = "no" | "at-launch" | "live";
/**
 * The kinds of failure. In JSON and in `Display` they are `snake_case`.
 *
 * - `invalid_options`: An option of the core or of a host is unusable.
 * - `invalid_input`: An argument is wrong; the message says which.
 * - `invalid_session_id`: A session id is not 1 to 128 ASCII letters, digits, `_` or `-`.
 * - `invalid_workdir`: The working directory is missing, relative, or overlaps the state directory.
 * - `workdir_untrusted`: An untrusted repository's file would run code, name an endpoint or loosen the policy.
 * - `invalid_auth_profile`: The auth profile is unknown, or belongs to another agent.
 * - `invalid_cursor`: The cursor is of another list, filter or state directory.
 * - `invalid_context`: An item of a context is malformed, missing or there twice.
 * - `context_unsupported`: The agent cannot take an item of the context.
 * - `missing_mcp_servers`: The context names a host server that is not registered.
 * - `unknown_agent`: No agent of that name is registered.
 * - `ambiguous_agent`: A bare name fits both a project's definition and the user's.
 * - `invalid_definition`: An agent definition is malformed, or part of a cycle.
 * - `unsupported_operation`: The agent cannot do that. Nothing was changed.
 * - `session_exists`: A session with that id is stored already.
 * - `session_not_found`: No session has that id.
 * - `session_busy`: The operation needs an idle or a closed session.
 * - `session_closed`: The session is closed or detached.
 * - `session_failed`: The session's agent failed; resume the session.
 * - `session_not_running`: There is no running turn to steer.
 * - `queue_full`: The session's queue is at its limit.
 * - `idempotency_conflict`: The key was used before, with other input.
 * - `environment_required`: The agent must be launched, and nobody is left who holds the session's environment.
 * - `core_closed`: The core is closing or closed.
 * - `task_not_found`: No task has that id.
 * - `cancelled`: The task was cancelled.
 * - `interrupted`: The task was interrupted.
 * - `cancel_failed`: The task could not be confirmed stopped.
 * - `stop_unconfirmed`: The session was shut down, and a host tool that it had called still runs.
 * - `not_allowed`: The session's policy, or the user, did not allow what an agent asked a host tool to do.
 * - `unknown_response`: The task has given no response with that id.
 * - `invalid_parent`: An agent aimed a delegation tool at a session, a task or a request that is not of its descendants.
 * - `delegation_too_deep`: Delegation is at its limit of 8 levels.
 * - `request_not_found`: No request has that id.
 * - `request_expired`: The request was withdrawn, or its agent is gone. The answer reached nothing.
 * - `invalid_approval_response`: The request already has another answer.
 * - `subagent_not_found`: The session has no subagent with that id.
 * - `subagent_unavailable`: The subagent cannot be messaged or stopped now; the message is the reason.
 * - `agent_not_installed`: The agent's program could not be started.
 * - `auth_required`: The agent is not signed in, or its service refused the credential.
 * - `auth_method`: The agent does not offer that way to sign in.
 * - `setup_timeout`: The agent did not finish starting in time.
 * - `request_timeout`: The agent did not answer an operation in time.
 * - `protocol_version`: The agent speaks another version of its protocol.
 * - `agent_lost`: The agent or its keeper died.
 * - `agent_error`: The agent reported a failure.
 * - `turn_incomplete`: The turn was cut off, refused, blocked by a hook or ended by a policy's denial. The task's `stop_reason` says which, and its text is what there is of the answer.
 * - `output_invalid`: The answer does not fit the task's output schema, even after the repair turns. The task's text is that answer.
 * - `budget_exceeded`: The task and its descendants passed a cap on tokens or cost, and were stopped.
 * - `worktree_failed`: A worktree cannot be made, read or changed. The message has what Git said.
 * - `setup_failed`: The repository's setup command failed in a new worktree. The message ends with its output.
 * - `merge_conflict`: A session's work conflicts with its target branch, or with uncommitted work there. Nothing has landed.
 * - `check_failed`: A merge's check failed. Nothing has landed.
 * - `unmerged_work`: The worktree holds work that exists nowhere else, so it is not removed.
 * - `rate_limited`: The agent's service refused for a rate or usage limit.
 * - `frame_too_large`: The agent wrote a line longer than the frame limit.
 * - `activity_overflow`: The agent started more work of its own than the limit allows.
 * - `conversation_lost`: The agent no longer has the session's conversation.
 * - `resume_identity_changed`: The agent resumed another conversation than the session's.
 * - `fork_identity_unchanged`: The agent went on in the source conversation instead of forking it.
 * - `unknown_account`: No account has that id.
 * - `invalid_account_id`: An account id is not 1 to 128 ASCII letters, digits, `_` or `-`.
 * - `invalid_account_record`: The accounts file cannot be read. It was left as it is.
 * - `account_exists`: The id is taken, or another account holds the same single-use login.
 * - `account_expired`: The account's token has expired and cannot be refreshed.
 * - `account_secret_missing`: The vault, the variable or the file does not have the account's secret.
 * - `account_home_conflict`: Something is in the place of an account's home, or of a link in it.
 * - `account_refresh_failed`: A token could not be refreshed, for a reason that may pass.
 * - `account_identity_mismatch`: The user signed in as someone else than was asked for.
 * - `login_failed`: The agent's login command failed, or its host ended.
 * - `login_timeout`: The user did not sign in in time.
 * - `login_cancelled`: The login was cancelled.
 * - `keeper_failed`: The keeper could not be started or spoken to.
 * - `keeper_unconfirmed`: The keeper holds its lock and does not answer.
 * - `state_locked`: Another core holds the state directory.
 * - `state_unsafe`: A link, or another user's file, is inside the state directory.
 * - `store_too_new`: The store was written by a newer supermux.
 * - `store_outdated`: The store is older than a keeper that still runs, as after it was put back from a copy.
 * - `invalid_session_record`: Something stored about a session cannot be read.
 * - `storage_full`: The state directory's disk is full.
 * - `storage_failed`: The state directory could not be read or written.
 * - `already_live`: The id is registered with the host and live.
 * - `host_closing`: The host is closing or closed.
 * - `coordinator_unavailable`: No coordinator runs, or it does not answer.
 * - `coordinator_incompatible`: The coordinator speaks another protocol version.
 * - `coordinator_auth_failed`: The coordinator refused the token.
 * - `invalid_config`: The coordinator's endpoint file is malformed, or an agent's access connections are unusable.
 * - `startup_failed`: A coordinator could not be started.
 * - `host_unreachable`: Another machine could not be reached, or the line to it did not come back.
 * - `host_login_refused`: It refused the login.
 * - `host_key_rejected`: Its host key is unknown or has changed.
 * - `host_program_missing`: It has no `supermux` program.
 * - `host_changed`: Its name now leads to another store, where a repeated call could do its work twice.
 * - `unknown`: A code from a newer supermux.
 */
export type ErrorCode =
  | "invalid_options"
  | "invalid_input"
  | "invalid_session_id"
  | "invalid_workdir"
  | "workdir_untrusted"
  | "invalid_auth_profile"
  | "invalid_cursor"
  | "invalid_context"
  | "context_unsupported"
  | "missing_mcp_servers"
  | "unknown_agent"
  | "ambiguous_agent"
  | "invalid_definition"
  | "unsupported_operation"
  | "session_exists"
  | "session_not_found"
  | "session_busy"
  | "session_closed"
  | "session_failed"
  | "session_not_running"
  | "queue_full"
  | "idempotency_conflict"
  | "environment_required"
  | "core_closed"
  | "task_not_found"
  | "cancelled"
  | "interrupted"
  | "cancel_failed"
  | "stop_unconfirmed"
  | "not_allowed"
  | "unknown_response"
  | "invalid_parent"
  | "delegation_too_deep"
  | "request_not_found"
  | "request_expired"
  | "invalid_approval_response"
  | "subagent_not_found"
  | "subagent_unavailable"
  | "agent_not_installed"
  | "auth_required"
  | "auth_method"
  | "setup_timeout"
  | "request_timeout"
  | "protocol_version"
  | "agent_lost"
  | "agent_error"
  | "turn_incomplete"
  | "output_invalid"
  | "budget_exceeded"
  | "worktree_failed"
  | "setup_failed"
  | "merge_conflict"
  | "check_failed"
  | "unmerged_work"
  | "rate_limited"
  | "frame_too_large"
  | "activity_overflow"
  | "conversation_lost"
  | "resume_identity_changed"
  | "fork_identity_unchanged"
  | "unknown_account"
  | "invalid_account_id"
  | "invalid_account_record"
  | "account_exists"
  | "account_expired"
  | "account_secret_missing"
  | "account_home_conflict"
  | "account_refresh_failed"
  | "account_identity_mismatch"
  | "login_failed"
  | "login_timeout"
  | "login_cancelled"
  | "keeper_failed"
  | "keeper_unconfirmed"
  | "state_locked"
  | "state_unsafe"
  | "store_too_new"
  | "store_outdated"
  | "invalid_session_record"
  | "storage_full"
  | "storage_failed"
  | "already_live"
  | "host_closing"
  | "coordinator_unavailable"
  | "coordinator_incompatible"
  | "coordinator_auth_failed"
  | "invalid_config"
  | "startup_failed"
  | "host_unreachable"
  | "host_login_refused"
  | "host_key_rejected"
  | "host_program_missing"
  | "host_changed"
  | "unknown";
/**
 * The causes of a `Pause`.
 *
 * - `task_failed`: A task failed with others queued behind it. Cancel it, or release the queue.
 * - `interrupted`: An interrupt kept the queue. Release it.
 * - `stop_unconfirmed`: The agent did not end its turn when told to. Cancel the task.
 * - `environment_required`: The keeper is gone, and the environment with it. Resume the session, or send it a prompt.
 */
export type PauseReason = "task_failed" | "interrupted" | "stop_unconfirmed" | "environment_required";
/**
 * Where a session stands.
 *
 * - `starting`: Its agent is being launched.
 * - `idle`: It is open and has nothing to do.
 * - `queued`: Its next task waits for a slot, under `max_parallel` or `max_agents`.
 * - `running`: Its agent is working, or being stopped.
 * - `waiting`: A request waits for an answer.
 * - `paused`: Its queue is held.
 * - `failed`: Its agent could not start or go on, and nothing runs. It can be resumed.
 * - `closed`: It was shut down, and nothing runs. It can be resumed.
 */
export type SessionState = "starting" | "idle" | "queued" | "running" | "waiting" | "paused" | "failed" | "closed";
/**
 * Why a task waits for a continuation.
 *
 * - `limit`: Its account has reached a usage limit.
 * - `retry`: Its agent was lost, or the agent's service had a fault that may pass.
 */
export type ParkReason = "limit" | "retry";
/**
 * Where a task stands.
 *
 * - `queued`: It waits for its turn.
 * - `running`: The agent works on it.
 * - `waiting`: Its turn has ended, and its subagents or the tasks that it delegated have not.
 * - `awaiting_approval`: One of its requests waits for an answer.
 * - `completed`: The agent finished it.
 * - `failed`: The agent failed, was lost, or did not finish its turn.
 * - `cancelled`: It was cancelled, or its session was shut down.
 * - `interrupted`: It was interrupted.
 */
export type TaskState =
  "queued" | "running" | "waiting" | "awaiting_approval" | "completed" | "failed" | "cancelled" | "interrupted";
/** Names one turn of the agent, whether a task or the agent itself began it. */
export type TurnId = string;
/** One part of a `Prompt`. */
export type Block = TextBlock | ImageBlock;
/** Text and images for one turn. A string converts into one. */
export type Prompt = Block[];
/**
 * How a prompt meets a session that is working.
 *
 * - `queue`: It waits its turn.
 * - `steer`: It joins the running task. Where the agent cannot take that, it interrupts instead.
 * - `interrupt`: It stops the running task and runs next. The rest of the queue stays.
 * - `reject`: It is refused with `session_busy`.
 */
export type Delivery = "queue" | "steer" | "interrupt" | "reject";
/**
 * What becomes of the agent when its session or core is closed. There is no default.
 *
 * - `shutdown`: Cancels all work, and ends the agent, everything it started, and its keeper.
 * - `detach`: Lets go and cancels nothing, as if the host had been killed.
 */
export type CloseMode = "shutdown" | "detach";
/**
 * What becomes of queued tasks when a session is interrupted.
 *
 * - `discard`: They are cancelled.
 * - `keep`: They wait until the queue is released.
 */
export type Queued = "discard" | "keep";
/**
 * What came of an interrupt.
 *
 * - `stopped`: The turn has ended.
 * - `already_idle`: There was no turn.
 * - `unconfirmed`: The agent did not end its turn in time. Cancelling the task stops its process.
 */
export type Interruption = "stopped" | "already_idle" | "unconfirmed";
/**
 * When a change takes effect.
 *
 * - `now`: At once, also in a running turn.
 * - `next-turn`: From the next turn on.
 */
export type Applied = "now" | "next-turn";
/** What happened. In JSON, `kind` names the variant. */
export type Body =
  | TurnStartBody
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
  | GapBody;
/**
 * What became of a file.
 *
 * - `add`: It was created.
 * - `update`: It was changed.
 * - `delete`: It was deleted.
 */
export type ChangeKind = "add" | "update" | "delete";
/**
 * Where a piece of the agent's work stands.
 *
 * - `pending`: Not begun.
 * - `in_progress`: Under way.
 * - `completed`: Done.
 * - `failed`: It failed or was denied. A command that exits with another code than 0 has failed.
 * - `cancelled`: It was cut short.
 */
export type ToolStatus = "pending" | "in_progress" | "completed" | "failed" | "cancelled";
/**
 * Where the flags of `SubagentActions` come from.
 *
 * - `native`: The agent reports them.
 * - `derived`: The driver works them out from that agent's known behaviour.
 */
export type ActionsSource = "native" | "derived";
/** What became of a message to a subagent. */
export type SubagentDelivery = DeliveredSubagentDelivery | RefusedSubagentDelivery | UnconfirmedSubagentDelivery;
/**
 * Who ended a subagent's run.
 *
 * - `self`: It finished by itself.
 * - `parent`: Its parent stopped it, or went away.
 * - `client`: The host stopped it.
 */
export type EndedBy = "self" | "parent" | "client";
/**
 * How a message gets to a subagent.
 *
 * - `direct`: Straight to it.
 * - `relay`: As a task that asks its parent to pass it on.
 * - `none`: Not at all.
 */
export type Messaging = "direct" | "relay" | "none";
/**
 * What changed in a subagent's life.
 *
 * - `started`: Its first run began.
 * - `progress`: Its facts, actions or activity changed.
 * - `resumed`: It runs again.
 * - `completed`: Its run finished.
 * - `failed`: Its run failed.
 * - `cancelled`: Its run was stopped.
 */
export type SubagentPhase = "started" | "progress" | "resumed" | "completed" | "failed" | "cancelled";
/**
 * What an action comes to.
 *
 * - `allow`: The operation runs.
 * - `deny`: It does not, and the agent may go on.
 * - `cancel`: It does not, and the agent ends its turn.
 */
export type Decision = "allow" | "deny" | "cancel";
/**
 * How long a decision holds.
 *
 * - `once`: For this operation.
 * - `turn`: Until the turn ends.
 * - `session`: For this conversation.
 */
export type Scope = "once" | "turn" | "session";
/** Names a permission request or a question. Unique in its state directory. */
export type RequestId = string;
/**
 * Why a request no longer waits.
 *
 * - `answered`: The host answered it.
 * - `cancelled`: The agent withdrew it, or its turn was stopped.
 * - `expired`: Its agent is gone, or its deadline passed.
 */
export type RequestOutcome = "answered" | "cancelled" | "expired";
/**
 * What has happened to a worktree.
 *
 * - `created`: It was made.
 * - `rewound`: Its files were put back.
 * - `rebased`: A merge has committed its work, or put it on the newest commit of its target.
 * - `merged`: Its work has landed.
 * - `discarded`: It was removed with its branch.
 */
export type WorktreeAction = "created" | "rewound" | "rebased" | "merged" | "discarded";
/**
 * Why a session leaves its account.
 *
 * - `manual`: The host chose another.
 * - `limit`: It reached a usage or rate limit.
 * - `unavailable`: It was refused, or its secret cannot be had.
 */
export type SwitchReason = "manual" | "limit" | "unavailable";
/**
 * The sorts of item in a context.
 *
 * - `instructions`: The instructions.
 * - `skills`: A folder of skills.
 * - `plugins`: A plugin, or a part of one.
 * - `mcpServers`: An MCP server.
 * - `tools`: A tool of a host server, as `server/tool`.
 */
export type ItemKind = "instructions" | "skills" | "plugins" | "mcpServers" | "tools";
/**
 * How a change reaches the agent.
 *
 * - `live`: The running process took it.
 * - `reload`: A new process has it, on the same conversation.
 * - `unsupported`: It does not.
 */
export type ChangeRoute = "live" | "reload" | "unsupported";
/**
 * What was done with an item.
 *
 * - `add`: It was added.
 * - `remove`: It was removed.
 */
export type ItemOp = "add" | "remove";
/** Whose calls a client takes. */
export type Callers = SessionCallers | GroupCallers;
/**
 * The two sorts of request.
 *
 * - `permission`: Answered with one of its actions.
 * - `question`: Answered with text or options, or declined.
 */
export type RequestKind = "permission" | "question";
/** The host's answer to a `Request`. */
export type Answer = ActionAnswer | AnswersAnswer | DeclineAnswer | AllowAnswer | DenyAnswer;
/**
 * One stored event. In JSON the envelope and the body are one flat object.
 *
 * `agent`: The name of that session's agent.
 *
 * `cursor`: Its place among the events of all sessions, for those who read them all. It holds across restarts.
 *
 * `native`: The frame that it was made from, when that was asked for.
 *
 * `replay`: It retells what an adopted conversation held before supermux had it.
 *
 * `seq`: Its place in the session, counted from 1. Where it skips, readers get a `Body::Gap`.
 *
 * `sessionId`: The session that it belongs to.
 *
 * `subagentId`: The subagent that it comes from or is about. Absent on the main thread.
 *
 * `taskId`: The task that it belongs to.
 *
 * `ts`: When it happened, in Unix milliseconds.
 *
 * `turnId`: The turn during which it happened.
 */
export type Event =
  | TurnStartEvent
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
  | GapEvent;
/**
 * Where a subagent's newest run stands.
 *
 * - `running`: Under way.
 * - `completed`: Finished.
 * - `failed`: Failed.
 * - `cancelled`: Stopped.
 */
export type SubagentStatus = "running" | "completed" | "failed" | "cancelled";
/**
 * Where an agent's name comes from.
 *
 * - `harness`: An agent with a driver.
 * - `host`: A `Definition` of the host.
 * - `repo`: A file in the project's `.supermux/agents`.
 * - `global`: A file in the user's `supermux/agents`.
 */
export type AgentScope = "harness" | "host" | "repo" | "global";
/**
 * Where an account's credential is.
 *
 * - `system`: Wherever the agent finds it by itself. It is never moved, copied or changed.
 * - `api_key`: A key in the vault.
 * - `token`: A subscription's token in the vault.
 * - `subscription`: The agent's own login, in a home that belongs to the account.
 * - `connection`: Where an access `Connection` says.
 */
export type AccountMethod = "system" | "api_key" | "token" | "subscription" | "connection";
/** Names a guided login while its host lives. */
export type LoginId = string;
/**
 * The phases of a guided login.
 *
 * - `starting`: The agent's login command has shown no URL yet.
 * - `awaiting_user`: The user has something to do.
 * - `verifying`: What the command saved is being checked. It is too late to cancel.
 * - `done`: The account is stored.
 * - `failed`: It failed or timed out.
 * - `cancelled`: It was cancelled.
 */
export type LoginPhase = "starting" | "awaiting_user" | "verifying" | "done" | "failed" | "cancelled";

export interface Methods {
  /** The first call on every connection. */
  hello: {
    params: {
      /** The version that the client speaks: 1. */
      protocol: number;
      /** The one in `coordinator.json`. */
      token: string;
      /** Asks a coordinator to exit, because the client will start one under fewer limits. */
      giveWay?: boolean;
      /** The client is behind a line that may drop. A merge's check then outlives the connection, for a repeat to take up. */
      remote?: boolean;
    };
    result: CoordinatorInfo;
  };
  /** Creates a session and waits until its agent takes prompts. */
  "sessions.create": {
    params: {
      session: NewSession;
      key?: string;
    };
    result: SessionSnapshot;
  };
  /** Gives the session with that `id`, open and taking prompts, and creates it if there is none. One that is stored keeps its options; it must be of the same agent or definition. */
  "sessions.getOrCreate": {
    params: {
      session: NewSession;
    };
    result: SessionSnapshot;
  };
  /** Stores a session together with its first task. */
  "sessions.run": {
    params: {
      prompt: Prompt;
      session: NewSession;
      options?: SendOptions;
    };
    result: Receipt;
  };
  /** Stores a closed session for a conversation that the agent already has, with its turns as events. */
  "sessions.adopt": {
    params: {
      agentSessionId: string;
      session: NewSession;
      key?: string;
    };
    result: SessionSnapshot;
  };
  /** Creates a session on a copy of another's conversation. */
  "sessions.fork": {
    params: {
      sessionId: SessionId;
      key?: string;
      options?: ForkOptions;
    };
    result: SessionSnapshot;
  };
  /** Opens a session again and waits until its agent takes prompts. */
  "sessions.resume": {
    params: {
      sessionId: SessionId;
      options?: ResumeOptions;
    };
    result: SessionSnapshot;
  };
  /** A session's snapshot. */
  "sessions.get": {
    params: {
      sessionId: SessionId;
      /** Waits until the session is past this revision, closed or failed. */
      afterRevision?: number;
    };
    result: SessionSnapshot;
  };
  /** A page of sessions, oldest first. */
  "sessions.list": {
    params: {
      filter?: SessionFilter;
      page?: PageRequest;
    };
    result: SessionSnapshotPage;
  };
  /** Replaces a session's metadata. */
  "sessions.setMetadata": {
    params: {
      metadata: unknown;
      sessionId: SessionId;
    };
    result: null;
  };
  /** Shuts a session down, or detaches from it. */
  "sessions.close": {
    params: {
      mode: CloseMode;
      sessionId: SessionId;
    };
    result: null;
  };
  /** Deletes a closed session. Its worktree goes too, unless that holds work which exists nowhere else. */
  "sessions.forget": {
    params: {
      sessionId: SessionId;
    };
    result: null;
  };
  /** Tells the agent to end its turn, and waits for that. */
  "sessions.interrupt": {
    params: {
      queued: Queued;
      sessionId: SessionId;
      key?: string;
    };
    result: Interruption;
  };
  /** Lets a held queue go on. */
  "sessions.releaseQueue": {
    params: {
      sessionId: SessionId;
      key?: string;
    };
    result: null;
  };
  /** Cancels every queued task. */
  "sessions.clearQueue": {
    params: {
      sessionId: SessionId;
      key?: string;
    };
    result: null;
  };
  /** Changes the model, effort or tier. */
  "sessions.configure": {
    params: {
      patch: ConfigurationPatch;
      sessionId: SessionId;
    };
    result: Applied;
  };
  /** Changes the agent's own mode or sandbox. */
  "sessions.setPermissions": {
    params: {
      permissions: Permissions;
      sessionId: SessionId;
    };
    result: Applied;
  };
  /** Changes the approval policy: from `ask` to `all` at any time, and otherwise while the session has no task. */
  "sessions.setPolicy": {
    params: {
      approve: Approve;
      sessionId: SessionId;
    };
    result: null;
  };
  /** Stops an idle session's agent, and lends its conversation to the agent's own interface. Prompts wait meanwhile. */
  "sessions.lend": {
    params: {
      /** The absolute path of a file on which the caller holds an exclusive `flock`. The loan ends with that lock. */
      lock: string;
      sessionId: SessionId;
    };
    result: Loan;
  };
  /** Ends a loan at once. The turns that were taken meanwhile become events. */
  "sessions.takeBack": {
    params: {
      lock: string;
      sessionId: SessionId;
      /** Where the agent's files are, if its keeper holds no variables. */
      environment?: Environment;
    };
    result: null;
  };
  /** A page of the conversation's turns, as the agent has them. */
  "sessions.history": {
    params: {
      sessionId: SessionId;
      page?: PageRequest;
    };
    result: HistoryPage;
  };
  /** A session's own context, with the instructions that it was created with. */
  "context.get": {
    params: {
      sessionId: SessionId;
    };
    result: Context;
  };
  /** Changes a session's own context, and waits until its agent has the change. */
  "context.update": {
    params: {
      patch: ContextPatch;
      sessionId: SessionId;
      key?: string;
    };
    result: ContextUpdate;
  };
  /** Gives a session a client's tools, in place of those under that server's name. A running agent gets them by a relaunch between turns, which this does not wait for. A new session takes the same server in its `context`. */
  "tools.register": {
    params: {
      /** With its `name` and `tools`. */
      server: McpServer;
      sessionId: SessionId;
    };
    result: null;
  };
  /** Waits for a call of a client's tool, and gives it to this connection alone. It gives `null` when the session that `callers` names is closed. */
  "tools.next": {
    params: {
      callers: Callers;
    };
    result: ClientCall | null;
  };
  /** Waits until a call is cancelled or has ended. After a reconnect, it tells the host that the call still runs here. */
  "tools.watch": {
    params: {
      callId: string;
    };
    result: null;
  };
  /** Gives a call's result, also after its cancellation: a stop waits for that. Only the first result counts. */
  "tools.reply": {
    params: {
      callId: string;
      result: ToolResult;
    };
    result: null;
  };
  /** Admits a prompt. */
  "tasks.send": {
    params: {
      prompt: Prompt;
      sessionId: SessionId;
      options?: SendOptions;
    };
    result: Receipt;
  };
  /** A task's snapshot. */
  "tasks.get": {
    params: {
      taskId: TaskId;
      /** Waits until the task's session is past this revision, or the task has ended. */
      afterRevision?: number;
    };
    result: TaskSnapshot;
  };
  /** Waits until one of the tasks has ended, and gives it. If several have, it gives the one that ended first. */
  "tasks.waitAny": {
    params: {
      taskIds: TaskId[];
    };
    result: TaskSnapshot;
  };
  /** The prompt that a task was admitted with. */
  "tasks.prompt": {
    params: {
      taskId: TaskId;
    };
    result: Prompt;
  };
  /** A task's next response. It waits for one, and gives none once the task has ended without. */
  "tasks.nextResponse": {
    params: {
      taskId: TaskId;
      /** The id of the response before it. Without one, it is the first. */
      after?: string;
    };
    result: Response | null;
  };
  /** A page of tasks, oldest first. */
  "tasks.list": {
    params: {
      page?: PageRequest;
      sessionId?: SessionId;
    };
    result: TaskSummaryPage;
  };
  /** A page of the tasks, corrections and outside messages that hold a text, in any letter case, oldest first. */
  "sessions.search": {
    params: {
      text: string;
      /** Only in the sessions of this group. */
      group?: string;
      page?: PageRequest;
    };
    result: SearchMatchPage;
  };
  /** Stops a task and waits until it has ended. */
  "tasks.cancel": {
    params: {
      taskId: TaskId;
    };
    result: TaskSnapshot;
  };
  /** Continues a parked task now, or a failed one ahead of its session's queue. */
  "tasks.retry": {
    params: {
      taskId: TaskId;
      /** The agent's variables, if its keeper no longer holds any. */
      environment?: Environment;
      key?: string;
    };
    result: Receipt;
  };
  /** The pending requests, oldest first. A session's are followed by those of its task's descendants. */
  "requests.list": {
    params: {
      sessionId?: SessionId;
    };
    result: Request[];
  };
  /** A request, pending or not. */
  "requests.get": {
    params: {
      requestId: RequestId;
    };
    result: Request;
  };
  /** Answers a request. */
  "requests.respond": {
    params: {
      answer: Answer;
      requestId: RequestId;
    };
    result: null;
  };
  /** The next events of a session. With `follow` it waits until there is one, or the session is closed. */
  "events.read": {
    params: {
      sessionId: SessionId;
      query?: EventQuery;
    };
    result: EventPage;
  };
  /** The next events of a task. It waits until there is one, or the task has ended. */
  "tasks.events": {
    params: {
      taskId: TaskId;
      /** The `seq` of an event, or the `cursor` of a page. Without it, they begin with the task's newest attempt. */
      after?: number;
      /** With the frames that they were made from. */
      native?: boolean;
    };
    result: TaskEventPage;
  };
  /** The next events of all sessions, in the order of their commits. It waits until there is one. */
  "events.all": {
    params: {
      /** The `cursor` of an event or of a page, or 0. Without it, no event is given, only the cursor of the present. */
      after?: number;
      filter?: EventFilter;
      /** Answers at once, with no event if there is none. */
      noWait?: boolean;
    };
    result: AllEventsPage;
  };
  /** The ids that a prefix may stand for: the first 20 of each sort, in alphabetical order. It stands for itself and, from 6 characters on, for the generated ids that begin with it. An empty one lists all ids. */
  "ids.find": {
    params: {
      prefix: string;
      /** Only those of this group's sessions. */
      group?: string;
    };
    result: Ids;
  };
  /** The paths below a directory, relative to it, level by level. A folder's ends in a slash. Those of dependencies and builds are not entered. */
  "files.list": {
    params: {
      /** An absolute path. */
      directory: string;
      /** How many to give, up to 50,000, which is the default. */
      limit?: number;
    };
    result: string[];
  };
  /** A session's subagents, oldest first. */
  "subagents.list": {
    params: {
      sessionId: SessionId;
    };
    result: Subagent[];
  };
  /** Gives a subagent a message, and waits until it is known what became of that. */
  "subagents.message": {
    params: {
      prompt: Prompt;
      sessionId: SessionId;
      subagentId: string;
      key?: string;
    };
    result: SubagentMessage;
  };
  /** Tells the agent to stop a subagent. */
  "subagents.stop": {
    params: {
      sessionId: SessionId;
      subagentId: string;
    };
    result: null;
  };
  /** What a session, or one of its tasks, has changed in its worktree. */
  "worktrees.diff": {
    params: {
      sessionId: SessionId;
      options?: DiffOptions;
    };
    result: Diff;
  };
  /** Lands a session's work, committed or not, on the branch that it began from. */
  "worktrees.merge": {
    params: {
      sessionId: SessionId;
      key?: string;
      options?: MergeOptions;
    };
    result: MergeResult;
  };
  /** Puts a worktree's files back. The present is recorded first, and ignored files stay as they are. */
  "worktrees.rewind": {
    params: {
      sessionId: SessionId;
      key?: string;
      /** To the end of this task. Without one, the newest rewind is undone. */
      taskId?: TaskId;
    };
    result: WorktreeInfo;
  };
  /** Shuts a session down, and removes its worktree and its branch. The session stays, with its tasks and events. */
  "worktrees.discard": {
    params: {
      sessionId: SessionId;
      /** Also if it holds work that exists nowhere else. */
      force?: boolean;
    };
    result: null;
  };
  /** The agents and definitions that sessions can be created for. */
  "agents.list": {
    params: {
      /** Where the project is looked for. */
      cwd?: string;
      /** Where the user's definitions are. Without it the host's own says so. */
      environment?: Environment;
    };
    result: AgentSummary[];
  };
  /** The conversations that an agent's own files have for a directory, newest first. */
  "agents.conversations": {
    params: {
      agent: string;
      cwd: string;
      /** Where the agent's files are. Without it the host's own says so. */
      environment?: Environment;
    };
    result: SavedConversation[];
  };
  /** Starts an agent as for that session, gives it no prompt, and shuts it down. */
  "agents.check": {
    params: {
      session: NewSession;
    };
    result: null;
  };
  /** Starts an agent as for that session, and gives the models that it offers. */
  "agents.models": {
    params: {
      session: NewSession;
    };
    result: Model[];
  };
  /** Reads an agent's permissions as a person types them. */
  "agents.parsePermissions": {
    params: {
      agent: string;
      text: string;
      /** Where the user's config file is, which may name the agent. */
      environment?: Environment;
    };
    result: Permissions;
  };
  /** Trusts the repository that holds a directory, or that directory if it is in none. */
  "trust.add": {
    params: {
      directory: string;
    };
    result: FolderTrust;
  };
  /** Takes trust back. A running agent is relaunched without the repository's settings before its next turn. */
  "trust.remove": {
    params: {
      directory: string;
      /** The user was asked and said no, so `trust.question` leaves it out from now on. */
      declined?: boolean;
    };
    result: FolderTrust;
  };
  "trust.list": {
    params: {};
    result: string[];
  };
  /** What to ask the user before that session is created, if anything. It runs nothing. */
  "trust.question": {
    params: {
      session: NewSession;
    };
    result: TrustQuestion | null;
  };
  /** An agent's ways to sign in. */
  "auth.methods": {
    params: {
      session: NewSession;
    };
    result: AuthMethod[];
  };
  /** Signs an agent in. */
  "auth.login": {
    params: {
      methodId: string;
      session: NewSession;
    };
    result: null;
  };
  /** One agent's accounts, or every agent's. */
  "accounts.list": {
    params: {
      agent?: string;
    };
    result: Account[];
  };
  /** One account. */
  "accounts.get": {
    params: {
      id: AccountId;
    };
    result: Account;
  };
  /** Adds an account. */
  "accounts.add": {
    params: {
      /** The agent that it signs in. */
      agent: string;
      /** `ApiKey`, `Token` or `Subscription`. */
      method: AccountMethod;
      /** By default the agent's name and eight hex digits. */
      id?: AccountId;
      /** See `Account::identity`. */
      identity?: Identity;
      /** See `Account::isolated`. */
      isolated?: boolean;
      /** Adding again under the same key returns the first account. */
      key?: string;
      /** See `Account::label`. */
      label?: string;
      /** See `Account::provider`. OpenCode needs one. */
      provider?: string;
      /** The key or the token. Blank space around it is dropped. A subscription has none. */
      secret?: string;
    };
    result: Account;
  };
  /** Removes an account, unless an open session uses it. */
  "accounts.remove": {
    params: {
      id: AccountId;
      deleteHome?: boolean;
    };
    result: null;
  };
  /** A subscription's home. */
  "accounts.home": {
    params: {
      id: AccountId;
    };
    result: string;
  };
  /** What is left of an account. */
  "accounts.usage": {
    params: {
      id: AccountId;
    };
    result: AccountUsage;
  };
  /** The best account of an agent. */
  "accounts.pick": {
    params: {
      agent: string;
      exclude?: AccountId[];
    };
    result: Account | null;
  };
  /** The policy of the automatic switch, after storing the given one. */
  "accounts.policy": {
    params: {
      set?: SwitchPolicy;
    };
    result: SwitchPolicy;
  };
  /** Starts a guided login. The caller chooses its id, so that repeating the call starts no second one. */
  "logins.start": {
    params: {
      loginId: LoginId;
      options: LoginOptions;
      environment?: Environment;
    };
    result: LoginState;
  };
  /** A login's state: at once, or when it is past a revision or has ended. */
  "logins.get": {
    params: {
      loginId: LoginId;
      afterRevision?: number;
    };
    result: LoginState;
  };
  /** Types the code that the sign-in page gave. */
  "logins.submitCode": {
    params: {
      code: string;
      loginId: LoginId;
    };
    result: null;
  };
  /** Cancels a login, and waits for its end. */
  "logins.cancel": {
    params: {
      loginId: LoginId;
    };
    result: LoginState;
  };
  /** Closes every session, and then the host. */
  "host.close": {
    params: {
      mode: CloseMode;
    };
    result: null;
  };
}
/** The process that serves a state directory. */
export interface CoordinatorInfo {
  /** What it can do: `trust`, `retries`, `eventFilters`, `inlineDefinitions`, `outputSchemas`, `clientTools`, `accounts`. Later versions add more. */
  features: string[];
  /** Differs after every restart. */
  instanceId: string;
  /** Its process id. */
  pid: number;
  /** The version of its protocol. */
  protocol: number;
  /** The identity of its store. It holds across restarts and upgrades, and a backup has the same. */
  storeId: string;
  /** The version of supermux that it runs. The first release gives none of this and the fields below. */
  version: string;
}
/** What a new session is to be. */
export interface NewSession {
  /** The account that it runs on. Without one, the agent finds its own login. Not with `auth_profile`. */
  account?: AccountId;
  /** The name of an agent or of a definition, whose options then fill in what is not set here. */
  agent?: string;
  /** Each frame of the agent that makes no event is stored as a `frame` event, for readers of native frames. Its replies to supermux are left out. Deltas are then never merged. */
  allFrames?: boolean;
  /** Allows a working directory that contains the state directory, where the agent can then write. */
  allowStateInCwd?: boolean;
  /** How the core answers requests. Without a policy it asks the host. */
  approve?: Approve;
  /** The name of one of the core's auth profiles. */
  authProfile?: string;
  /** The branch, tag or commit that the worktree begins at, in place of HEAD. */
  base?: string;
  /** Replaces the agent's executable with a program and leading arguments. */
  command?: string[];
  /** The model and how it runs. */
  configuration?: Configuration;
  /** Its own instructions, skills, plugins and MCP servers, after those of the core. */
  context?: Context;
  /** What happens to an item that the agent cannot take. Without one, the core's policy holds. */
  contextPolicy?: ContextPolicy;
  /** The working directory: absolute, existing, and apart from the state directory. */
  cwd?: string;
  /** Definitions by name, for this session alone. `agent` and their `subagents` can name them. */
  definitions?: {
    [k: string]: InlineDefinition;
  };
  /** The agent's variables. Without them it gets the caller's. */
  environment?: Environment;
  /** A tag by which sessions can be listed. */
  group?: string;
  /** Its id. Without one, an id is made up. */
  id?: SessionId;
  /** The host's own data about it, at most 64 KiB as JSON. */
  metadata?: unknown;
  /** The `on_limit` of its tasks that name none. */
  onLimit?: OnLimit;
  /** The agent's own mode or sandbox. */
  permissions?: Permissions;
  /** The `retry` of its tasks that name none. */
  retry?: number;
  /** Trusts the repository around `cwd` for this session and its descendants: its hooks, servers and allow rules apply, and its definitions may name programs. */
  trust?: boolean;
  /** It works in a Git worktree of its own, made from the repository around `cwd`. */
  worktree?: boolean;
}
/** The model and how it runs. `None` is the agent's own default. */
export interface Configuration {
  /** The model, as the agent names it. */
  model?: string;
  /** The reasoning effort, as the agent names it. */
  reasoningEffort?: string;
  /** The service tier. `fast` is Claude Code's fast mode and Codex's priority tier. */
  serviceTier?: string;
}
/** It reaches the agent by channels of that one session. Nothing is written into the working directory or the user's agent homes. */
export interface Context {
  /** Added to the agent's own system prompt, and fixed when the session is created. At most 256 KiB. */
  instructions?: string[];
  /** MCP servers, each under a name of its own. */
  mcpServers?: McpServer[];
  /** Absolute folders of plugins in Claude Code's layout. */
  plugins?: string[];
  /** Absolute folders that each hold `NAME/SKILL.md`. */
  skills?: string[];
}
/** An MCP server of a `Context`: a program, a remote server, the tools of a client, or one of the host's own. */
export interface McpServer {
  /** The program and its arguments, which are stored and are no place for a secret. Without them, a URL or tools, it is the host's server of that name. */
  command?: string[];
  /** The program's further variables. They are never given back. */
  env?: {
    [k: string]: string;
  };
  /** What is sent to it with every request. They are never given back. */
  headers?: {
    [k: string]: string;
  };
  /** 1 to 64 ASCII letters, digits, `_` or `-`. */
  name: string;
  /** Stands for the variables, the headers or the tools once they are in a private file. */
  sealed?: string;
  /** Those names. */
  toolNames?: string[];
  /** The tools that a client runs for the session. Only their names are given back. */
  tools?: ToolSpec[];
  /** Where a remote server is. It is stored too, and is no place for a secret. */
  url?: string;
}
/** A tool that a client runs. */
export interface ToolSpec {
  /** What the session's policy makes of it. */
  access?: ToolAccess;
  /** What the model is told of it. */
  description?: string;
  /** The JSON Schema of an object. The client checks the input against it. */
  inputSchema: {
    [k: string]: unknown;
  };
  /** 1 to 64 ASCII letters, digits, `_` or `-`. */
  name: string;
  /** The JSON Schema of its `structuredContent`, an object too. */
  outputSchema?: {
    [k: string]: unknown;
  };
  /** A call that a crash cut short is run again. */
  repeatable?: boolean;
}
/** A definition that comes with the session that uses it. */
export interface InlineDefinition {
  /** Its model may allow what its descendants ask for, unless the session's caller gave a policy. */
  approvesForSubagents?: boolean;
  /** What it is good for. An agent that can delegate to it is told this. */
  description?: string;
  /** What its sessions are like. `agent` is the agent that runs it. It has no `id`, `environment` or `definitions`. */
  session?: NewSession;
  /** The agent or definition that it can delegate to, by the key that its model uses. */
  subagents?: {
    [k: string]: string;
  };
}
/** For Claude Code. */
export interface ClaudePermissions {
  kind: "claude";
  /** Its `--permission-mode`. */
  permissionMode: ClaudeMode;
}
/** For Codex. */
export interface CodexPermissions {
  /** When it asks. */
  approvalPolicy: CodexApproval;
  kind: "codex";
  /** What its commands can reach. */
  sandbox: CodexSandbox;
}
/** For every ACP agent. */
export interface AcpPermissions {
  /** Under `AcpPolicy::Ask`, the only categories that reach the host; the rest is allowed. */
  askKinds?: ToolCategory[];
  kind: "acp";
  /** The agent's own mode, such as `plan`. */
  nativeMode?: string;
  /** How the driver answers the agent's requests. */
  policy: AcpPolicy;
}
/** For Antigravity, which cannot ask and denies what its mode does not allow. */
export interface AntigravityPermissions {
  kind: "antigravity";
  /** Its mode. */
  mode: AntigravityMode;
}
/** For a custom [driver], which gives the mode its meaning. */
export interface CustomPermissions {
  kind: "custom";
  /** The driver's name for the mode. */
  mode: string;
}
/** A session as it stood after one commit. */
export interface SessionSnapshot {
  /** Its account, unless that is the system's. */
  account?: AccountId;
  /** The running task. */
  activeTaskId?: TaskId;
  /** Its agent's name. */
  agent: string;
  /** Its agent's process id, while there is one. */
  agentPid?: number;
  /** The agent's own id for the conversation. */
  agentSessionId?: string;
  /** How the core answers its requests. */
  approve: Approve;
  /** Its auth profile. */
  authProfile?: string;
  /** What its agent can do. */
  capabilities: Capabilities;
  /** The command that replaces its agent's executable. */
  command?: string[];
  /** Its own configuration. */
  configuration: Configuration;
  /** Its own skills, plugins and MCP servers. */
  context?: Context;
  /** Its own policy for items that its agent cannot take. */
  contextPolicy?: ContextPolicy;
  /** When it was created, in Unix milliseconds. */
  createdAt: number;
  /** Its working directory. */
  cwd: string;
  /** The definition that it was created from. */
  definition?: string;
  /** The host is not following its keeper, so this snapshot may be behind the agent. */
  detached?: boolean;
  /** Why it failed, or why it is detached. */
  error?: ErrorInfo;
  /** Its group. */
  group?: string;
  /** Its keeper's process id, while there is one. */
  keeperPid?: number;
  /** The repository's files that this launch went without, for want of trust. */
  leftOut?: string[];
  /** The agent's own interface has the conversation, so prompts wait. */
  lent?: boolean;
  /** The host's own data about it. */
  metadata?: unknown;
  /** The task that was admitted last. */
  newestTaskId?: TaskId;
  /** The session whose agent created it by delegating. */
  parentSessionId?: SessionId;
  /** Why the queue is held. */
  pause?: Pause;
  /** How many requests wait for an answer. */
  pendingRequests: number;
  /** Its own permissions. */
  permissions?: Permissions;
  /** The agent's protocol. */
  protocol: string;
  /** The queued tasks, in the order in which they will run. */
  queued: TaskId[];
  /** The core is replacing its agent's process, on the same conversation. */
  reopening?: boolean;
  /** The main checkout of the Git repository that it works in. */
  repository?: string;
  /** Grows with each such change. */
  revision: number;
  /** Its newest event. Follow the events after this one to miss nothing. */
  seq: number;
  /** Its id. */
  sessionId: SessionId;
  /** Where it stands. */
  state: SessionState;
  /** The running task, or else the newest. */
  task?: TaskSummary;
  /** Whether its agent was last launched with the repository's own settings. */
  trusted?: boolean;
  /** The running turn. */
  turnId?: TurnId;
  /** When it, a task or a request last changed, in Unix milliseconds. */
  updatedAt: number;
  /** A change of its context is stored, and has yet to reach its agent. */
  updatingContext?: boolean;
  /** What its own agent has used. Its children's sessions have theirs. */
  usage?: UsageTotals;
  /** Its own Git worktree. */
  worktree?: WorktreeInfo;
}
/** What an agent can do. Anything else is `unsupported_operation`, before any side effect. */
export interface Capabilities {
  /** It lists ways to sign in, and runs them. */
  auth: boolean;
  /** It takes a model, an effort or a tier. */
  configure: boolean;
  /** Which items of a session's context it takes. */
  context: ContextCapabilities;
  /** It reports what they cost. */
  costUsage: boolean;
  /** It outlives the host. The core sets this for every agent behind a keeper. */
  detach: boolean;
  /** It copies a conversation. */
  fork: boolean;
  /** It copies a conversation up to an earlier turn. */
  forkAt: boolean;
  /** It copies a conversation into another working directory. */
  forkCwd: boolean;
  /** It lists the turns of its conversation. */
  history: boolean;
  /** It takes images in prompts. */
  images: boolean;
  /** It takes messages for subagents. */
  messageSubagent: boolean;
  /** It asks for permissions. */
  permissionRequests: boolean;
  /** It asks questions. */
  questions: boolean;
  /** It takes up its conversation in a new process. */
  resume: boolean;
  /** It takes up its conversation in another working directory. */
  resumeCwd: boolean;
  /** It takes a correction during a turn. */
  steer: boolean;
  /** It stops a subagent on request. */
  stopSubagent: boolean;
  /** It reports subagents. */
  subagents: boolean;
  /** It reports the tokens that it uses. */
  tokenUsage: boolean;
}
/** Which items of a context an agent takes. */
export interface ContextCapabilities {
  /** Instructions. */
  instructions: boolean;
  /** It lists a server's tools again when told that they have changed. */
  liveTools: boolean;
  /** It takes only a plugin's skills and stdio MCP servers, which the core then adds to the others. */
  mapsPlugins: boolean;
  /** MCP servers. */
  mcpServers: Takes;
  /** Plugins. */
  plugins: Takes;
  /** Folders of skills. */
  skills: Takes;
}
/** What went wrong: a code for programs and a message for people. It never holds a secret. */
export interface ErrorInfo {
  /** The kind of failure. */
  code: ErrorCode;
  /** What happened and, where it helps, what to do next. */
  message: string;
}
/** Why a queue is held. */
export interface Pause {
  /** The task whose cancellation releases the queue. */
  blockedByTaskId?: TaskId;
  /** The failure that holds it. */
  error?: ErrorInfo;
  /** The cause. */
  reason: PauseReason;
}
/** A task, without its texts. */
export interface TaskSummary {
  /** Its events all come after this one; after a `retry`, those of the new attempt. */
  afterSeq: number;
  /** How many continuations it has been given after a failure or a usage limit. */
  continuations: number;
  /** When it was admitted, in Unix milliseconds like the other times. */
  createdAt: number;
  /** When the core will cancel it. */
  deadlineAt?: number;
  /** How many of its tool calls were denied. */
  denied: number;
  /** What it has changed there, once it has ended. */
  diffstat?: Diffstat;
  /** When it left the queue. */
  dispatchedAt?: number;
  /** Why it ended, unless it completed. */
  error?: ErrorInfo;
  /** When it failed, or else when its agent was found not to stop. A `retry` clears it. */
  failedAt?: number;
  /** When it ended. */
  finishedAt?: number;
  /** Its place among its session's tasks, from 1. */
  ordinal: number;
  /** The task that delegated it. */
  parentTaskId?: TaskId;
  /** Why it is `waiting` for a continuation. */
  parked?: ParkReason;
  /** When its usage limit resets, if the agent has said so. */
  parkedUntil?: number;
  /** How many repair turns it has been given. Only a task with an output schema has this. */
  repairs?: number;
  /** How many responses it has given: one for each turn that completed. */
  responses: number;
  /** Its session. */
  sessionId: SessionId;
  /** Where it stands. */
  state: TaskState;
  /** Why its last turn ended, such as `end_turn`, `max_tokens`, `refusal` or `denied`. */
  stopReason?: string;
  /** The agent was told to stop and has not. */
  stopUnconfirmed?: boolean;
  /** Its id. */
  taskId: TaskId;
  /** The first line of its prompt, at most 120 characters, without control characters. */
  title: string;
  /** When it last changed. */
  updatedAt: number;
  /** What it has used so far, with its continuations, repairs and descendants. */
  usage?: UsageTotals;
  /** Its session's worktree. */
  worktree?: TaskWorktree;
}
/** How much has changed. */
export interface Diffstat {
  /** Lines that were removed. */
  deletions: number;
  /** Files that were added, changed, renamed or deleted. */
  files: number;
  /** Lines that were added. */
  insertions: number;
}
/** A sum of `Usage` events. A figure that no agent reported is absent. */
export interface UsageTotals {
  /** The part of the input that the model read from its cache. */
  cachedInputTokens?: number;
  /** In US dollars, by the agents' estimates. */
  costUsd?: number;
  /** Tokens sent to the model, whether or not its cache held them. */
  inputTokens?: number;
  /** Tokens that the model wrote, its reasoning included. */
  outputTokens?: number;
  /** One agent in the sum reported tokens or a cost that another did not, so the true total is higher. */
  partial?: boolean;
  /** The part of the output that was reasoning. */
  reasoningTokens?: number;
}
/** Where a task works, in a session that has a worktree. */
export interface TaskWorktree {
  /** Its branch. */
  branch: string;
  /** The worktree's top folder. */
  path: string;
}
/** The Git worktree that a session has to itself. */
export interface WorktreeInfo {
  /** The commit that it began at. */
  base: string;
  /** Its branch, `supermux/` and the session's id. */
  branch: string;
  /** Of all that is not merged, as of the newest task, merge or rewind. */
  diffstat?: Diffstat;
  /** Its top folder. */
  path: string;
  /** It was discarded. */
  removed?: boolean;
  /** The branch that a merge lands on. There is none if it began at a detached HEAD. */
  target?: string;
}
/** Plain text. */
export interface TextBlock {
  /** The text. */
  text: string;
  type: "text";
}
/** An image. */
export interface ImageBlock {
  /** The image's bytes in standard base64. */
  data: string;
  /** Such as `image/png`. */
  mimeType: string;
  type: "image";
}
/** How a prompt is sent. */
export interface SendOptions {
  /** The session is shut down when the task ends, however it ends. */
  close?: boolean;
  /** The core cancels the task this many milliseconds after admitting it. */
  deadlineMs?: number;
  /** What to do when the session is busy. */
  delivery?: Delivery;
  /** The agent's variables, if its keeper no longer holds any. Without them it gets the caller's. */
  environment?: Environment;
  /** The same key with the same input gives the first receipt again and runs nothing, also after a restart. At most 256 bytes. */
  key?: string;
  /** The same for their cost in US dollars. */
  maxCostUsd?: number;
  /** The task stays queued, with no agent, while this many tasks of its session's group run. */
  maxParallel?: number;
  /** Once the task and its descendants have used more input and output tokens, they are stopped with `budget_exceeded`. It is refused for an agent that reports no tokens. */
  maxTokens?: number;
  /** What it does at a usage limit. Without a choice, the session's holds. */
  onLimit?: OnLimit;
  /** A JSON Schema that the final answer must fit. An answer that does not gets two repair turns, and then the task fails with `output_invalid`. At most 64 KiB, with no reference to another document. */
  outputSchema?: unknown;
  /** A closed or failed session is opened again for it. */
  resume?: boolean;
  /** How often the task goes on after a lost agent, a reboot or a passing fault of the service. Without a number, the session's holds. */
  retry?: number;
}
/** The proof that a prompt is stored and will reach the agent at most once. */
export interface Receipt {
  /** The task that held it. */
  blockedByTaskId?: TaskId;
  /** What was done. */
  effectiveDelivery: Delivery;
  /** The queue was held at that moment. */
  paused?: boolean;
  /** What was asked for. */
  requestedDelivery: Delivery;
  /** The session. */
  sessionId: SessionId;
  /** The new task, or the one that was steered. */
  taskId: TaskId;
}
/** What a fork is to be. In all else it is like its source. */
export interface ForkOptions {
  /** Another agent to take over. It is given the conversation as text, with its first prompt, and has the model, the permissions and the account that a new session would have. */
  agent?: string;
  /** The last turn to keep: a task's id, or a turn's id from the history. Without one, all are kept. */
  at?: string;
  /** The branch, tag or commit that the worktree begins at, in place of those files. */
  base?: string;
  /** Replaces the source's own skills, plugins and MCP servers. */
  context?: Context;
  /** Another working directory than the source's. */
  cwd?: string;
  /** The agent's variables. Without them it gets the caller's. */
  environment?: Environment;
  /** Its id. Without one, an id is made up. */
  id?: SessionId;
  /** It works in a Git worktree of its own, which begins with the source's files as they are. */
  worktree?: boolean;
}
/** What changes as a session is opened again. */
export interface ResumeOptions {
  /** Another account. A running turn finishes, and then the agent is relaunched on the same conversation. */
  account?: AccountId;
  /** A change to the configuration. */
  configuration?: ConfigurationPatch;
  /** Replaces its own skills, plugins and MCP servers. If they differ, a running turn finishes, and then the agent is relaunched on the same conversation. */
  context?: Context;
  /** Another working directory, as after its folder was moved. The session must be idle. */
  cwd?: string;
  /** The agent's variables, if its keeper no longer holds any. Without them it gets the caller's. */
  environment?: Environment;
  /** Other permissions. */
  permissions?: Permissions;
}
/** A change to a `Configuration`. What it does not name stays; `None` returns a value to its default. */
export interface ConfigurationPatch {
  model?: string;
  reasoningEffort?: string;
  serviceTier?: string;
}
/** Which sessions to list. */
export interface SessionFilter {
  /** Only those of this agent. */
  agent?: string;
  /** Of the sessions that are closed or have failed, only this many: those that changed last. */
  closedLimit?: number;
  /** Only those of this group. */
  group?: string;
}
/** Which part of a list to read. The default is the first 100 entries. */
export interface PageRequest {
  /** The `next_cursor` of the page before. It holds across restarts. */
  cursor?: string;
  /** From 1 to 1,000. */
  limit?: number;
}
/** Part of a list, in the order of admission. */
export interface SessionSnapshotPage {
  /** The entries. */
  items: SessionSnapshot[];
  /** Gives the next page. Absent on the last. */
  nextCursor?: string;
}
/** How to run the agent's own interface on a conversation that is lent to it. */
export interface Loan {
  /** The program and its arguments. */
  command: string[];
  /** Where to run it. */
  cwd: string;
}
/** Some turns of a conversation, as the agent has them. */
export interface HistoryPage {
  /** Gives the next page. Absent on the last. */
  nextCursor?: string;
  /** The turns, oldest first. */
  turns: HistoryTurn[];
}
/** One turn of a conversation. */
export interface HistoryTurn {
  /** The agent's id for it, at which a fork can be made. */
  id: string;
  /** Its messages and tool calls. */
  items: Body[];
}
/** The agent began to work. */
export interface TurnStartBody {
  kind: "turn-start";
}
/** The agent finished working. */
export interface TurnCompleteBody {
  kind: "turn-complete";
  /** How the turn ended. */
  status: TaskState;
  /** The agent's own word for it, or why the turn was incomplete. */
  stopReason?: string;
}
/** A prompt went to the agent. */
export interface UserMessageBody {
  /** How many images came with it. */
  images?: number;
  kind: "user-message";
  /** Its text. */
  text: string;
}
/** The next piece of the agent's message. */
export interface AssistantDeltaBody {
  kind: "assistant-delta";
  /** The piece. */
  text: string;
}
/** A whole message. It repeats the deltas before it, if there were any. */
export interface AssistantMessageBody {
  kind: "assistant-message";
  /** The message. */
  text: string;
}
/** The next message goes on where the last one stopped, with nothing between them. */
export interface AssistantContinuedBody {
  kind: "assistant-continued";
}
/** The deltas since the last whole message were an attempt that the agent gave up. They end in no message. */
export interface AssistantRetractedBody {
  kind: "assistant-retracted";
}
/** The next piece of the agent's reasoning. */
export interface ReasoningDeltaBody {
  kind: "reasoning-delta";
  /** The piece. */
  text: string;
}
/** A whole stretch of reasoning. */
export interface ReasoningBody {
  kind: "reasoning";
  /** The agent reasoned and gave no text. */
  redacted?: boolean;
  /** The reasoning; empty when redacted. */
  text: string;
}
/** A tool call began, changed or ended. */
export interface ToolCallBody {
  /** The agent's id for the call. */
  callId: string;
  /** What sort of thing it does. */
  category: ToolCategory;
  /** The agent's reason for the call. */
  description?: string;
  /** In a request: the changes to files that the call would make. */
  diffs?: FileDiff[];
  /** A command's exit code, where the agent reports one. */
  exitCode?: number;
  /** The tool's arguments. */
  input?: unknown;
  kind: "tool-call";
  /** The tool's name. */
  name: string;
  /** All of its output. */
  output?: string;
  /** The MCP server whose tool it is. */
  server?: string;
  /** Where it stands. */
  status: ToolStatus;
  /** One line for people: the command, the path or the query. */
  title?: string;
  /** That server's own name for the tool, which is the same on every agent. */
  tool?: string;
}
/** A change to one file. */
export interface FileDiff {
  /** The tool call that makes it. */
  callId: string;
  /** What became of the file. */
  changeKind: ChangeKind;
  /** The hunks of a unified diff, each from its `@@` line, without file headers. */
  diff: string;
  /** The file. */
  path: string;
}
/** The next piece of a command's output. */
export interface CommandOutputBody {
  /** The tool call that runs the command. */
  callId: string;
  kind: "command-output";
  /** The piece. */
  text: string;
}
/** A tool call changed a file. */
export interface FileDiffBody {
  /** The tool call that makes it. */
  callId: string;
  /** What became of the file. */
  changeKind: ChangeKind;
  /** The hunks of a unified diff, each from its `@@` line, without file headers. */
  diff: string;
  kind: "file-diff";
  /** The file. */
  path: string;
}
/** The agent searched the web. */
export interface WebSearchBody {
  /** The tool call. */
  callId: string;
  kind: "web-search";
  /** What it searched for. */
  query: string;
}
/** A call of an MCP server's tool began or ended. A `tool-call` has its input and output. */
export interface McpToolBody {
  /** The tool call. */
  callId: string;
  kind: "mcp-tool";
  /** The server's name. */
  server: string;
  /** Where the call stands. */
  status: ToolStatus;
  /** The tool's name. */
  tool: string;
}
/** The agent's whole plan, as it stands now. */
export interface PlanBody {
  /** The steps, in order. */
  entries: PlanEntry[];
  kind: "plan";
}
/** One step of a plan. */
export interface PlanEntry {
  /** What is to be done. */
  content: string;
  /** Where it stands. */
  status: ToolStatus;
}
/** Background work that is not a subagent, such as a shell command, began or ended. */
export interface TaskBody {
  /** The tool call that began it. */
  callId?: string;
  /** What it does, or what came of it. */
  description?: string;
  /** The agent's id for it. */
  id: string;
  kind: "task";
  /** Where it stands. */
  status: ToolStatus;
}
/** The subagent named by `Event::subagent_id` changed. */
export interface SubagentBody {
  /** Where these flags come from. */
  actionsSource: ActionsSource;
  /** What it is doing. */
  activity?: string;
  /** Whether it runs beside its parent. */
  background?: boolean;
  /** Whether a message would be taken. */
  canMessage: boolean;
  /** Whether it could be stopped. */
  canStop: boolean;
  /** Why it takes no message, for people. */
  cannotMessageReason?: string;
  /** Why it cannot be stopped, for people. */
  cannotStopReason?: string;
  /** What became of a message that was relayed to it. */
  delivery?: SubagentDelivery;
  /** Its job, in a few words. */
  description?: string;
  /** Who ended it, in a terminal phase. */
  endedBy?: EndedBy;
  kind: "subagent";
  /** How a message gets to it. */
  messaging?: Messaging;
  /** Its model. */
  model?: string;
  /** Its name, or else its type. */
  name?: string;
  /** The agent's id for its conversation, where that is not its id. */
  nativeId?: string;
  /** The tool call that began its newest run. */
  parentCallId?: string;
  /** What changed. */
  phase: SubagentPhase;
  /** What it was asked to do. */
  prompt?: string;
  /** What it reported at its end. */
  result?: string;
  /** The tool call that began its first run. */
  spawnCallId?: string;
  /** How much it has done. */
  stats?: SubagentStats;
}
/** It arrived. */
export interface DeliveredSubagentDelivery {
  status: "delivered";
}
/** The agent refused it. */
export interface RefusedSubagentDelivery {
  /** The agent's reason. */
  reason: string;
  status: "refused";
}
/** Nothing says whether it arrived. */
export interface UnconfirmedSubagentDelivery {
  /** What is known. */
  reason: string;
  status: "unconfirmed";
}
/** How much a subagent has done. */
export interface SubagentStats {
  /** Time taken. */
  durationMs?: number;
  /** Tokens used. */
  tokens?: number;
  /** Tools called. */
  toolCalls?: number;
}
/** The agent waits for a permission. */
export interface PermissionRequestBody {
  /** The possible answers. */
  actions: Action[];
  /** What an allowing answer must choose from. */
  grants?: Grant[];
  kind: "permission-request";
  /** What it asks for. */
  message: string;
  /** The id to answer with. */
  requestId: RequestId;
  /** The call that needs the permission. */
  toolCall?: ToolCall;
}
/** One possible answer to a permission request. */
export interface Action {
  /** What it comes to. */
  decision: Decision;
  /** What the label leaves unsaid. */
  description?: string;
  /** Opaque, and unique in its request. */
  id: string;
  /** For a button. */
  label: string;
  /** How long it holds. Absent on `Decision::Cancel`. */
  scope?: Scope;
}
/** A further right that a request asks for. */
export interface Grant {
  /** What the label leaves unsaid. */
  description?: string;
  /** Opaque, and unique in its request. */
  id: string;
  /** For a checkbox. */
  label: string;
}
/** A tool call, with what a card needs to show it. A later event with the same `call_id` replaces the fields that it has and leaves the others. */
export interface ToolCall {
  /** The agent's id for the call. */
  callId: string;
  /** What sort of thing it does. */
  category: ToolCategory;
  /** The agent's reason for the call. */
  description?: string;
  /** In a request: the changes to files that the call would make. */
  diffs?: FileDiff[];
  /** A command's exit code, where the agent reports one. */
  exitCode?: number;
  /** The tool's arguments. */
  input?: unknown;
  /** The tool's name. */
  name: string;
  /** All of its output. */
  output?: string;
  /** The MCP server whose tool it is. */
  server?: string;
  /** Where it stands. */
  status: ToolStatus;
  /** One line for people: the command, the path or the query. */
  title?: string;
  /** That server's own name for the tool, which is the same on every agent. */
  tool?: string;
}
/** The agent waits for answers to questions. */
export interface UserQuestionBody {
  kind: "user-question";
  /** The questions. */
  questions: Question[];
  /** The id to answer with. */
  requestId: RequestId;
}
/** One question from the agent. */
export interface Question {
  /** A word or two above it. */
  header?: string;
  /** Unique in its request. */
  id: string;
  /** Whether it takes several answers. */
  multiSelect?: boolean;
  /** Suggested answers. */
  options: QuestionOption[];
  /** Whether it takes nothing but its options. */
  optionsOnly?: boolean;
  /** The question. */
  question: string;
}
/** A suggested answer to a question. */
export interface QuestionOption {
  /** What it means. */
  description?: string;
  /** Unique in its question. */
  id: string;
  /** The answer. */
  label: string;
}
/** A request no longer waits. */
export interface RequestResolvedBody {
  /** The action that was chosen. */
  actionId?: string;
  kind: "request-resolved";
  /** Why. */
  outcome: RequestOutcome;
  /** The request. */
  requestId: RequestId;
}
/** A policy decided, so no request was raised. */
export interface PermissionAutoBody {
  /** What that came to. */
  decision: Decision;
  kind: "permission-auto";
  /** The action that was taken. Absent when the agent refused by itself. */
  optionId?: string;
  /** The call that needed the permission. */
  toolCall?: ToolCall;
}
/** The session's permissions changed. */
export interface PermissionsUpdateBody {
  /** When they take effect. */
  applied: Applied;
  kind: "permissions-update";
  /** The new permissions. */
  spec: Permissions;
}
/** The session's configuration changed. */
export interface ConfigurationUpdateBody {
  /** The new configuration. */
  configuration: Configuration;
  kind: "configuration-update";
}
/** The session has another approval policy. */
export interface PolicyUpdateBody {
  /** The policy. */
  approve: Approve;
  kind: "policy-update";
}
/** The agent's slash commands, as they stand now. */
export interface CommandsUpdateBody {
  /** The commands. */
  commands: SlashCommand[];
  kind: "commands-update";
}
/** A command that a prompt can start with. */
export interface SlashCommand {
  /** What it does. */
  description?: string;
  /** Its name, without the slash. */
  name: string;
}
/** The models that the agent offers. */
export interface ModelsUpdateBody {
  kind: "models-update";
  /** The models. */
  models: Model[];
}
/** A model that a session can be configured with. */
export interface Model {
  /** The values for `Configuration::reasoning_effort`, where the agent lists them. */
  efforts?: string[];
  /** The value for `Configuration::model`. */
  id: string;
  /** Its name, for people. */
  name: string;
}
/** The agent is in another mode of its own. */
export interface ModeUpdateBody {
  kind: "mode-update";
  /** The agent's name for the mode. */
  mode: string;
}
/** The agent said something about the session. */
export interface SessionInfoBody {
  kind: "session-info";
  /** The model that it uses. */
  model?: string;
  /** The title that it gave the conversation. */
  title?: string;
}
/** Tokens, cost or rate limits. */
export interface UsageBody {
  /** The part of the input that the model read from its cache. */
  cachedInputTokens?: number;
  /** The context's size, in tokens. */
  contextSize?: number;
  /** How full the context is now, in tokens. */
  contextUsed?: number;
  /** What was spent, in US dollars, by the agent's estimate. */
  costUsd?: number;
  /** Tokens sent to the model, whether or not its cache held them. */
  inputTokens?: number;
  kind: "usage";
  /** Tokens that the model wrote, its reasoning included. */
  outputTokens?: number;
  /** The account's usage windows. */
  rateLimits?: UsageWindow[];
  /** The part of the output that was reasoning. */
  reasoningTokens?: number;
  /** What the conversation has cost so far, in US dollars, by the agent's estimate. */
  totalCostUsd?: number;
}
/** One period over which an account's usage is limited. */
export interface UsageWindow {
  /** Such as `five_hour` or `300m`. */
  name: string;
  /** When it starts anew, in Unix milliseconds. */
  resetsAt?: number;
  /** From 0 to 100. */
  usedPercent: number;
}
/** The agent is shortening its context, or has done so. */
export interface CompactionBody {
  kind: "compaction";
  /** Where that stands. */
  status: ToolStatus;
  /** The context's size before. */
  tokensBefore?: number;
}
/** Something that deserves a look and stops nothing. */
export interface WarningBody {
  kind: "warning";
  /** What. */
  message: string;
  /** `core`, or the agent's name for itself. */
  source?: string;
}
/** A frame that made no other event, in a session with `all_frames`. It is in `Event::native`, for those who ask for that. */
export interface FrameBody {
  kind: "frame";
}
/** A turn failed. */
export interface ErrorBody {
  /** The kind of failure. */
  code: ErrorCode;
  /** `account_unavailable` when the agent's service refused the account itself. */
  errorType?: string;
  kind: "error";
  /** What happened. */
  message: string;
}
/** The session was created, forked or adopted. */
export interface SessionCreatedBody {
  kind: "session.created";
}
/** A closed or failed session was opened again. */
export interface SessionResumedBody {
  kind: "session.resumed";
}
/** The session is in another state. */
export interface SessionStateChangedBody {
  kind: "session.stateChanged";
  /** The new state. */
  state: SessionState;
}
/** The session's worktree was made, changed by the host, or removed. */
export interface WorktreeUpdatedBody {
  /** Which of those. */
  action: WorktreeAction;
  kind: "worktree.updated";
}
/** The session's agent could not start or go on. */
export interface SessionFailedBody {
  /** Why. */
  error: ErrorInfo;
  kind: "session.failed";
}
/** The session was deleted. Only those who read all sessions get this. */
export interface SessionForgottenBody {
  kind: "session.forgotten";
}
/** A task joined the queue. */
export interface MessageAcceptedBody {
  kind: "message.accepted";
}
/** A task left the queue for the agent. */
export interface MessageStartedBody {
  kind: "message.started";
}
/** A task's turn failed, and the task waits to be continued. */
export interface MessageParkedBody {
  /** Why the turn failed. */
  error: ErrorInfo;
  kind: "message.parked";
  /** What it waits out. */
  reason: ParkReason;
  /** When the limit resets, if the agent has said so. */
  until?: number;
}
/** A parked or failed task goes on. */
export interface MessageContinuedBody {
  /** Which of the task's continuations this is, from 1. */
  continuation: number;
  kind: "message.continued";
}
/** A running task has been silent for a long time. It runs on. */
export interface MessageStalledBody {
  kind: "message.stalled";
  /** For how long. */
  silentMs: number;
}
/** A task ended. */
export interface MessageCompletedBody {
  /** Why, unless it completed. */
  error?: ErrorInfo;
  kind: "message.completed";
  /** How. */
  status: TaskState;
}
/** The session is on another account. Its agent follows between turns, on the same conversation. */
export interface AccountSwitchedBody {
  /** The old account. */
  from: AccountId;
  kind: "account.switched";
  /** Why. */
  reason: SwitchReason;
  /** The new one. */
  to: AccountId;
}
/** The session would have switched, and no account is left. */
export interface AccountExhaustedBody {
  /** The account that it stays on. */
  account: AccountId;
  kind: "account.exhausted";
  /** Why it would have left. */
  reason: SwitchReason;
}
/** The agent is launched anew with a fresh token. */
export interface AccountRefreshedBody {
  /** The token's account. */
  account: AccountId;
  kind: "account.refreshed";
}
/** An account was refused, and no session moves to it by itself any more. */
export interface AccountUnavailableBody {
  /** The account. */
  account: AccountId;
  kind: "account.unavailable";
  /** What the agent said. */
  reason: string;
}
/** A turn completed on an account that had been refused. */
export interface AccountAvailableBody {
  /** The account. */
  account: AccountId;
  kind: "account.available";
}
/** The agent is launched without some of the session's context. */
export interface ContextDegradedBody {
  /** What it cannot take. */
  dropped: DroppedItem[];
  kind: "context.degraded";
}
/** An item that the agent cannot take. */
export interface DroppedItem {
  /** Its path or name. */
  item: string;
  /** Its sort. */
  kind: ItemKind;
  /** Why not. */
  reason: string;
}
/** The session's context, or the tools of one of its host servers, changed. */
export interface ContextUpdatedBody {
  /** Each item, with the way by which it reaches the agent. */
  applied: ChangedItem[];
  kind: "context.updated";
}
/** An item that was added or removed. */
export interface ChangedItem {
  /** How that reaches the agent. */
  how: ChangeRoute;
  /** Its path or name. */
  item: string;
  /** Its sort. */
  kind: ItemKind;
  /** Which of the two. */
  op: ItemOp;
  /** Why it does not, or not live. */
  reason?: string;
}
/** The agent called a tool of the host. Arguments and results are left out, as they may be secret. */
export interface ToolCalledBody {
  /** The host's id for the call, which is not the agent's. */
  callId: string;
  kind: "tool.called";
  /** The host server. */
  server: string;
  /** Its tool. */
  tool: string;
}
/** A call of a host's tool ended. */
export interface ToolFinishedBody {
  /** The host's id for the call. */
  callId: string;
  /** How long it took. */
  durationMs: number;
  kind: "tool.finished";
  /** False after an error, a cancel or a crash. */
  ok: boolean;
  /** The host server. */
  server: string;
  /** Its tool. */
  tool: string;
}
/** Events were dropped by retention, or may have been lost with the power: those from `from` up to this event's `seq`. */
export interface GapBody {
  /** The first one that is missing. */
  from: number;
  kind: "gap";
}
/** Items to add to a session's own context, and to remove from it. */
export interface ContextPatch {
  /** New items. Instructions cannot be added. */
  add?: Context;
  /** The agent may refuse a change that would spoil its prompt cache. */
  holdOnCacheImpact?: boolean;
  /** What the running agent cannot take is unsupported, instead of a reason to relaunch it. */
  neverReload?: boolean;
  /** The names of MCP servers. */
  removeMcpServers?: string[];
  /** Plugins. */
  removePlugins?: string[];
  /** Folders of skills. */
  removeSkills?: string[];
}
/** What came of a `ContextPatch`. */
export interface ContextUpdate {
  /** Each item. */
  applied: ChangedItem[];
  /** `Now` when the session was idle and its running agent took everything. */
  effective: Applied;
}
/** One session, and the sessions that it delegates to. */
export interface SessionCallers {
  /** The session. */
  sessionId: SessionId;
  type: "session";
}
/** Every session of a group. Children and forks are in their source's. */
export interface GroupCallers {
  /** The group. */
  group: string;
  type: "group";
}
/** One call of a client's tool. The policy has allowed it, and it is committed. */
export interface ClientCall {
  /** The session's account, unless that is the system's. */
  account?: AccountId;
  /** The agent's name. */
  agent: string;
  /** The `callId` of its `tool.called` event. It stays the same when a repeatable call is run again. */
  callId: string;
  /** The model's arguments, unchecked. */
  input: {
    [k: string]: unknown;
  };
  /** The session's metadata. */
  metadata: unknown;
  /** The server's name. */
  server: string;
  /** The session whose agent calls. */
  sessionId: SessionId;
  /** That session's running task. */
  taskId?: TaskId;
  /** The tool's name. */
  tool: string;
}
/** What the model gets for a call, as MCP has it. */
export interface ToolResult {
  /** MCP content blocks, such as `{"type": "text", "text": "…"}`. */
  content: {
    [k: string]: unknown;
  }[];
  /** The call failed, and `content` says why. */
  isError?: boolean;
  /** The value of a tool that has an output schema. */
  structuredContent?: {
    [k: string]: unknown;
  };
}
/** A task as it stood after one commit. */
export interface TaskSnapshot {
  /** Its events all come after this one; after a `retry`, those of the new attempt. */
  afterSeq: number;
  /** The tasks that it has delegated, oldest first; the newest 256 if there are more. */
  children?: TaskSummary[];
  /** How many continuations it has been given after a failure or a usage limit. */
  continuations: number;
  /** When it was admitted, in Unix milliseconds like the other times. */
  createdAt: number;
  /** When the core will cancel it. */
  deadlineAt?: number;
  /** How many of its tool calls were denied. */
  denied: number;
  /** What it has changed there, once it has ended. */
  diffstat?: Diffstat;
  /** When it left the queue. */
  dispatchedAt?: number;
  /** Why it ended, unless it completed. */
  error?: ErrorInfo;
  /** When it failed, or else when its agent was found not to stop. A `retry` clears it. */
  failedAt?: number;
  /** When it ended. */
  finishedAt?: number;
  /** Its place among its session's tasks, from 1. */
  ordinal: number;
  /** That value. */
  output?: unknown;
  /** The task that delegated it. */
  parentTaskId?: TaskId;
  /** Why it is `waiting` for a continuation. */
  parked?: ParkReason;
  /** When its usage limit resets, if the agent has said so. */
  parkedUntil?: number;
  /** Why it or a descendant cannot go on by itself. */
  pause?: Pause;
  /** How many repair turns it has been given. Only a task with an output schema has this. */
  repairs?: number;
  /** The requests that it waits for: its own, those of the work before it, and its descendants'. */
  requests: Request[];
  /** The id of its newest response. */
  responseId?: string;
  /** How many responses it has given: one for each turn that completed. */
  responses: number;
  /** Its session's revision. */
  revision: number;
  /** Its session's newest event. */
  seq: number;
  /** Its session. */
  sessionId: SessionId;
  /** Where it stands. */
  state: TaskState;
  /** Why its last turn ended, such as `end_turn`, `max_tokens`, `refusal` or `denied`. */
  stopReason?: string;
  /** The agent was told to stop and has not. */
  stopUnconfirmed?: boolean;
  /** Its id. */
  taskId: TaskId;
  /** Its answer so far: all that the agent has said since its last tool call. Once a task with an output schema has completed, it is the value's JSON alone. */
  text: string;
  /** The first line of its prompt, at most 120 characters, without control characters. */
  title: string;
  /** When it last changed. */
  updatedAt: number;
  /** What it has used so far, with its continuations, repairs and descendants. */
  usage?: UsageTotals;
  /** Its session's worktree. */
  worktree?: TaskWorktree;
}
/** Something that an agent waits for the host to answer. */
export interface Request {
  /** The possible answers to a permission request. */
  actions: Action[];
  /** What an allowing answer must choose from. */
  grants?: Grant[];
  /** The id to answer with. It stays the same across restarts of the host. */
  id: RequestId;
  /** A permission or a question. */
  kind: RequestKind;
  /** What it asks, for people. */
  message: string;
  /** The questions. */
  questions?: Question[];
  /** The MCP server whose tool is being called. */
  server?: string;
  /** The session that asks. */
  sessionId: SessionId;
  /** The subagent that asks. */
  subagentId?: string;
  /** The task that was running when it was raised. */
  taskId?: TaskId;
  /** That server's own name for the tool, which is the same on every agent. */
  tool?: string;
  /** The call that needs the permission. */
  toolCall?: ToolCall;
}
/** The answer of one completed turn. A task with subagents or children can give several. */
export interface Response {
  /** Its id, which is also the cursor for the responses after it. */
  responseId: string;
  /** `Completed` for the final one, else `Waiting`. */
  state: TaskState;
  /** The answer. */
  text: string;
}
/** Part of a list, in the order of admission. */
export interface TaskSummaryPage {
  /** The entries. */
  items: TaskSummary[];
  /** Gives the next page. Absent on the last. */
  nextCursor?: string;
}
/** Part of a list, in the order of admission. */
export interface SearchMatchPage {
  /** The entries. */
  items: SearchMatch[];
  /** Gives the next page. Absent on the last. */
  nextCursor?: string;
}
/** A task whose prompt or answer holds the text that was searched for. */
export interface SearchMatch {
  /** Its session. */
  sessionId: SessionId;
  /** Its task. A turn that was taken outside supermux has none. */
  taskId?: TaskId;
  /** The first place that holds it, with the words around it, on one line. */
  text: string;
}
/** One of a permission request's actions. */
export interface ActionAnswer {
  /** The action. */
  actionId: string;
  /** The chosen grants. Required exactly when the request has grants and the action allows. */
  grants?: string[];
  /** A word to the model about a denial, where the agent can pass it on. */
  message?: string;
  type: "action";
}
/** Answers by question id. Each is an option's id, an option's label or free text. */
export interface AnswersAnswer {
  /** The answers. */
  answers: {
    [k: string]: string[];
  };
  type: "answers";
}
/** No answer to the questions. */
export interface DeclineAnswer {
  type: "decline";
}
/** Stands for `Request::allow_once`: it allows this one operation, with all of its grants. It declines questions. Like `Deny`, it is stored as the answer that it stands for, and a driver never sees it. */
export interface AllowAnswer {
  type: "allow";
}
/** Stands for `Request::deny_once`: it denies this one operation, or declines the questions. */
export interface DenyAnswer {
  /** A word to the model, where the agent can pass it on. */
  message?: string;
  type: "deny";
}
/** Which of a session's events to read. The default is all that are stored. */
export interface EventQuery {
  /** Only those after this `seq`. */
  after?: number;
  /** Also those to come, until the session is closed. */
  follow?: boolean;
  /** With the frames that they were made from. */
  native?: boolean;
}
/**
 */
export interface EventPage {
  /** None will come after that, unless the session is resumed. */
  closed: boolean;
  /** The `after` of the next call. */
  cursor: number;
  events: Event[];
  /** The session's newest event. */
  newest: number;
}
/** The agent began to work. */
export interface TurnStartEvent {
  agent: string;
  cursor?: number;
  kind: "turn-start";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** An agent's own frame. */
export interface Native {
  /** The frame's `method`, where it has one. */
  method?: string;
  /** The frame. */
  payload: unknown;
  /** The agent's protocol, or `core` for an event that no frame caused. */
  protocol: string;
}
/** The agent finished working. */
export interface TurnCompleteEvent {
  agent: string;
  cursor?: number;
  kind: "turn-complete";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** How the turn ended. */
  status: TaskState;
  /** The agent's own word for it, or why the turn was incomplete. */
  stopReason?: string;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A prompt went to the agent. */
export interface UserMessageEvent {
  agent: string;
  cursor?: number;
  /** How many images came with it. */
  images?: number;
  kind: "user-message";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** Its text. */
  text: string;
  ts: number;
  turnId?: TurnId;
}
/** The next piece of the agent's message. */
export interface AssistantDeltaEvent {
  agent: string;
  cursor?: number;
  kind: "assistant-delta";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The piece. */
  text: string;
  ts: number;
  turnId?: TurnId;
}
/** A whole message. It repeats the deltas before it, if there were any. */
export interface AssistantMessageEvent {
  agent: string;
  cursor?: number;
  kind: "assistant-message";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The message. */
  text: string;
  ts: number;
  turnId?: TurnId;
}
/** The next message goes on where the last one stopped, with nothing between them. */
export interface AssistantContinuedEvent {
  agent: string;
  cursor?: number;
  kind: "assistant-continued";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The deltas since the last whole message were an attempt that the agent gave up. They end in no message. */
export interface AssistantRetractedEvent {
  agent: string;
  cursor?: number;
  kind: "assistant-retracted";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The next piece of the agent's reasoning. */
export interface ReasoningDeltaEvent {
  agent: string;
  cursor?: number;
  kind: "reasoning-delta";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The piece. */
  text: string;
  ts: number;
  turnId?: TurnId;
}
/** A whole stretch of reasoning. */
export interface ReasoningEvent {
  agent: string;
  cursor?: number;
  kind: "reasoning";
  native?: Native;
  /** The agent reasoned and gave no text. */
  redacted?: boolean;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The reasoning; empty when redacted. */
  text: string;
  ts: number;
  turnId?: TurnId;
}
/** A tool call began, changed or ended. */
export interface ToolCallEvent {
  agent: string;
  /** The agent's id for the call. */
  callId: string;
  /** What sort of thing it does. */
  category: ToolCategory;
  cursor?: number;
  /** The agent's reason for the call. */
  description?: string;
  /** In a request: the changes to files that the call would make. */
  diffs?: FileDiff[];
  /** A command's exit code, where the agent reports one. */
  exitCode?: number;
  /** The tool's arguments. */
  input?: unknown;
  kind: "tool-call";
  /** The tool's name. */
  name: string;
  native?: Native;
  /** All of its output. */
  output?: string;
  replay?: boolean;
  seq: number;
  /** The MCP server whose tool it is. */
  server?: string;
  sessionId: SessionId;
  /** Where it stands. */
  status: ToolStatus;
  subagentId?: string;
  taskId?: TaskId;
  /** One line for people: the command, the path or the query. */
  title?: string;
  /** That server's own name for the tool, which is the same on every agent. */
  tool?: string;
  ts: number;
  turnId?: TurnId;
}
/** The next piece of a command's output. */
export interface CommandOutputEvent {
  agent: string;
  /** The tool call that runs the command. */
  callId: string;
  cursor?: number;
  kind: "command-output";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The piece. */
  text: string;
  ts: number;
  turnId?: TurnId;
}
/** A tool call changed a file. */
export interface FileDiffEvent {
  agent: string;
  /** The tool call that makes it. */
  callId: string;
  /** What became of the file. */
  changeKind: ChangeKind;
  cursor?: number;
  /** The hunks of a unified diff, each from its `@@` line, without file headers. */
  diff: string;
  kind: "file-diff";
  native?: Native;
  /** The file. */
  path: string;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent searched the web. */
export interface WebSearchEvent {
  agent: string;
  /** The tool call. */
  callId: string;
  cursor?: number;
  kind: "web-search";
  native?: Native;
  /** What it searched for. */
  query: string;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A call of an MCP server's tool began or ended. A `tool-call` has its input and output. */
export interface McpToolEvent {
  agent: string;
  /** The tool call. */
  callId: string;
  cursor?: number;
  kind: "mcp-tool";
  native?: Native;
  replay?: boolean;
  seq: number;
  /** The server's name. */
  server: string;
  sessionId: SessionId;
  /** Where the call stands. */
  status: ToolStatus;
  subagentId?: string;
  taskId?: TaskId;
  /** The tool's name. */
  tool: string;
  ts: number;
  turnId?: TurnId;
}
/** The agent's whole plan, as it stands now. */
export interface PlanEvent {
  agent: string;
  cursor?: number;
  /** The steps, in order. */
  entries: PlanEntry[];
  kind: "plan";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** Background work that is not a subagent, such as a shell command, began or ended. */
export interface TaskEvent {
  agent: string;
  /** The tool call that began it. */
  callId?: string;
  cursor?: number;
  /** What it does, or what came of it. */
  description?: string;
  /** The agent's id for it. */
  id: string;
  kind: "task";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** Where it stands. */
  status: ToolStatus;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The subagent named by `Event::subagent_id` changed. */
export interface SubagentEvent {
  /** Where these flags come from. */
  actionsSource: ActionsSource;
  /** What it is doing. */
  activity?: string;
  agent: string;
  /** Whether it runs beside its parent. */
  background?: boolean;
  /** Whether a message would be taken. */
  canMessage: boolean;
  /** Whether it could be stopped. */
  canStop: boolean;
  /** Why it takes no message, for people. */
  cannotMessageReason?: string;
  /** Why it cannot be stopped, for people. */
  cannotStopReason?: string;
  cursor?: number;
  /** What became of a message that was relayed to it. */
  delivery?: SubagentDelivery;
  /** Its job, in a few words. */
  description?: string;
  /** Who ended it, in a terminal phase. */
  endedBy?: EndedBy;
  kind: "subagent";
  /** How a message gets to it. */
  messaging?: Messaging;
  /** Its model. */
  model?: string;
  /** Its name, or else its type. */
  name?: string;
  native?: Native;
  /** The agent's id for its conversation, where that is not its id. */
  nativeId?: string;
  /** The tool call that began its newest run. */
  parentCallId?: string;
  /** What changed. */
  phase: SubagentPhase;
  /** What it was asked to do. */
  prompt?: string;
  replay?: boolean;
  /** What it reported at its end. */
  result?: string;
  seq: number;
  sessionId: SessionId;
  /** The tool call that began its first run. */
  spawnCallId?: string;
  /** How much it has done. */
  stats?: SubagentStats;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent waits for a permission. */
export interface PermissionRequestEvent {
  /** The possible answers. */
  actions: Action[];
  agent: string;
  cursor?: number;
  /** What an allowing answer must choose from. */
  grants?: Grant[];
  kind: "permission-request";
  /** What it asks for. */
  message: string;
  native?: Native;
  replay?: boolean;
  /** The id to answer with. */
  requestId: RequestId;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The call that needs the permission. */
  toolCall?: ToolCall;
  ts: number;
  turnId?: TurnId;
}
/** The agent waits for answers to questions. */
export interface UserQuestionEvent {
  agent: string;
  cursor?: number;
  kind: "user-question";
  native?: Native;
  /** The questions. */
  questions: Question[];
  replay?: boolean;
  /** The id to answer with. */
  requestId: RequestId;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A request no longer waits. */
export interface RequestResolvedEvent {
  /** The action that was chosen. */
  actionId?: string;
  agent: string;
  cursor?: number;
  kind: "request-resolved";
  native?: Native;
  /** Why. */
  outcome: RequestOutcome;
  replay?: boolean;
  /** The request. */
  requestId: RequestId;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A policy decided, so no request was raised. */
export interface PermissionAutoEvent {
  agent: string;
  cursor?: number;
  /** What that came to. */
  decision: Decision;
  kind: "permission-auto";
  native?: Native;
  /** The action that was taken. Absent when the agent refused by itself. */
  optionId?: string;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The call that needed the permission. */
  toolCall?: ToolCall;
  ts: number;
  turnId?: TurnId;
}
/** The session's permissions changed. */
export interface PermissionsUpdateEvent {
  agent: string;
  /** When they take effect. */
  applied: Applied;
  cursor?: number;
  kind: "permissions-update";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** The new permissions. */
  spec: Permissions;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session's configuration changed. */
export interface ConfigurationUpdateEvent {
  agent: string;
  /** The new configuration. */
  configuration: Configuration;
  cursor?: number;
  kind: "configuration-update";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session has another approval policy. */
export interface PolicyUpdateEvent {
  agent: string;
  /** The policy. */
  approve: Approve;
  cursor?: number;
  kind: "policy-update";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent's slash commands, as they stand now. */
export interface CommandsUpdateEvent {
  agent: string;
  /** The commands. */
  commands: SlashCommand[];
  cursor?: number;
  kind: "commands-update";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The models that the agent offers. */
export interface ModelsUpdateEvent {
  agent: string;
  cursor?: number;
  kind: "models-update";
  /** The models. */
  models: Model[];
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent is in another mode of its own. */
export interface ModeUpdateEvent {
  agent: string;
  cursor?: number;
  kind: "mode-update";
  /** The agent's name for the mode. */
  mode: string;
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent said something about the session. */
export interface SessionInfoEvent {
  agent: string;
  cursor?: number;
  kind: "session-info";
  /** The model that it uses. */
  model?: string;
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The title that it gave the conversation. */
  title?: string;
  ts: number;
  turnId?: TurnId;
}
/** Tokens, cost or rate limits. */
export interface UsageEvent {
  agent: string;
  /** The part of the input that the model read from its cache. */
  cachedInputTokens?: number;
  /** The context's size, in tokens. */
  contextSize?: number;
  /** How full the context is now, in tokens. */
  contextUsed?: number;
  /** What was spent, in US dollars, by the agent's estimate. */
  costUsd?: number;
  cursor?: number;
  /** Tokens sent to the model, whether or not its cache held them. */
  inputTokens?: number;
  kind: "usage";
  native?: Native;
  /** Tokens that the model wrote, its reasoning included. */
  outputTokens?: number;
  /** The account's usage windows. */
  rateLimits?: UsageWindow[];
  /** The part of the output that was reasoning. */
  reasoningTokens?: number;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** What the conversation has cost so far, in US dollars, by the agent's estimate. */
  totalCostUsd?: number;
  ts: number;
  turnId?: TurnId;
}
/** The agent is shortening its context, or has done so. */
export interface CompactionEvent {
  agent: string;
  cursor?: number;
  kind: "compaction";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** Where that stands. */
  status: ToolStatus;
  subagentId?: string;
  taskId?: TaskId;
  /** The context's size before. */
  tokensBefore?: number;
  ts: number;
  turnId?: TurnId;
}
/** Something that deserves a look and stops nothing. */
export interface WarningEvent {
  agent: string;
  cursor?: number;
  kind: "warning";
  /** What. */
  message: string;
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** `core`, or the agent's name for itself. */
  source?: string;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A frame that made no other event, in a session with `all_frames`. It is in `Event::native`, for those who ask for that. */
export interface FrameEvent {
  agent: string;
  cursor?: number;
  kind: "frame";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A turn failed. */
export interface ErrorEvent {
  agent: string;
  /** The kind of failure. */
  code: ErrorCode;
  cursor?: number;
  /** `account_unavailable` when the agent's service refused the account itself. */
  errorType?: string;
  kind: "error";
  /** What happened. */
  message: string;
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session was created, forked or adopted. */
export interface SessionCreatedEvent {
  agent: string;
  cursor?: number;
  kind: "session.created";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A closed or failed session was opened again. */
export interface SessionResumedEvent {
  agent: string;
  cursor?: number;
  kind: "session.resumed";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session is in another state. */
export interface SessionStateChangedEvent {
  agent: string;
  cursor?: number;
  kind: "session.stateChanged";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** The new state. */
  state: SessionState;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session's worktree was made, changed by the host, or removed. */
export interface WorktreeUpdatedEvent {
  /** Which of those. */
  action: WorktreeAction;
  agent: string;
  cursor?: number;
  kind: "worktree.updated";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session's agent could not start or go on. */
export interface SessionFailedEvent {
  agent: string;
  cursor?: number;
  /** Why. */
  error: ErrorInfo;
  kind: "session.failed";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session was deleted. Only those who read all sessions get this. */
export interface SessionForgottenEvent {
  agent: string;
  cursor?: number;
  kind: "session.forgotten";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A task joined the queue. */
export interface MessageAcceptedEvent {
  agent: string;
  cursor?: number;
  kind: "message.accepted";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A task left the queue for the agent. */
export interface MessageStartedEvent {
  agent: string;
  cursor?: number;
  kind: "message.started";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A task's turn failed, and the task waits to be continued. */
export interface MessageParkedEvent {
  agent: string;
  cursor?: number;
  /** Why the turn failed. */
  error: ErrorInfo;
  kind: "message.parked";
  native?: Native;
  /** What it waits out. */
  reason: ParkReason;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
  /** When the limit resets, if the agent has said so. */
  until?: number;
}
/** A parked or failed task goes on. */
export interface MessageContinuedEvent {
  agent: string;
  /** Which of the task's continuations this is, from 1. */
  continuation: number;
  cursor?: number;
  kind: "message.continued";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A running task has been silent for a long time. It runs on. */
export interface MessageStalledEvent {
  agent: string;
  cursor?: number;
  kind: "message.stalled";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** For how long. */
  silentMs: number;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A task ended. */
export interface MessageCompletedEvent {
  agent: string;
  cursor?: number;
  /** Why, unless it completed. */
  error?: ErrorInfo;
  kind: "message.completed";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  /** How. */
  status: TaskState;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session is on another account. Its agent follows between turns, on the same conversation. */
export interface AccountSwitchedEvent {
  agent: string;
  cursor?: number;
  /** The old account. */
  from: AccountId;
  kind: "account.switched";
  native?: Native;
  /** Why. */
  reason: SwitchReason;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** The new one. */
  to: AccountId;
  ts: number;
  turnId?: TurnId;
}
/** The session would have switched, and no account is left. */
export interface AccountExhaustedEvent {
  /** The account that it stays on. */
  account: AccountId;
  agent: string;
  cursor?: number;
  kind: "account.exhausted";
  native?: Native;
  /** Why it would have left. */
  reason: SwitchReason;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent is launched anew with a fresh token. */
export interface AccountRefreshedEvent {
  /** The token's account. */
  account: AccountId;
  agent: string;
  cursor?: number;
  kind: "account.refreshed";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** An account was refused, and no session moves to it by itself any more. */
export interface AccountUnavailableEvent {
  /** The account. */
  account: AccountId;
  agent: string;
  cursor?: number;
  kind: "account.unavailable";
  native?: Native;
  /** What the agent said. */
  reason: string;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** A turn completed on an account that had been refused. */
export interface AccountAvailableEvent {
  /** The account. */
  account: AccountId;
  agent: string;
  cursor?: number;
  kind: "account.available";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent is launched without some of the session's context. */
export interface ContextDegradedEvent {
  agent: string;
  cursor?: number;
  /** What it cannot take. */
  dropped: DroppedItem[];
  kind: "context.degraded";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The session's context, or the tools of one of its host servers, changed. */
export interface ContextUpdatedEvent {
  agent: string;
  /** Each item, with the way by which it reaches the agent. */
  applied: ChangedItem[];
  cursor?: number;
  kind: "context.updated";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/** The agent called a tool of the host. Arguments and results are left out, as they may be secret. */
export interface ToolCalledEvent {
  agent: string;
  /** The host's id for the call, which is not the agent's. */
  callId: string;
  cursor?: number;
  kind: "tool.called";
  native?: Native;
  replay?: boolean;
  seq: number;
  /** The host server. */
  server: string;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** Its tool. */
  tool: string;
  ts: number;
  turnId?: TurnId;
}
/** A call of a host's tool ended. */
export interface ToolFinishedEvent {
  agent: string;
  /** The host's id for the call. */
  callId: string;
  cursor?: number;
  /** How long it took. */
  durationMs: number;
  kind: "tool.finished";
  native?: Native;
  /** False after an error, a cancel or a crash. */
  ok: boolean;
  replay?: boolean;
  seq: number;
  /** The host server. */
  server: string;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  /** Its tool. */
  tool: string;
  ts: number;
  turnId?: TurnId;
}
/** Events were dropped by retention, or may have been lost with the power: those from `from` up to this event's `seq`. */
export interface GapEvent {
  agent: string;
  cursor?: number;
  /** The first one that is missing. */
  from: number;
  kind: "gap";
  native?: Native;
  replay?: boolean;
  seq: number;
  sessionId: SessionId;
  subagentId?: string;
  taskId?: TaskId;
  ts: number;
  turnId?: TurnId;
}
/**
 */
export interface TaskEventPage {
  /** The `after` of the next call. */
  cursor: number;
  /** These were the last. */
  ended: boolean;
  events: Event[];
}
/** Which of all sessions' events to read. An event must pass every field that is given. */
export interface EventFilter {
  /** Only those of this group's sessions. A session that was forgotten is in no group. */
  group?: string;
  /** Only those of these kinds, as JSON names them. `seq` then skips, and says nothing of gaps. */
  kinds?: string[];
  /** Only those of these sessions. */
  sessionIds?: SessionId[];
}
/**
 */
export interface AllEventsPage {
  /** The `after` of the next call. */
  cursor: number;
  events: Event[];
  /** Only without `after`: each session's newest `seq`. Where a later one skips, retention dropped events. */
  newest?: {
    [k: string]: number;
  };
}
/** The ids that a prefix may stand for, in alphabetical order. */
export interface Ids {
  /** Of requests, pending or not. */
  requests: RequestId[];
  /** Of sessions. */
  sessions: SessionId[];
  /** Of tasks. */
  tasks: TaskId[];
}
/** A subagent as it stands: all of its updates, folded. */
export interface Subagent {
  /** Where these flags come from. */
  actionsSource: ActionsSource;
  /** Whether it runs beside its parent. */
  background?: boolean;
  /** Whether a message would be taken. */
  canMessage: boolean;
  /** Whether it could be stopped. */
  canStop: boolean;
  /** Why it takes no message, for people. */
  cannotMessageReason?: string;
  /** Why it cannot be stopped, for people. */
  cannotStopReason?: string;
  /** Its job, in a few words. */
  description?: string;
  /** Who ended its newest run. */
  endedBy?: EndedBy;
  /** How a message gets to it. */
  messaging?: Messaging;
  /** Its model. */
  model?: string;
  /** Its name, or else its type. */
  name?: string;
  /** The agent's id for its conversation, where that is not its id. */
  nativeId?: string;
  /** The tool call that began its newest run. */
  parentCallId?: string;
  /** The tool call that began its first run. */
  spawnCallId?: string;
  /** Where its newest run stands. */
  status: SubagentStatus;
  /** Its id in its session. */
  subagentId: string;
  /** When it last changed, in Unix milliseconds. */
  updatedAt: number;
}
/** What became of a message to a subagent. */
export interface SubagentMessage {
  /** Whether it arrived. */
  delivery: SubagentDelivery;
  /** The task that asked the parent. */
  taskId?: TaskId;
  /** Whether it went to the subagent itself, or to its parent to be passed on. */
  via: Messaging;
}
/** Which changes to show. */
export interface DiffOptions {
  /** Only the counts, and no patch. */
  stat?: boolean;
  /** Only what this task has changed. Without one, it is all that is not merged. */
  taskId?: TaskId;
}
/** What a session or a task has changed: commits, uncommitted edits and new files. */
export interface Diff {
  /** The totals. */
  diffstat: Diffstat;
  /** Each file. */
  files: ChangedFile[];
  /** The patch is in base64, because some file in it is text but not UTF-8. */
  isBase64?: boolean;
  /** A patch that `git apply` takes, unless only the counts were asked for. */
  patch?: string;
}
/** One file of a `Diff`. */
export interface ChangedFile {
  /** It is not text, so it has no lines. */
  binary?: boolean;
  /** Lines that were removed. */
  deletions: number;
  /** Lines that were added. */
  insertions: number;
  /** From the top of the worktree. */
  path: string;
  /** Its earlier path. */
  renamedFrom?: string;
}
/** How to merge. */
export interface MergeOptions {
  /** A program and its arguments. It runs in the worktree after the rebase, and nothing lands unless it exits with 0. */
  check?: string[];
  /** The variables of Git and of the check. Without them they get the caller's. */
  environment?: Environment;
  /** For the commit of what is uncommitted. Without one, it is the first line of the prompt that began that work. */
  message?: string;
}
/** What a merge has landed. */
export interface MergeResult {
  /** That branch's commit afterwards. */
  commit: string;
  /** How many commits the branch has gained. With 0 there was nothing to merge. */
  commits: number;
  /** What they change. */
  diffstat: Diffstat;
  /** The branch that it landed on. */
  target: string;
}
/** An agent or a definition that sessions can be created for. */
export interface AgentSummary {
  /** What it can do, as far as that is known before it runs. */
  capabilities: Capabilities;
  /** The program that it runs, with leading arguments. Empty if each session must name one. */
  command: string[];
  /** What a definition is for. */
  description?: string;
  /** Why a definition cannot be used. */
  error?: ErrorInfo;
  /** The agent that runs it. */
  harness: string;
  /** That program is not on the caller's `PATH`. */
  missing: boolean;
  /** The usual values of its permissions, the default first. */
  modes?: Mode[];
  /** Its name, with `repo:` or `global:` before that of a file. */
  name: string;
  /** That agent's protocol. */
  protocol: string;
  /** Where it comes from. */
  scope: AgentScope;
  /** The definitions that it can delegate to, by key. */
  subagents?: {
    [k: string]: string;
  };
}
/** One choice of permissions, for a menu. */
export interface Mode {
  /** As a person types it. */
  name: string;
  /** What it stands for. */
  permissions: Permissions;
}
/** A conversation in an agent's own files. */
export interface SavedConversation {
  /** The agent's id for it, by which it is adopted. */
  id: string;
  /** The beginning of its first prompt. */
  title: string;
  /** When it last changed, in Unix milliseconds. */
  updatedAt: number;
}
/** How a folder stands after a change. */
export interface FolderTrust {
  /** The repository that holds the given directory, or that directory if it is in none. */
  folder: string;
  /** The entry of the user's list that covers it: itself, or a folder above it. */
  trustedThrough: string | null;
}
/** What a user has to decide before a session gets all of a repository's settings. */
export interface TrustQuestion {
  /** Their files that can run code, move an endpoint or allow something. */
  files: string[];
  /** The repositories or folders to trust. */
  folders: string[];
  /** Without trust the session is refused. Otherwise it goes without those files. */
  required: boolean;
}
/** A way to sign in to an agent. */
export interface AuthMethod {
  /** What it involves. */
  description?: string;
  /** The id to sign in with. */
  id: string;
  /** Its name, for people. */
  name: string;
}
/** One way to sign one agent in. */
export interface Account {
  /** The agent that it signs in. */
  agent: string;
  /** In Unix milliseconds; 0 for an account that nobody added. */
  createdAt: number;
  /** Its name. */
  id: AccountId;
  /** Whose it is, if that is known. */
  identity?: Identity;
  /** It shares no history with the others, and no session moves to it or from it by itself. */
  isolated?: boolean;
  /** A description, for people. */
  label?: string;
  /** Where its credential is. */
  method: AccountMethod;
  /** Whose key it is, for an agent with several providers. */
  provider?: string;
}
/** Whose a login is. */
export interface Identity {
  /** The vendor's id for the user or the workspace. */
  accountId?: string;
  /** The user's address. */
  email?: string;
  /** The organization or team. */
  org?: string;
}
/** What the agents last said of an account. */
export interface AccountUsage {
  /** Set from a refusal until a turn completes on it. */
  unavailable?: Unavailable;
  /** Its windows. One that has reset since shows as unused. */
  windows: UsageWindow[];
}
/** The agent's service refused an account. */
export interface Unavailable {
  /** What it said. */
  reason: string;
  /** When, in Unix milliseconds. */
  since: number;
}
/** What a session does when its account reaches a limit or is refused. */
export interface SwitchPolicy {
  /** It moves to the best other account. Off by default. */
  autoSwitch?: boolean;
  /** It then goes on with the turn that was cut short. On by default. */
  continueAfterSwitch?: boolean;
  /** The prompt for that, in place of ours. */
  continuePrompt?: string;
}
/** The account that a login is to add. */
export interface LoginOptions {
  /** Claude, Codex, Grok, Cursor or Antigravity, by its usual name. */
  agent: string;
  /** Replaces the executable with a program and leading arguments. */
  command?: string[];
  /** For Claude: who must sign in. */
  email?: string;
  /** By default the agent's name and eight hex digits. */
  id?: AccountId;
  /** See `Account::isolated`. */
  isolated?: boolean;
  /** See `Account::label`. */
  label?: string;
  /** `Subscription`, the default, or for Codex `Token`, which moves the login into the vault. */
  method?: AccountMethod;
  /** How long the user has; 30 minutes by default. */
  timeoutMs?: number;
}
/** A guided login at one moment. */
export interface LoginState {
  /** The account that it added. */
  account?: Account;
  /** The code to enter there. */
  code?: string;
  /** When the agent gives up by itself, in Unix milliseconds. */
  deadline?: number;
  /** Why it added none. */
  error?: ErrorInfo;
  /** How many submitted codes the agent called invalid. It waits for another. */
  invalidCodes?: number;
  /** Its id. */
  loginId: LoginId;
  /** The page ends with a code, which must be submitted here. */
  needsCode?: boolean;
  /** How far it has come. */
  phase: LoginPhase;
  /** Grows with each change. */
  revision: number;
  /** The page to open. */
  url?: string;
}
/** Background work that is not a subagent. */
export interface BackgroundTask {
  /** The tool call that began it. */
  callId?: string;
  /** What it does, or what came of it. */
  description?: string;
  /** The agent's id for it. */
  id: string;
  /** Where it stands. */
  status: ToolStatus;
}
/** An account to be added. `Debug` hides the secret; `Serialize` does not, as it is for a private socket. */
export interface NewAccount {
  /** The agent that it signs in. */
  agent: string;
  /** By default the agent's name and eight hex digits. */
  id?: AccountId;
  /** See `Account::identity`. */
  identity?: Identity;
  /** See `Account::isolated`. */
  isolated?: boolean;
  /** Adding again under the same key returns the first account. */
  key?: string;
  /** See `Account::label`. */
  label?: string;
  /** `ApiKey`, `Token` or `Subscription`. */
  method: AccountMethod;
  /** See `Account::provider`. OpenCode needs one. */
  provider?: string;
  /** The key or the token. Blank space around it is dropped. A subscription has none. */
  secret?: string;
}
/** A change in a subagent's life. A run has one `started` or `resumed`, and one terminal phase. */
export interface SubagentUpdate {
  /** Where these flags come from. */
  actionsSource: ActionsSource;
  /** What it is doing. */
  activity?: string;
  /** Whether it runs beside its parent. */
  background?: boolean;
  /** Whether a message would be taken. */
  canMessage: boolean;
  /** Whether it could be stopped. */
  canStop: boolean;
  /** Why it takes no message, for people. */
  cannotMessageReason?: string;
  /** Why it cannot be stopped, for people. */
  cannotStopReason?: string;
  /** What became of a message that was relayed to it. */
  delivery?: SubagentDelivery;
  /** Its job, in a few words. */
  description?: string;
  /** Who ended it, in a terminal phase. */
  endedBy?: EndedBy;
  /** How a message gets to it. */
  messaging?: Messaging;
  /** Its model. */
  model?: string;
  /** Its name, or else its type. */
  name?: string;
  /** The agent's id for its conversation, where that is not its id. */
  nativeId?: string;
  /** The tool call that began its newest run. */
  parentCallId?: string;
  /** What changed. */
  phase: SubagentPhase;
  /** What it was asked to do. */
  prompt?: string;
  /** What it reported at its end. */
  result?: string;
  /** The tool call that began its first run. */
  spawnCallId?: string;
  /** How much it has done. */
  stats?: SubagentStats;
}
/** Whichever figures the agent gave. The token counts and `cost_usd` are increments, never running totals, so the sum over a turn's events is that turn's usage. */
export interface Usage {
  /** The part of the input that the model read from its cache. */
  cachedInputTokens?: number;
  /** The context's size, in tokens. */
  contextSize?: number;
  /** How full the context is now, in tokens. */
  contextUsed?: number;
  /** What was spent, in US dollars, by the agent's estimate. */
  costUsd?: number;
  /** Tokens sent to the model, whether or not its cache held them. */
  inputTokens?: number;
  /** Tokens that the model wrote, its reasoning included. */
  outputTokens?: number;
  /** The account's usage windows. */
  rateLimits?: UsageWindow[];
  /** The part of the output that was reasoning. */
  reasoningTokens?: number;
  /** What the conversation has cost so far, in US dollars, by the agent's estimate. */
  totalCostUsd?: number;
}

export const EVENT_KINDS = [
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
] as const;
export const SEND_OPTIONS = [
  "close",
  "deadlineMs",
  "delivery",
  "environment",
  "key",
  "maxCostUsd",
  "maxParallel",
  "maxTokens",
  "onLimit",
  "outputSchema",
  "resume",
  "retry",
] as const;
/** Where a method takes its idempotency key. */
export const KEYED: Partial<Record<keyof Methods, readonly string[]>> = {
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
};
/** The error with which the repeat of a call says that the first attempt has worked. */
export const DONE_IF_REPEATED: Partial<Record<keyof Methods, ErrorCode>> = {
  "sessions.forget": "session_not_found",
  "subagents.stop": "subagent_unavailable",
  "accounts.remove": "unknown_account",
  "host.close": "core_closed",
};
