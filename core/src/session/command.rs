//! What a session can be asked to do, and what it answers.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use supermux_accounts::AccountId;

use super::{
    machine::ContextChange,
    records::{HostCall, Order},
};
use crate::{
    context::Context,
    driver::{Operation, OperationId, Reply},
    event::{Answer, ChangedItem},
    id::{RequestId, SessionId, TaskId, TurnId},
    model::{Queued, Receipt, SendOptions},
    prompt::Prompt,
    settings::{ConfigurationPatch, Permissions},
};

#[derive(Debug)]
pub(crate) enum Command {
    /// Nothing but what every command does: catch up with the keeper.
    Attach,
    Resume {
        configuration: Option<ConfigurationPatch>,
        permissions: Option<Permissions>,
        /// It has been checked against the session.
        account: Option<AccountId>,
        context: Option<Context>,
    },
    Send(Prompt, SendOptions),
    Cancel(TaskId),
    Interrupt(Queued),
    ReleaseQueue,
    ClearQueue,
    /// The answer has been checked against the request.
    Respond(RequestId, Answer),
    Configure(ConfigurationPatch),
    Operation(Operation),
    SetMetadata(Value),
    ChangeContext(Box<ContextChange>),
    ToolsChanged {
        server: String,
        item: ChangedItem,
    },
    /// `attempt` comes back as `Pending`, to tell the first attempt from a repeated one.
    HostCallBegan {
        call: HostCall,
        attempt: String,
    },
    /// With the reply that the agent was sent, if that may hold a child's result.
    HostCallEnded {
        call_id: String,
        ok: bool,
        reply: Option<String>,
    },
    Delegate(Box<Order>),
    /// Shuts it down if it is idle and was created by that session.
    Dismiss(SessionId),
    ShutDown,
}

/// Stored under the command's key, if it has one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outcome {
    Done,
    Admitted(Receipt),
    /// The turn and the task that were told to stop, if there were any.
    Interrupting(Option<TurnId>, Option<TaskId>),
    Closing,
    /// The agent has yet to reply.
    Awaiting(OperationId),
    /// The result will be stored under this ticket.
    Pending(String),
    /// The request does not wait any more; the store says why.
    NotPending,
    #[serde(skip)]
    Replied(Reply),
}
