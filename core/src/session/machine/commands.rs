//! What a session can be asked to do. Each command is a type, with the type of its reply.

use std::{marker::PhantomData, path::PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use supermux_accounts::AccountId;

use super::{ChildSpec, Machine};
pub(crate) use super::{
    context::ChangeContext,
    host_calls::{Authorize, HostCall},
    worktree::WorktreeChanged,
};
use crate::{
    context::{Context, ContextUpdate, McpServer},
    driver::{AuthMethod, HistoryPage, Operation, OperationId, Reply},
    error::Result,
    event::{Answer, ChangedItem, SubagentDelivery},
    id::{RequestId, SessionId, TaskId, TurnId},
    model::{Loan, MergeResult, Queued, Receipt, SendOptions},
    prompt::Prompt,
    session::records::TaskRecord,
    settings::{Applied, Approve, ConfigurationPatch, Permissions},
};

pub(crate) trait Command: Send + 'static {
    /// It is stored under the command's key, if that has one, so it is a stored format.
    type Reply: Serialize + DeserializeOwned + Send + 'static;

    /// On an error nothing has changed.
    fn apply(self, machine: &mut Machine) -> Result<Response<Self::Reply>>;

    /// For a command that ended as [`Response::Awaiting`]. `None` if the driver's reply is of another operation.
    fn from_driver(_reply: Reply) -> Option<Self::Reply> {
        None
    }

    fn kind(&self) -> Kind {
        Kind::Other
    }

    /// Takes the stored task that [`Kind::Retry`] names.
    fn take_task(&mut self, _task: TaskRecord, _prompt: Prompt) {}

    /// A prompt whose images are to be saved first, for an agent that takes them as files.
    fn prompt(&mut self) -> Option<&mut Prompt> {
        None
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Response<T> {
    Now(T),
    /// The agent has yet to answer that operation.
    Awaiting(OperationId),
}

/// What the actor must know of a command without applying it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Attach,
    Send {
        resumes: bool,
    },
    Resume {
        keeps_context: bool,
    },
    Cancel,
    Dismiss,
    ShutDown,
    /// It only changes what is stored of the session.
    Bookkeeping,
    /// It is about that subagent, which may be too old to be loaded.
    Subagent(String),
    /// It is about that task, which may have ended and so not be loaded.
    Retry(TaskId),
    /// Nobody waits for its reply, so its commit need not be synced.
    Notice,
    Other,
}

impl Kind {
    pub(crate) fn stops(&self) -> bool {
        matches!(self, Self::ShutDown | Self::Cancel | Self::Dismiss)
    }
}

/// Names a result that comes later. That is stored, so whoever holds the ticket gets it from any host.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub(crate) struct Ticket<T> {
    pub(crate) name: String,
    #[serde(skip)]
    result: PhantomData<fn() -> T>,
}

impl<T> Ticket<T> {
    pub(super) fn new(name: String) -> Self {
        Self { name, result: PhantomData }
    }
}

impl Machine {
    pub(crate) fn command<C: Command>(&mut self, command: C, now: u64) -> Result<Response<C::Reply>> {
        self.now = now;
        let is_notice = command.kind() == Kind::Notice;
        let response = command.apply(self)?;
        // Whoever is told that a command was taken may rely on it, also after a power cut.
        self.next.synced |= !is_notice;
        self.settle();
        Ok(response)
    }
}

/// Implements [`Command`] for one that the machine answers by itself.
macro_rules! command {
    ($name:ty => $reply:ty, $kind:expr, |$command:pat_param, $machine:pat_param| $apply:expr) => {
        impl Command for $name {
            type Reply = $reply;

            fn apply(self, $machine: &mut Machine) -> Result<Response<$reply>> {
                let $command = self;
                let reply = $apply;
                Ok(Response::Now(reply))
            }

            fn kind(&self) -> Kind {
                $kind
            }
        }
    };
}

/// Does nothing but what every command does: catch up with the keeper.
pub(crate) struct Attach;
command!(Attach => (), Kind::Attach, |_, _| ());

pub(crate) struct ShutDown;
command!(ShutDown => (), Kind::ShutDown, |_, machine| machine.shut_down());

pub(crate) struct Cancel(pub(crate) TaskId);
command!(Cancel => (), Kind::Cancel, |Cancel(task), machine| machine.cancel(&task, "the task was cancelled"));

/// Replies with the turn and the task that were told to stop.
pub(crate) struct Interrupt(pub(crate) Queued);
command!(Interrupt => (Option<TurnId>, Option<TaskId>), Kind::Other, |it, machine| machine.interrupt(it.0)?);

