//! A session on a copy of another's conversation: made by the same agent, or handed to another as text.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Backend, Method,
    creation::{Creation, Origin, launch, record_as_given},
    keys,
    worktrees::{self, Relative, with_worktree},
};
use crate::{
    context::{Context, Sealed},
    driver::ForkPoint,
    error::{Error, Result},
    event::{Event, MarkdownExport, TaskState},
    id::{SessionId, TaskId},
    model::{Environment, ForkOptions, NewSession, SessionSnapshot},
    session::{Launcher, SessionRecord, SignIn, TaskRecord, busy, check_workdir, commands},
    settings::check_name,
};

/// Of a longer conversation, another agent gets the end.
const MAX_HANDOVER_BYTES: usize = 200 << 10;

/// Creates a session on a copy of another's conversation.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ForkSession {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) options: ForkOptions,
    pub(crate) key: Option<String>,
}

impl Method for ForkSession {
    const NAME: &str = "sessions.fork";
    type Output = SessionSnapshot;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        let environment = self.options.environment.take();
        let key = keys::bind(self.key.take(), Self::NAME, &self)?;
        let id = keys::session_id(self.options.id.take(), key.as_ref())?;
        let record = forked_record(backend, &id, &self.session_id, self.options).await;
        let (record, environment) = match (record, environment) {
            (Ok(record), Some(chosen)) if chosen.is_chosen() => {
                (Ok(SessionRecord { own_environment: true, ..record }), Some(chosen))
            }
            (Ok(record), _) if record.own_environment => (Ok(record), backend.engine.environment_of(&self.session_id)),
            as_given => as_given,
        };
        let source = backend.engine.record(&self.session_id).await.ok().and_then(|source| source.worktree);
        let record = with_worktree(backend, record, Relative::ForkSource(source), environment.as_ref()).await;
        launch(backend, Creation { id, record, key, environment }).await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.options.environment)
    }
}

async fn forked_record(
    backend: &Backend,
    id: &SessionId,
    source: &SessionId,
    mut options: ForkOptions,
) -> Result<SessionRecord> {
    // A detached source may have gone on since it was last stored.
    backend.engine.submit(source, commands::Attach).await?;
    let record = backend.engine.record(source).await?;
    options.context.iter().try_for_each(Context::refuse_instructions)?;
    if options.agent.is_none() && !record.capabilities.fork {
        return Err(Error::unsupported("fork a conversation; name an agent to take it over as text (--agent)"));
    }
    if options.at.is_some() && options.agent.is_some() {
        return Err(Error::invalid_input("another agent takes over the whole conversation, and not one up to a turn"));
    }
    if options.at.is_some() && !record.capabilities.fork_at {
        return Err(Error::unsupported("fork at an earlier turn"));
    }
    if record.turn_id.is_some() || record.active_task_id.is_some() || !record.queued.is_empty() {
        return Err(busy(source));
    }
    if let Some(at) = options.at.take() {
        options.at = Some(bookmark_of(backend, source, at).await?);
    }
    let handover = if options.agent.is_some() { handover_of(backend, &record).await? } else { None };
    let id = id.clone();
    backend.with_files(move |launcher| Ok(SessionRecord { handover, ..copy_of(launcher, &id, record, options)? })).await
}

async fn handover_of(backend: &Backend, source: &SessionRecord) -> Result<Option<String>> {
    let id = source.session_id.clone();
    let read = backend.store.read(move |store| {
        let (mut export, mut text, mut is_cut, mut seq) = (MarkdownExport::default(), String::new(), false, 0);
        loop {
            let batches = store.events(&id, seq, false)?;
            let Some(last) = batches.last() else { return Ok((text, is_cut)) };
            let events = batches.iter().flat_map(|batch| batch.after(seq));
            text.extend(
                events.filter_map(|(line, _)| serde_json::from_str::<Event>(line).ok()).map(|it| export.push(&it)),
            );
            let excess = text.ceil_char_boundary(text.len().saturating_sub(MAX_HANDOVER_BYTES));
            text.drain(..excess);
            (is_cut, seq) = (is_cut || excess > 0, last.last_seq);
        }
    });
    let (text, is_cut) = read.await?;
    let (agent, part) = (&source.agent, if is_cut { "the end of its conversation" } else { "its conversation" });
    Ok((!text.is_empty()).then(|| {
        format!(
            "[supermux] You take over from another agent, {agent}. Here is {part} with the user. All of that has happened \
             already; the user's next request follows it.\n\n<conversation>\n{text}\n</conversation>"
        )
    }))
}

