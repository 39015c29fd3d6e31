//! The agents that a session's agent has started.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Method, ReadEvents, keys};
use crate::{
    error::{ErrorCode, Result},
    event::{Body, Messaging, Subagent, SubagentDelivery},
    id::SessionId,
    methods::Backend,
    model::{Delivery, EventQuery, Receipt, SubagentMessage},
    prompt::Prompt,
    session::{Envelope, commands},
};

/// A session's subagents, oldest first.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListSubagents {
    pub(crate) session_id: SessionId,
}

impl Method for ListSubagents {
    const NAME: &str = "subagents.list";
    const READS: bool = true;
    type Output = Vec<Subagent>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Vec<Subagent>> {
        backend.engine.record(&self.session_id).await?;
        backend.store.read(move |store| store.subagents(&self.session_id)).await
    }
}

/// Gives a subagent a message, and waits until it is known what became of that.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct MessageSubagent {
    pub(crate) session_id: SessionId,
    pub(crate) subagent_id: String,
    pub(crate) prompt: Prompt,
    pub(crate) key: Option<String>,
}

impl Method for MessageSubagent {
    const NAME: &str = "subagents.message";
    type Output = SubagentMessage;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<SubagentMessage> {
        self.prompt.check()?;
        let key = keys::bind(self.key.take(), Self::NAME, &self)?;
        let seq = backend.engine.snapshot(&self.session_id).await?.seq;
        let message = commands::MessageSubagent(self.subagent_id.clone(), self.prompt);
        match backend.engine.submit(&self.session_id, Envelope::from(message).with_key(key)).await? {
            commands::MessageRoute::Direct(delivery) => {
                Ok(SubagentMessage { via: Messaging::Direct, task_id: None, delivery })
            }
            commands::MessageRoute::Relayed(receipt) => {
                let delivery = relayed(backend, &receipt, seq, &self.subagent_id).await?;
                Ok(SubagentMessage { via: Messaging::Relay, task_id: Some(receipt.task_id), delivery })
            }
        }
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }
}

/// Looks for what the driver reported during the task that asked the parent.
async fn relayed(backend: &Arc<Backend>, receipt: &Receipt, seq: u64, subagent: &str) -> Result<SubagentDelivery> {
    let task = &receipt.task_id;
    let summary = backend.engine.task_record(task).await?.summary();
    // A task that was steered may have relayed other messages before `seq`.
    let after = if receipt.effective_delivery == Delivery::Steer { seq } else { summary.after_seq };
    let (mut query, mut asked) = (EventQuery { after, follow: !summary.state.is_terminal(), native: false }, false);
    loop {
        let page = ReadEvents { session_id: summary.session_id.clone(), query }.run(backend).await?;
        let mut ended = (page.closed || !query.follow) && page.cursor >= page.newest;
        for event in page.events.parse()?.into_iter().filter(|event| event.task_id.as_ref() == Some(task)) {
            match event.body {
                Body::Subagent(update) if event.subagent_id.as_deref() == Some(subagent) => {
                    if let Some(delivery) = update.delivery {
                        return Ok(delivery);
                    }
                }
                Body::UserMessage { .. } => asked = true,
                Body::TurnComplete { .. } => ended |= asked,
                Body::MessageCompleted { .. } => ended = true,
                _ => {}
            }
        }
        if ended {
            return Ok(SubagentDelivery::Unconfirmed {
                reason: "The parent's turn ended before it passed that on".into(),
            });
        }
        query.after = page.cursor;
    }
}

/// Tells the agent to stop a subagent.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct StopSubagent {
    pub(crate) session_id: SessionId,
    pub(crate) subagent_id: String,
}

impl Method for StopSubagent {
    const NAME: &str = "subagents.stop";
    const DONE_IF_REPEATED: Option<ErrorCode> = Some(ErrorCode::SubagentUnavailable);
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        backend.engine.submit(&self.session_id, commands::StopSubagent(self.subagent_id)).await
    }
}
