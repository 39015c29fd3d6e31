//! Reading and changing a session's context.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Method, keys};
use crate::{
    context::{Context, ContextPatch, ContextUpdate, Resolved, Sealed},
    error::{Error, ErrorCode, Result},
    id::SessionId,
    methods::Backend,
    session::{Envelope, Launcher, SessionRecord, commands::ChangeContext},
    store::blocking,
};

/// A session's own context, with the instructions that it was created with.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetContext {
    pub(crate) session_id: SessionId,
}

impl Method for GetContext {
    const NAME: &str = "context.get";
    const READS: bool = true;
    type Output = Context;

    async fn run(self, backend: &Arc<Backend>) -> Result<Context> {
        let SessionRecord { context, instructions, .. } = backend.engine.record(&self.session_id).await?;
        let read = backend.with_files(move |launcher| {
            instructions.iter().map(|name| Ok(Sealed::read(&launcher.state, &self.session_id, name)?.text)).collect()
        });
        Ok(Context { instructions: read.await?, ..context })
    }
}

/// Changes a session's own context, and waits until its agent has the change.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct UpdateContext {
    pub(crate) session_id: SessionId,
    pub(crate) patch: ContextPatch,
    pub(crate) key: Option<String>,
}

impl Method for UpdateContext {
    const NAME: &str = "context.update";
    type Output = ContextUpdate;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<ContextUpdate> {
        self.patch.add.check()?;
        let files = self.patch.add.seal(&backend.launcher.secrets);
        let key = keys::bind(self.key.take(), Self::NAME, &self)?;
        let id = &self.session_id;
        let ticket = loop {
            if let Some(ticket) = backend.engine.stored_reply(id, key.as_ref()).await? {
                break ticket;
            }
            backend.engine.wait_until(id, |now| !now.updating_context).await?;
            let (record, launcher) = (backend.engine.record(id).await?, backend.launcher.clone());
            let (patch, files) = (self.patch.clone(), files.clone());
            let change = blocking(move || plan(&launcher, record, &patch, &files)).await?;
            match backend.engine.submit(id, Envelope::from(change).with_key(key.clone())).await {
                // Another update came first.
                Err(error) if error.code == ErrorCode::SessionBusy => {}
                outcome => break outcome?,
            }
        };
        backend.engine.result_of(id, ticket).await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }
}

fn plan(launcher: &Launcher, record: SessionRecord, patch: &ContextPatch, files: &[Sealed]) -> Result<ChangeContext> {
    let shared = &launcher.context;
    shared.require_servers(&patch.add)?;
    let (given, policy, running) = (shared.given_to(&record), shared.policy_of(&record), record.agent_pid.is_some());
    let running = running || (record.state.is_open() && !record.capabilities.detach);
    // A new process could not take the conversation up.
    let patch = &ContextPatch { never_reload: patch.never_reload || !record.capabilities.resume, ..patch.clone() };
    let plan = patch.plan(&record.context, &given, &record.capabilities.context, policy, running)?;
    files.iter().try_for_each(|file| file.save(&launcher.state, &record.session_id))?;
    let ContextPatch { never_reload, hold_on_cache_impact, .. } = *patch;
    Ok(ChangeContext { before: record.context, plan, never_reload, hold_on_cache_impact })
}

/// Gives a record that own context, if its agent can take it. The files wait in the record.
pub(super) fn set_context(launcher: &Launcher, record: &mut SessionRecord, mut own: Context) -> Result<()> {
    own.check()?;
    let instructions = std::mem::take(&mut own.instructions);
    record.unsaved.extend(own.seal(&launcher.secrets));
    record.context = Context::default().followed_by(&own);
    let all = Context { instructions, ..launcher.context.merged_with(record) };
    launcher.context.require_servers(&all)?;
    if let Some(file) = all.joined_instructions().map(|text| Sealed::new(&launcher.secrets, text)) {
        record.instructions = Some(file.name.clone());
        record.unsaved.push(file);
    }
    Resolved::new(all, &record.capabilities.context)?.under(launcher.context.policy_of(record)).map(drop)
}

/// Checks a context that is to replace a stored session's, and saves its files.
pub(super) async fn replacement(backend: &Backend, id: &SessionId, context: Context) -> Result<Context> {
    context.refuse_instructions()?;
    let mut record = backend.engine.record(id).await?;
    let check = backend.with_files(move |launcher| {
        let before = record.context.clone();
        set_context(launcher, &mut record, context)?;
        if record.context != before && record.conversation.saved && !record.capabilities.resume {
            return Err(Error::unsupported("take another context, for that needs a new process on its conversation"));
        }
        record.unsaved.iter().try_for_each(|file| file.save(&launcher.state, &record.session_id))?;
        Ok(record.context)
    });
    check.await
}