fn copy_of(launcher: &Launcher, id: &SessionId, record: SessionRecord, options: ForkOptions) -> Result<SessionRecord> {
    let ForkOptions { agent, at, context, cwd, worktree, base, .. } = options;
    let wanted_worktree = worktrees::wanted(worktree, base)?;
    let files = record.sealed_names().map(|name| Sealed::read(&launcher.state, &record.session_id, name));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    let (mut origin, SignIn { account, auth_profile }) = (Origin::of(launcher, &record), record.sign_in());
    let SessionRecord { conversation, bookmark, allow_state_in_cwd, instructions, team, .. } = record;
    let cwd = cwd.map(|cwd| check_workdir(&cwd, launcher.state.path(), allow_state_in_cwd)).transpose()?;
    let cwd = cwd.filter(|cwd| *cwd != record.cwd);
    let moves = cwd.is_some() || wanted_worktree.is_some();
    if moves && agent.is_none() && !record.capabilities.fork_cwd {
        return Err(Error::unsupported("fork a conversation into another directory"));
    }
    let source_cwd = moves.then(|| record.cwd.clone());
    let fork_of = match conversation.id.filter(|_| conversation.saved) {
        // Some agents copy only when the fork gets its first prompt. By then the source may have gone on.
        Some(id) => {
            Some(ForkPoint { id, at: at.or(bookmark.filter(|_| record.capabilities.fork_at)), cwd: source_cwd })
        }
        None => conversation.fork_of.map(|inherited| ForkPoint {
            at: at.or(inherited.at),
            id: inherited.id,
            cwd: inherited.cwd.or(source_cwd),
        }),
    };
    let mut like_source = NewSession {
        command: record.command,
        configuration: record.configuration,
        permissions: record.permissions,
        context: context.unwrap_or(record.context),
        context_policy: record.context_policy,
        approve: Some(record.approve),
        retry: record.retry,
        on_limit: record.on_limit,
        account,
        auth_profile,
        group: record.group,
        metadata: record.metadata,
        all_frames: record.all_frames,
        allow_state_in_cwd,
        ..NewSession::new(record.agent, cwd.unwrap_or(record.cwd))
    };
    let is_same_agent = agent.is_none();
    if let Some(agent) = agent {
        let config = launcher.config(origin.config_file.as_ref())?;
        origin.named_acp = config.named_acp(&agent);
        let NewSession { agent, command, configuration, permissions, account, .. } =
            config.complete(NewSession { approve: like_source.approve, ..NewSession::new(agent, "") });
        like_source =
            NewSession { agent, command, configuration, permissions, account, auth_profile: None, ..like_source };
    }
    let team = files.iter().find(|file| team.as_ref() == Some(&file.name)).cloned();
    let mut fork =
        SessionRecord { instructions, wanted_worktree, ..record_as_given(launcher, id, like_source, team, origin)? };
    fork.definition = record.definition;
    if is_same_agent {
        (fork.conversation.fork_of, fork.conversation.lacks_instructions) = (fork_of, conversation.lacks_instructions);
    } else if fork.team.is_none() {
        fork.definition = None;
    }
    files.retain(|file| fork.sealed_names().any(|name| name == file.name));
    fork.unsaved.extend(files);
    Ok(fork)
}

/// `at` is a task of the session, or else the agent's own name for a turn.
async fn bookmark_of(backend: &Backend, session: &SessionId, at: String) -> Result<String> {
    check_name("turn's id", &at)?;
    let id = TaskId::from(at.as_str());
    let Some(task) = backend.store.read(move |store| store.task::<TaskRecord>(&id)).await? else {
        return Ok(at);
    };
    let usable = task.session_id == *session && task.state == TaskState::Completed;
    let refusal = || Error::invalid_input(format!("{at} is not a task that session {session} has completed"));
    task.bookmark.filter(|_| usable).ok_or_else(refusal)
}