/// Stops the agent's process if it has nothing to do. The next prompt starts it again.
pub(crate) struct StopIfIdle;
command!(StopIfIdle => (), Kind::Notice, |_, machine| machine.stop_if_idle());

/// The host's answer to the session's request for a slot may have changed.
pub(crate) struct AskForSlot;
command!(AskForSlot => (), Kind::Notice, |_, machine| machine.slot = Default::default());

pub(crate) struct ReleaseQueue;
command!(ReleaseQueue => (), Kind::Other, |_, machine| machine.state.queue.release());

pub(crate) struct ClearQueue;
command!(ClearQueue => (), Kind::Other, |_, machine| machine.clear_queue("the queue was cleared"));

/// The answer has been checked against the request. Replies whether the request was still pending.
pub(crate) struct Respond(pub(crate) RequestId, pub(crate) Answer);
command!(Respond => bool, Kind::Other, |Respond(request, answer), machine| machine.respond(&request, answer));

pub(crate) struct SetMetadata(pub(crate) Value);
command!(SetMetadata => (), Kind::Bookkeeping, |SetMetadata(metadata), machine| machine.record.metadata = metadata);

command!(WorktreeChanged => Option<MergeResult>, Kind::Bookkeeping, |it, machine| machine.worktree_changed(it));

pub(crate) struct SetPolicy(pub(crate) Approve);
command!(SetPolicy => (), Kind::Other, |SetPolicy(approve), machine| machine.set_policy(approve)?);

/// Both name the file that the borrower holds a lock on.
pub(crate) struct Lend(pub(crate) PathBuf);
command!(Lend => Loan, Kind::Other, |Lend(lock), machine| machine.lend(lock)?);
pub(crate) struct TakeBack(pub(crate) PathBuf);
command!(TakeBack => (), Kind::Other, |TakeBack(lock), machine| machine.take_back(&lock));

command!(ChangeContext => Ticket<ContextUpdate>, Kind::Other, |change, machine| machine.change_context(change)?);

/// The server has been checked, and its file is saved.
pub(crate) struct ReplaceServer(pub(crate) McpServer);
command!(ReplaceServer => (), Kind::Other, |ReplaceServer(server), machine| machine.replace_server(server));

/// A host server has one tool more or less. `item` says what follows for an agent that lists its tools only once.
pub(crate) struct ToolsChanged {
    pub(crate) server: String,
    pub(crate) item: ChangedItem,
}
command!(ToolsChanged => (), Kind::Notice, |it, machine| machine.tools_changed(&it.server, it.item));

command!(Authorize => Ticket<()>, Kind::Other, |call, machine| machine.authorize(call)?);

/// Replies with `attempt`. Sent again under the same key, it gets the first one back, which tells a repeat.
pub(crate) struct BeginHostCall {
    pub(crate) call: HostCall,
    pub(crate) attempt: String,
}
command!(BeginHostCall => String, Kind::Other, |it, machine| machine.begin_host_call(it.call).map(|()| it.attempt)?);

/// Takes up a call that an earlier host began. Replies whether anything still waits for its result.
pub(crate) struct ContinueHostCall(pub(crate) String);
command!(ContinueHostCall => bool, Kind::Notice, |ContinueHostCall(id), machine| machine.continue_host_call(&id));

pub(crate) struct EndHostCall {
    pub(crate) call_id: String,
    pub(crate) ok: bool,
    /// What the agent was sent, if that may hold a child's result.
    pub(crate) reply: Option<String>,
}
command!(EndHostCall => (), Kind::Notice, |it, machine| {
    machine.note_deliveries(&it.reply.unwrap_or_default());
    machine.end_host_call(&it.call_id, it.ok);
});

pub(crate) struct Delegate {
    pub(crate) call_id: String,
    pub(crate) spec: ChildSpec,
}
command!(Delegate => Ticket<Receipt>, Kind::Other, |it, machine| machine.delegate(&it.call_id, it.spec)?);

/// Shuts the session down if it is idle and was created by that one. Replies whether it does.
pub(crate) struct Dismiss(pub(crate) SessionId);
command!(Dismiss => bool, Kind::Dismiss, |Dismiss(parent), machine| machine.dismiss(&parent));

/// Opens the session with these changes, and launches its agent.
#[derive(Default)]
pub(crate) struct Resume {
    pub(crate) configuration: Option<ConfigurationPatch>,
    pub(crate) permissions: Option<Permissions>,
    /// It has been checked against the session.
    pub(crate) account: Option<AccountId>,
    pub(crate) context: Option<Context>,
    pub(crate) place: Option<Place>,
}

