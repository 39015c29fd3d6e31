//! Reads a session back from the store.

use super::{
    command::Outcome,
    machine::Stored,
    records::{OpenMessage, Runtime},
    services::Services,
    slot::Key,
};
use crate::{
    error::{Error, ErrorCode, Result},
    event::{Body, Event},
    id::SessionId,
    store::Reader,
};

pub(super) fn load(store: &Reader<'_>, id: &SessionId) -> Result<Option<Stored>> {
    let Some((record, seq)) = store.session(id)? else { return Ok(None) };
    let mut runtime: Runtime = store.runtime(id)?.ok_or_else(|| damaged(id, "its runtime"))?;
    rebuild_messages(store, id, &mut runtime.open_messages)?;
    let mut tasks = Vec::new();
    for task in runtime
        .turn
        .iter()
        .flat_map(|turn| &turn.task)
        .chain(runtime.waiting.iter().map(|it| &it.task))
        .chain(&runtime.queue)
    {
        tasks.push(store.task(task)?.zip(store.prompt(task)?).ok_or_else(|| damaged(id, "a task"))?);
    }
    let (requests, subagents) = (store.pending_requests(Some(id))?, store.subagents(id)?);
    Ok(Some(Stored { record, seq, runtime, tasks, requests, subagents }))
}

fn rebuild_messages(store: &Reader<'_>, id: &SessionId, messages: &mut [OpenMessage]) -> Result<()> {
    let Some(mut seq) = messages.iter().map(|open| open.from_seq - 1).min() else { return Ok(()) };
    loop {
        let batches = store.events(id, seq, false)?;
        let Some(last_seq) = batches.last().map(|batch| batch.last_seq) else { return Ok(()) };
        for (line, _) in batches.iter().flat_map(|batch| batch.after(seq)) {
            let event: Event = serde_json::from_str(line).map_err(|_| damaged(id, "an event"))?;
            let (Body::AssistantDelta { text } | Body::ReasoningDelta { text }) = &event.body else { continue };
            let is_its = |open: &&mut OpenMessage| open.speaker == event.subagent_id && open.from_seq <= event.seq;
            if let Some(open) = messages.iter_mut().find(is_its).filter(|_| !event.replay) {
                open.text.push_str(text);
            }
        }
        seq = last_seq;
    }
}

/// What was answered under that key before, or the refusal if that was to other input.
pub(super) async fn stored_outcome(
    services: &Services,
    id: &SessionId,
    key: Option<&Key>,
) -> Result<Option<Result<Outcome>>> {
    let Some(key) = key else { return Ok(None) };
    let (id, name) = (id.clone(), key.name.clone());
    let stored = services.store.read(move |store| store.receipt(&id, &name)).await?;
    let conflict =
        || Error::new(ErrorCode::IdempotencyConflict, format!("key {:?} was used with other input", key.name));
    Ok(stored.map(|(outcome, digest)| if digest == key.digest { Ok(outcome) } else { Err(conflict()) }))
}

fn damaged(id: &SessionId, what: &str) -> Error {
    Error::new(ErrorCode::InvalidSessionRecord, format!("session {id} is damaged: {what} cannot be read"))
}
