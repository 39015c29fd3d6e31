//! Reading and changing a session's context.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Method, keys};
use crate::{
    context::{Context, ContextPatch, ContextUpdate, Resolved, Sealed},
    error::{Error, ErrorCode, Result},
    id::SessionId,
    session::{Command, ContextChange, Engine, Letter, Services, SessionRecord},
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
    type Output = Context;

    async fn run(self, engine: &Arc<Engine>) -> Result<Context> {
        let SessionRecord { snapshot, instructions, .. } = engine.record(&self.session_id).await?;
        let read = |name: String| Sealed::read(&engine.services.state, &self.session_id, &name).map(|file| file.text);
        Ok(Context { instructions: instructions.into_iter().map(read).collect::<Result<_>>()?, ..snapshot.context })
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

    async fn run(mut self, engine: &Arc<Engine>) -> Result<ContextUpdate> {
        self.patch.add.check()?;
        let files = self.patch.add.seal(&engine.services.secrets);
        let key = keys::bind(self.key.take(), Self::NAME, &self)?;
        let id = &self.session_id;
        let outcome = loop {
            if let Some(outcome) = engine.stored_outcome(id, key.as_ref()).await? {
                break outcome?;
            }
            engine.wait_until(id, |now| !now.updating_context).await?;
            let (record, services) = (engine.record(id).await?, engine.services.clone());
            let (patch, files) = (self.patch.clone(), files.clone());
            let change = blocking(move || plan(&services, record, &patch, &files)).await?;
            match engine.submit(id, Letter::from(Command::ChangeContext(Box::new(change))).with_key(key.clone())).await
            {
                // Another update came first.
                Err(error) if error.code == ErrorCode::SessionBusy => {}
                outcome => break outcome?,
            }
        };
        engine.redeemed(id, outcome).await
    }

    fn leave_process(&mut self) {
        keys::ensure(&mut self.key);
    }
}

fn plan(services: &Services, record: SessionRecord, patch: &ContextPatch, files: &[Sealed]) -> Result<ContextChange> {
    let (shared, snapshot) = (&services.context, &record.snapshot);
    shared.require_servers(&patch.add)?;
    let (given, policy, running) = (shared.given_to(&record), shared.policy_of(&record), snapshot.agent_pid.is_some());
    let running = running || (snapshot.state.is_open() && !snapshot.capabilities.detach);
    // A new process could not take the conversation up.
    let patch = &ContextPatch { never_reload: patch.never_reload || !snapshot.capabilities.resume, ..patch.clone() };
    let plan = patch.plan(&snapshot.context, &given, &snapshot.capabilities.context, policy, running)?;
    files.iter().try_for_each(|file| file.save(&services.state, &snapshot.session_id))?;
    let ContextPatch { never_reload, hold_on_cache_impact, .. } = *patch;
    Ok(ContextChange { before: record.snapshot.context, plan, never_reload, hold_on_cache_impact })
}

/// Gives a record that own context, if its agent can take it. The files wait in the record.
pub(super) fn set_context(services: &Services, record: &mut SessionRecord, mut own: Context) -> Result<()> {
    own.check()?;
    let instructions = std::mem::take(&mut own.instructions);
    record.unsaved.extend(own.seal(&services.secrets));
    record.snapshot.context = Context::default().followed_by(&own);
    let all = Context { instructions, ..services.context.merged_with(record) };
    services.context.require_servers(&all)?;
    if let Some(file) = all.joined_instructions().map(|text| Sealed::new(&services.secrets, text)) {
        record.instructions = Some(file.name.clone());
        record.unsaved.push(file);
    }
    Resolved::new(all, &record.snapshot.capabilities.context)?.under(services.context.policy_of(record)).map(drop)
}

/// Checks a context that is to replace a stored session's, and saves its files.
pub(super) async fn replacement(engine: &Engine, id: &SessionId, context: Context) -> Result<Context> {
    context.refuse_instructions()?;
    let mut record = engine.record(id).await?;
    let before = record.snapshot.context.clone();
    set_context(&engine.services, &mut record, context)?;
    if record.snapshot.context != before && record.conversation.saved && !record.snapshot.capabilities.resume {
        return Err(Error::unsupported("take another context, for that needs a new process on its conversation"));
    }
    record.unsaved.iter().try_for_each(|file| file.save(&engine.services.state, id))?;
    Ok(record.snapshot.context)
}
