//! One session.

use std::path::Path;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Api, Submission, Subscription, Task};
use crate::{
    context::{Context, ContextPatch, ContextUpdate},
    driver::HistoryPage,
    error::{Error, Result},
    event::{Event, Request, Subagent},
    id::SessionId,
    methods::{
        ClearQueue, ConfigureSession, ForkSession, GetContext, GetSession, InterruptSession, LendSession,
        ListSubagents, MessageSubagent, ReadEvents, ReadHistory, ReleaseQueue, ResumeSession, SendPrompt, SetMetadata,
        SetPermissions, SetPolicy, StopSubagent, TakeSessionBack, UpdateContext,
    },
    model::{
        CloseMode, Delivery, EventQuery, ForkOptions, Interruption, Loan, PageRequest, Queued, ResumeOptions,
        SendOptions, SessionSnapshot, SubagentMessage,
    },
    prompt::Prompt,
    settings::{Applied, Approve, ConfigurationPatch, Permissions},
};

/// One conversation with one agent. The handle stays valid when the agent is relaunched, and when
/// the session is closed and resumed. Dropping it changes nothing.
#[derive(Clone, Debug)]
pub struct Session {
    pub(super) api: Api,
    id: SessionId,
}

impl Session {
    pub(super) fn new(api: &Api, id: SessionId) -> Self {
        Self { api: api.clone(), id }
    }

    /// Its id.
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// How it stands, with its capabilities, configuration and queue.
    pub async fn snapshot(&self) -> Result<SessionSnapshot> {
        self.api.call(GetSession { session_id: self.id.clone(), after_revision: None }).await
    }

    /// How it stands now, and again after changes, until it is closed or has failed.
    pub fn watch(&self) -> Subscription<SessionSnapshot> {
        Subscription::paged(&self.api, (self.id.clone(), None), |api, (id, after_revision)| async move {
            let snapshot = api.call(GetSession { session_id: id.clone(), after_revision }).await?;
            let next = snapshot.state.is_open().then_some((id, Some(snapshot.revision)));
            Ok((vec![snapshot], next))
        })
    }

    /// Queues a prompt. When this returns, the prompt is stored and will reach the agent at most once.
    pub async fn send(&self, prompt: impl Into<Prompt>) -> Result<Task> {
        Ok(self.submit(prompt, SendOptions::default()).await?.task)
    }

    /// Queues a prompt, and waits for an answer of that type.
    pub async fn ask<T: JsonSchema + DeserializeOwned>(&self, prompt: impl Into<Prompt>) -> Result<T> {
        self.submit(prompt, SendOptions::default().with_output::<T>()).await?.task.output().await
    }

    /// [`Session::send`] with options, and the whole receipt.
    pub async fn submit(&self, prompt: impl Into<Prompt>, options: SendOptions) -> Result<Submission> {
        let receipt = self.api.call(SendPrompt { session_id: self.id.clone(), prompt: prompt.into(), options }).await?;
        Ok(Submission::new(&self.api, receipt))
    }

    /// Adds a correction to the running task. Unlike [`Delivery::Steer`], it never interrupts instead.
    pub async fn steer(&self, prompt: impl Into<Prompt>) -> Result<Task> {
        if !self.snapshot().await?.capabilities.steer {
            return Err(Error::unsupported("be steered"));
        }
        Ok(self.submit(prompt, SendOptions::default().with_delivery(Delivery::Steer)).await?.task)
    }

    /// Tells the agent to end its turn, and waits until it has or the interrupt timeout has passed.
    pub async fn interrupt(&self, queued: Queued) -> Result<Interruption> {
        self.api.call(InterruptSession { session_id: self.id.clone(), queued, key: None }).await
    }

    /// Lets a queue go on that an interrupt or a failed task holds.
    pub async fn release_queue(&self) -> Result<()> {
        self.api.call(ReleaseQueue { session_id: self.id.clone(), key: None }).await
    }

    /// Cancels every queued task. The running one goes on.
    pub async fn clear_queue(&self) -> Result<()> {
        self.api.call(ClearQueue { session_id: self.id.clone(), key: None }).await
    }

    /// Its pending requests, oldest first. Answer them with [`Requests`](super::Requests).
    pub async fn requests(&self) -> Result<Vec<Request>> {
        self.api.requests().list(Some(&self.id)).await
    }

    /// The events after `seq`, stored and to come, until the session is closed. 0 is the beginning.
    pub fn follow(&self, seq: u64) -> Subscription<Event> {
        self.events(EventQuery { after: seq, follow: true, native: false })
    }

