//! Every call that a host answers, as one type each. Handles run them directly or send them over a
//! socket, so an embedded core and a client cannot differ.

#[cfg(feature = "accounts")]
mod accounts;
mod agents;
mod backend;
mod context;
mod controls;
mod conversations;
mod creation;
mod events;
mod feed;
mod files;
mod forking;
mod ids;
mod keys;
mod logins;
mod opening;
#[cfg(test)]
mod openrpc;
mod paging;
mod requests;
mod running_calls;
mod sessions;
mod splice;
mod subagents;
mod task_events;
mod tasks;
mod teams;
#[cfg(feature = "mcp")]
mod tools;
mod trust;
mod worktrees;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

#[cfg(feature = "accounts")]
pub(crate) use self::accounts::*;
#[cfg(feature = "mcp")]
pub(crate) use self::tools::*;
pub(crate) use self::{
    agents::*, backend::Backend, context::*, controls::*, conversations::*, events::*, feed::*, files::*, forking::*,
    ids::*, opening::*, requests::*, running_calls::CallGuard, sessions::*, subagents::*, task_events::*, tasks::*,
    teams::*, trust::*, worktrees::*,
};
use crate::{
    error::{Error, ErrorCode, Result},
    model::Environment,
};

tokio::task_local! {
    pub(crate) static PEER: Peer;
}

/// The connection whose call is being answered.
#[derive(Clone, Default)]
pub(crate) struct Peer {
    /// Cancelled when it ends.
    pub(crate) gone: CancellationToken,
    /// Its end may be a dropped line, after which the caller asks again.
    pub(crate) is_remote: bool,
}

/// A caller in this process never goes away by itself.
fn peer() -> Peer {
    PEER.try_with(Peer::clone).unwrap_or_default()
}

/// One call with its parameters. It may be dropped at any point, and may be repeated after a crash.
pub(crate) trait Method: Serialize + DeserializeOwned + Send + 'static {
    /// Its name in the protocol.
    const NAME: &'static str;
    /// It stops work, which a host that has to be started for it must not take up first.
    const STOPS: bool = false;
    /// It changes nothing, and its reply can be large. A reply that there is no room for is made again later.
    const READS: bool = false;
    /// The error with which a repeat says that an earlier attempt has had its effect. Its output is `()`.
    const DONE_IF_REPEATED: Option<ErrorCode> = None;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn run(self, backend: &Arc<Backend>) -> impl Future<Output = Result<Self::Output>> + Send;

    /// Where its key goes, which makes it safe to repeat.
    fn key(&mut self) -> Option<&mut Option<String>> {
        None
    }

    /// Where the caller's environment goes, which a host in another process does not have.
    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        None
    }
}