/// A working directory that has been checked.
pub(crate) struct Place {
    pub(crate) cwd: PathBuf,
    pub(crate) repository: Option<PathBuf>,
}

impl Command for Resume {
    type Reply = ();

    fn apply(self, machine: &mut Machine) -> Result<Response<()>> {
        machine.resume(self).map(Response::Now)
    }

    fn kind(&self) -> Kind {
        Kind::Resume { keeps_context: self.context.is_none() }
    }
}

/// Continues a parked or failed task.
pub(crate) struct Retry(TaskId, Option<(TaskRecord, Prompt)>);

impl Retry {
    pub(crate) fn new(task: TaskId) -> Self {
        Self(task, None)
    }
}

impl Command for Retry {
    type Reply = Receipt;

    fn apply(self, machine: &mut Machine) -> Result<Response<Receipt>> {
        machine.retry(self.0, self.1).map(Response::Now)
    }

    fn kind(&self) -> Kind {
        Kind::Retry(self.0.clone())
    }

    fn take_task(&mut self, task: TaskRecord, prompt: Prompt) {
        self.1 = Some((task, prompt));
    }
}

pub(crate) struct SendPrompt(pub(crate) Prompt, pub(crate) SendOptions);

impl Command for SendPrompt {
    type Reply = Receipt;

    fn apply(self, machine: &mut Machine) -> Result<Response<Receipt>> {
        machine.send(self.0, &self.1).map(Response::Now)
    }

    fn kind(&self) -> Kind {
        Kind::Send { resumes: self.1.resume }
    }

    fn prompt(&mut self) -> Option<&mut Prompt> {
        Some(&mut self.0)
    }
}

/// Implements [`Command`] for one that the agent may have to answer.
macro_rules! operation {
    ($name:ty => $reply:ty, |$command:pat_param, $machine:ident| $apply:expr, $answer:pat => $value:expr) => {
        impl Command for $name {
            type Reply = $reply;

            fn apply(self, $machine: &mut Machine) -> Result<Response<$reply>> {
                let $command = self;
                $apply
            }

            #[allow(irrefutable_let_patterns, reason = "some operations take any reply")]
            fn from_driver(reply: Reply) -> Option<$reply> {
                if let $answer = reply { Some($value) } else { None }
            }
        }
    };
}

pub(crate) struct Configure(pub(crate) ConfigurationPatch);
operation!(Configure => Applied, |it, machine| machine.configure(&it.0), Reply::Applied(applied) => applied);

pub(crate) struct SetPermissions(pub(crate) Permissions);
operation!(SetPermissions => Applied, |it, machine| machine.set_permissions(it.0), Reply::Applied(applied) => applied);

pub(crate) struct ReadHistory {
    pub(crate) cursor: Option<String>,
    pub(crate) limit: u32,
}
operation!(
    ReadHistory => HistoryPage,
    |ReadHistory { cursor, limit }, machine| machine.ask_agent(Operation::History { cursor, limit }),
    Reply::History(page) => page
);

pub(crate) struct ListAuthMethods;
operation!(
    ListAuthMethods => Vec<AuthMethod>,
    |_, machine| machine.ask_agent(Operation::AuthMethods),
    Reply::AuthMethods(methods) => methods
);

pub(crate) struct Authenticate(pub(crate) String);
operation!(Authenticate => (), |it, machine| machine.ask_agent(Operation::Authenticate { method_id: it.0 }), _ => ());

pub(crate) struct StopSubagent(pub(crate) String);

impl Command for StopSubagent {
    type Reply = ();

    fn apply(self, machine: &mut Machine) -> Result<Response<()>> {
        machine.stop_subagent(self.0)
    }

    fn from_driver(_: Reply) -> Option<()> {
        Some(())
    }

    fn kind(&self) -> Kind {
        Kind::Subagent(self.0.clone())
    }
}

pub(crate) struct MessageSubagent(pub(crate) String, pub(crate) Prompt);

/// How a message went to a subagent.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum MessageRoute {
    /// As a prompt that asks the main thread to pass it on.
    Relayed(Receipt),
    Direct(SubagentDelivery),
}

impl Command for MessageSubagent {
    type Reply = MessageRoute;

    fn apply(self, machine: &mut Machine) -> Result<Response<MessageRoute>> {
        machine.message_subagent(self.0, self.1)
    }

    fn from_driver(reply: Reply) -> Option<MessageRoute> {
        if let Reply::Delivery(delivery) = reply { Some(MessageRoute::Direct(delivery)) } else { None }
    }

    fn kind(&self) -> Kind {
        Kind::Subagent(self.0.clone())
    }
}
