//! The one error type, and its codes.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of every fallible operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong: a code for programs and a message for people. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ErrorInfo"))]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of failure.
    pub code: ErrorCode,
    /// What happened and, where it helps, what to do next.
    pub message: String,
}

impl Error {
    /// An error with that code and message.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// `what` needs a cargo feature that is off.
    pub(crate) fn not_built(what: &str, feature: &str) -> Self {
        Self::new(ErrorCode::UnsupportedOperation, format!("{what} needs the feature `{feature}` of supermux-core"))
    }

    pub(crate) fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidInput, message)
    }

    /// `what` completes the sentence "this agent cannot …".
    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(ErrorCode::UnsupportedOperation, format!("this agent cannot {what}"))
    }
}

impl From<supermux_environment::Error> for Error {
    fn from(error: supermux_environment::Error) -> Self {
        use supermux_environment::Error::{Io, Unsafe};
        let code = match &error {
            Unsafe { .. } => ErrorCode::StateUnsafe,
            Io { source, .. } if source.kind() == io::ErrorKind::StorageFull => ErrorCode::StorageFull,
            _ => ErrorCode::StorageFailed,
        };
        Self::new(code, error.to_string())
    }
}

/// The kinds of failure. In JSON and in `Display` they are `snake_case`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// An option of the core or of a host is unusable.
    InvalidOptions,
    /// An argument is wrong; the message says which.
    InvalidInput,
    /// A session id is not 1 to 128 ASCII letters, digits, `_` or `-`.
    InvalidSessionId,
    /// The working directory is missing, relative, or overlaps the state directory.
    InvalidWorkdir,
    /// An untrusted repository's file would run code, name an endpoint or loosen the policy.
    WorkdirUntrusted,
    /// The auth profile is unknown, or belongs to another agent.
    InvalidAuthProfile,
    /// The cursor is of another list, filter or state directory.
    InvalidCursor,
    /// An item of a context is malformed, missing or there twice.
    InvalidContext,
    /// The agent cannot take an item of the context.
    ContextUnsupported,
    /// The context names a host server that is not registered.
    MissingMcpServers,
    /// No agent of that name is registered.
    UnknownAgent,
    /// A bare name fits both a project's definition and the user's.
    AmbiguousAgent,
    /// An agent definition is malformed, or part of a cycle.
    InvalidDefinition,
    /// The agent cannot do that. Nothing was changed.
    UnsupportedOperation,

    /// A session with that id is stored already.
    SessionExists,
    /// No session has that id.
    SessionNotFound,
    /// The operation needs an idle or a closed session.
    SessionBusy,
    /// The session is closed or detached.
    SessionClosed,
    /// The session's agent failed; resume the session.
    SessionFailed,
    /// There is no running turn to steer.
    SessionNotRunning,
    /// The session's queue is at its limit.
    QueueFull,
    /// The key was used before, with other input.
    IdempotencyConflict,
    /// The agent must be launched, and nobody is left who holds the session's environment.
    EnvironmentRequired,
    /// The core is closing or closed.
    CoreClosed,

    /// No task has that id.
    TaskNotFound,
    /// The task was cancelled.
    Cancelled,
    /// The task was interrupted.
    Interrupted,
    /// The task could not be confirmed stopped.
    CancelFailed,
    /// The session was shut down, and a host tool that it had called still runs.
    StopUnconfirmed,
    /// The session's policy, or the user, did not allow what an agent asked a host tool to do.
    NotAllowed,
    /// The task has given no response with that id.
    UnknownResponse,
    /// An agent aimed a delegation tool at a session, a task or a request that is not of its descendants.
    InvalidParent,
    /// Delegation is at its limit of 8 levels.
    DelegationTooDeep,
    /// No request has that id.
    RequestNotFound,
    /// The request was withdrawn, or its agent is gone. The answer reached nothing.
    RequestExpired,
    /// The request already has another answer.
    InvalidApprovalResponse,
    /// The session has no subagent with that id.
    SubagentNotFound,
    /// The subagent cannot be messaged or stopped now; the message is the reason.
    SubagentUnavailable,

    /// The agent's program could not be started.
    AgentNotInstalled,
    /// The agent is not signed in, or its service refused the credential.
    AuthRequired,
    /// The agent does not offer that way to sign in.
    AuthMethod,
    /// The agent did not finish starting in time.
    SetupTimeout,
    /// The agent did not answer an operation in time.
    RequestTimeout,
    /// The agent speaks another version of its protocol.
    ProtocolVersion,
    /// The agent or its keeper died.
    AgentLost,
    /// The agent reported a failure.
    AgentError,
    /// The turn was cut off, refused, blocked by a hook or ended by a policy's denial. The task's
    /// `stop_reason` says which, and its text is what there is of the answer.
    TurnIncomplete,
    /// The answer does not fit the task's output schema, even after the repair turns. The task's text is that answer.
    OutputInvalid,
    /// The task and its descendants passed a cap on tokens or cost, and were stopped.
    BudgetExceeded,
    /// A worktree cannot be made, read or changed. The message has what Git said.
    WorktreeFailed,
    /// The repository's setup command failed in a new worktree. The message ends with its output.
    SetupFailed,
    /// A session's work conflicts with its target branch, or with uncommitted work there. Nothing has landed.
    MergeConflict,
    /// A merge's check failed. Nothing has landed.
    CheckFailed,
    /// The worktree holds work that exists nowhere else, so it is not removed.
    UnmergedWork,
    /// The agent's service refused for a rate or usage limit.
    RateLimited,
    /// The agent wrote a line longer than the frame limit.
    FrameTooLarge,
    /// The agent started more work of its own than the limit allows.
    ActivityOverflow,
    /// The agent no longer has the session's conversation.
    ConversationLost,
    /// The agent resumed another conversation than the session's.
    ResumeIdentityChanged,
    /// The agent went on in the source conversation instead of forking it.
    ForkIdentityUnchanged,

    /// No account has that id.
    UnknownAccount,
    /// An account id is not 1 to 128 ASCII letters, digits, `_` or `-`.
    InvalidAccountId,
    /// The accounts file cannot be read. It was left as it is.
    InvalidAccountRecord,
    /// The id is taken, or another account holds the same single-use login.
    AccountExists,
    /// The account's token has expired and cannot be refreshed.
    AccountExpired,
    /// The vault, the variable or the file does not have the account's secret.
    AccountSecretMissing,
    /// Something is in the place of an account's home, or of a link in it.
    AccountHomeConflict,
    /// A token could not be refreshed, for a reason that may pass.
    AccountRefreshFailed,
    /// The user signed in as someone else than was asked for.
    AccountIdentityMismatch,
    /// The agent's login command failed, or its host ended.
    LoginFailed,
    /// The user did not sign in in time.
    LoginTimeout,
    /// The login was cancelled.
    LoginCancelled,

    /// The keeper could not be started or spoken to.
    KeeperFailed,
    /// The keeper holds its lock and does not answer.
    KeeperUnconfirmed,
    /// Another core holds the state directory.
    StateLocked,
    /// A link, or another user's file, is inside the state directory.
    StateUnsafe,
    /// The store was written by a newer supermux.
    StoreTooNew,
    /// The store is older than a keeper that still runs, as after it was put back from a copy.
    StoreOutdated,
    /// Something stored about a session cannot be read.
    InvalidSessionRecord,
    /// The state directory's disk is full.
    StorageFull,
    /// The state directory could not be read or written.
    StorageFailed,

    /// The id is registered with the host and live.
    AlreadyLive,
    /// The host is closing or closed.
    HostClosing,

    /// No coordinator runs, or it does not answer.
    CoordinatorUnavailable,
    /// The coordinator speaks another protocol version.
    CoordinatorIncompatible,
    /// The coordinator refused the token.
    CoordinatorAuthFailed,
    /// The coordinator's endpoint file is malformed, or an agent's access connections are unusable.
    InvalidConfig,
    /// A coordinator could not be started.
    StartupFailed,

    /// Another machine could not be reached, or the line to it did not come back.
    HostUnreachable,
    /// It refused the login.
    HostLoginRefused,
    /// Its host key is unknown or has changed.
    HostKeyRejected,
    /// It has no `supermux` program.
    HostProgramMissing,
    /// Its name now leads to another store, where a repeated call could do its work twice.
    HostChanged,

    /// A code from a newer supermux.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