macro_rules! methods {
    ($($(#[$built:meta])* $method:ident),* $(,)?) => {
        pub(crate) fn call_by_name(backend: Arc<Backend>, name: &str, params: &RawValue) -> Call {
            match name {
                $($(#[$built])* $method::NAME => call::<$method>(backend, params),)*
                _ => {
                    let error = Error::new(ErrorCode::UnsupportedOperation, format!("this host has no method {name:.100}"));
                    Box::pin(async { Err(error) })
                }
            }
        }

        /// `None` for a call that takes no environment, and for one that the host will refuse as it is.
        pub(crate) fn lacking_environment(name: &str, params: &RawValue) -> Option<Lacking> {
            match name {
                $($(#[$built])* $method::NAME => lacking::<$method>(params),)*
                _ => None,
            }
        }

        pub(crate) fn only_reads(name: &str) -> bool {
            [$($(#[$built])* ($method::NAME, $method::READS)),*].contains(&(name, true))
        }

        /// The parameters of a call as they were understood, which must be understood again.
        #[cfg(fuzzing)]
        pub(crate) fn reread(name: &str, params: &RawValue) -> Result<Box<RawValue>> {
            match name {
                $($(#[$built])* $method::NAME => {
                    let understood = encode(&decode::<$method>(params.get())?)?;
                    decode::<$method>(understood.get()).expect("what a client sends is read");
                    Ok(understood)
                })*
                _ => Err(Error::invalid_input(name)),
            }
        }

        #[cfg(test)]
        fn describe_all(description: &mut openrpc::Description) {
            $($(#[$built])* description.add::<$method, <$method as Method>::Output>($method::NAME, $method::DONE_IF_REPEATED);)*
        }
    };
}

methods![
    CreateSession,
    GetOrCreateSession,
    RunSession,
    AdoptSession,
    ForkSession,
    ResumeSession,
    GetSession,
    ListSessions,
    SetMetadata,
    CloseSession,
    ForgetSession,
    InterruptSession,
    ReleaseQueue,
    ClearQueue,
    ConfigureSession,
    SetPermissions,
    SetPolicy,
    LendSession,
    TakeSessionBack,
    ReadHistory,
    GetContext,
    UpdateContext,
    #[cfg(feature = "mcp")]
    RegisterTools,
    #[cfg(feature = "mcp")]
    NextCall,
    #[cfg(feature = "mcp")]
    WatchCall,
    #[cfg(feature = "mcp")]
    ReplyToCall,
    SendPrompt,
    GetTask,
    WaitAny,
    GetPrompt,
    NextResponse,
    ListTasks,
    SearchSessions,
    CancelTask,
    RetryTask,
    ListRequests,
    GetRequest,
    Respond,
    ReadEvents,
    ReadTaskEvents,
    AllEvents,
    FindIds,
    ListFiles,
    ListSubagents,
    MessageSubagent,
    StopSubagent,
    DiffWorktree,
    MergeWorktree,
    RewindWorktree,
    DiscardWorktree,
    ListAgents,
    ListConversations,
    CheckAgent,
    ListModels,
    ParsePermissions,
    AddTrust,
    RemoveTrust,
    ListTrust,
    GetTrustQuestion,
    ListAuthMethods,
    LogIn,
    #[cfg(feature = "accounts")]
    ListAccounts,
    #[cfg(feature = "accounts")]
    GetAccount,
    #[cfg(feature = "accounts")]
    AddAccount,
    #[cfg(feature = "accounts")]
    RemoveAccount,
    #[cfg(feature = "accounts")]
    GetAccountHome,
    #[cfg(feature = "accounts")]
    GetAccountUsage,
    #[cfg(feature = "accounts")]
    PickAccount,
    #[cfg(feature = "accounts")]
    AccountPolicy,
    #[cfg(feature = "accounts")]
    StartLogin,
    #[cfg(feature = "accounts")]
    GetLogin,
    #[cfg(feature = "accounts")]
    SubmitLoginCode,
    #[cfg(feature = "accounts")]
    CancelLogin,
    CloseHost,
];

type Call = BoxFuture<'static, Result<Box<RawValue>>>;

/// Takes a caller's environment, and gives the call's parameters with it.
type Lacking = Box<dyn FnOnce(Environment) -> Result<Box<RawValue>> + Send>;

fn lacking<M: Method>(params: &RawValue) -> Option<Lacking> {
    let mut method = parse::<M>(params).ok()?;
    method.environment()?;
    Some(Box::new(move |inherited| {
        add_environment(&mut method, || inherited);
        encode(&method)
    }))
}

/// Adds this process's limits, and `inherited` unless the caller chose an environment.
pub(crate) fn add_environment(method: &mut impl Method, inherited: impl FnOnce() -> Environment) {
    if let Some(environment) = method.environment() {
        environment.get_or_insert_with(inherited).add_limits();
    }
}

fn parse<M: Method>(params: &RawValue) -> serde_json::Result<M> {
    serde_json::from_str(if params.get() == "null" { "{}" } else { params.get() })
}

fn call<M: Method>(backend: Arc<Backend>, params: &RawValue) -> Call {
    let method = parse::<M>(params);
    Box::pin(async move {
        let method = method.map_err(|error| Error::invalid_input(format!("the parameters of {}: {error}", M::NAME)))?;
        // Never its parameters or its error's message: they hold prompts, keys and what agents say.
        tracing::trace!(method = M::NAME, "a call begins");
        let failed = |error: &Error| tracing::debug!(method = M::NAME, code = %error.code, "a call failed");
        encode(&method.run(&backend).await.inspect_err(failed)?)
    })
}

/// Fails only for a path that is not UTF-8.
pub(crate) fn encode(value: &impl Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value).map_err(|error| Error::invalid_input(error.to_string()))
}

pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        Error::new(ErrorCode::CoordinatorIncompatible, format!("the host's answer cannot be read: {error}"))
    })
}