    /// The events that `query` asks for.
    pub fn events(&self, query: EventQuery) -> Subscription<Event> {
        Subscription::paged(&self.api, (self.id.clone(), query, None), |api, (id, query, end)| async move {
            let page = api.call(ReadEvents { session_id: id.clone(), query }).await?;
            // A reader that does not follow must end, however fast the agent writes.
            let end = if query.follow { page.closed.then_some(page.newest) } else { end.or(Some(page.newest)) };
            let next = end.is_none_or(|end| page.cursor < end).then_some((
                id,
                EventQuery { after: page.cursor, ..query },
                end,
            ));
            Ok((page.events.parse()?, next))
        })
    }

    /// Opens it again on the same conversation, or follows it again after a detach, and waits until
    /// its agent takes prompts. On an open session it only applies the options.
    pub async fn resume(&self, options: ResumeOptions) -> Result<SessionSnapshot> {
        self.api.call(ResumeSession { session_id: self.id.clone(), options }).await
    }

    /// See [`Sessions::close`](super::Sessions::close).
    pub async fn close(&self, mode: CloseMode) -> Result<()> {
        self.api.sessions().close(&self.id, mode).await
    }

    /// Replaces the host's own data about it, at most 64 KiB as JSON.
    pub async fn set_metadata(&self, metadata: Value) -> Result<()> {
        self.api.call(SetMetadata { session_id: self.id.clone(), metadata }).await
    }

    /// Changes the model, effort or tier. The session must have no task.
    pub async fn configure(&self, patch: ConfigurationPatch) -> Result<Applied> {
        self.api.call(ConfigureSession { session_id: self.id.clone(), patch }).await
    }

    /// Changes the agent's own mode or sandbox, also during a turn.
    pub async fn set_permissions(&self, permissions: Permissions) -> Result<Applied> {
        self.api.call(SetPermissions { session_id: self.id.clone(), permissions }).await
    }

    /// Changes the approval policy: from `ask` to `all` at any time, and otherwise while it has no task.
    pub async fn set_policy(&self, approve: Approve) -> Result<()> {
        self.api.call(SetPolicy { session_id: self.id.clone(), approve }).await
    }

    /// Stops its idle agent, and says how to run the agent's own interface on the conversation. Prompts wait for as
    /// long as you hold an exclusive [lock](std::fs::File::lock) on that file, or until [`Session::take_back`].
    pub async fn lend(&self, lock: &Path) -> Result<Loan> {
        self.api.call(LendSession { session_id: self.id.clone(), lock: lock.to_owned() }).await
    }

    /// Ends that loan. The turns that were taken meanwhile become events.
    pub async fn take_back(&self, lock: &Path) -> Result<()> {
        self.api.call(TakeSessionBack { session_id: self.id.clone(), lock: lock.to_owned(), environment: None }).await
    }

    /// Its own context, with the instructions that it was created with.
    pub async fn context(&self) -> Result<Context> {
        self.api.call(GetContext { session_id: self.id.clone() }).await
    }

    /// Stores a change of its own context and waits until the agent has it: live where the agent
    /// can, else by a relaunch on the same conversation. A running turn is finished first.
    pub async fn update_context(&self, patch: ContextPatch) -> Result<ContextUpdate> {
        self.api.call(UpdateContext { session_id: self.id.clone(), patch, key: None }).await
    }

    /// The conversation's turns as the agent has them.
    pub async fn history(&self, page: PageRequest) -> Result<HistoryPage> {
        self.api.call(ReadHistory { session_id: self.id.clone(), page }).await
    }

    /// Creates a session on a copy of the conversation. This one must have no task.
    pub async fn fork(&self, options: ForkOptions) -> Result<Session> {
        let snapshot = self.api.call(ForkSession { session_id: self.id.clone(), options, key: None }).await?;
        Ok(Self::new(&self.api, snapshot.session_id))
    }

    /// The agents that its agent has started, oldest first, with what can be done with each now.
    pub async fn subagents(&self) -> Result<Vec<Subagent>> {
        self.api.call(ListSubagents { session_id: self.id.clone() }).await
    }

    /// Gives a subagent a message, and waits until it is known what became of that. A relayed
    /// message is a task, and waits its turn.
    pub async fn message_subagent(&self, subagent_id: &str, prompt: impl Into<Prompt>) -> Result<SubagentMessage> {
        let (session_id, subagent_id) = (self.id.clone(), subagent_id.to_owned());
        self.api.call(MessageSubagent { session_id, subagent_id, prompt: prompt.into(), key: None }).await
    }

    /// Tells the agent to stop a subagent. A `subagent` event reports its end.
    pub async fn stop_subagent(&self, subagent_id: &str) -> Result<()> {
        self.api.call(StopSubagent { session_id: self.id.clone(), subagent_id: subagent_id.to_owned() }).await
    }
}
