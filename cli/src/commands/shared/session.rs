//! What the commands that create a session share: its options, the question about trust, and printing its id.

use std::path::PathBuf;

use clap::Args;
use supermux_core::{Approve, Client, NewSession, Session};

use super::{
    context::NewContext,
    values::{command_words, one_of},
};
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::{ask::Keyboard, style, waiting::Waiting},
};

#[derive(Args)]
#[command(next_help_heading = "Options of the session")]
pub(crate) struct SessionOptions {
    /// Its id: 1 to 128 letters, digits, _ or - [default: a new one]
    #[arg(long)]
    pub(crate) id: Option<String>,
    /// Where the agent works [default: here; needed with --host]
    #[arg(long, value_name = "DIR")]
    pub(crate) cwd: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) worktree: WorktreeOptions,
    /// Allow a working directory that contains the state directory
    #[arg(long)]
    pub(crate) allow_state_in_cwd: bool,
    /// Trust the repository for this session only: its hooks, servers and allow rules apply
    #[arg(long)]
    pub(crate) trust: bool,
    /// Replace the agent's executable; split into words as a shell would, and run without one
    #[arg(long, value_name = "PROGRAM ARGS")]
    pub(crate) command: Option<String>,
    #[command(flatten)]
    pub(crate) model: ModelOptions,
    /// Which requests are allowed for you; all but `ask`, the default, deny the rest and decline questions
    #[arg(long, value_parser = one_of::<Approve>(&["ask", "reads", "all", "none"]))]
    pub(crate) approve: Option<Approve>,
    /// The agent's own mode or sandbox, such as plan or read-only
    #[arg(long, value_name = "MODE")]
    pub(crate) permissions: Option<String>,
    /// The account to run on [default: the agent's own login]
    #[arg(long, value_name = "ID")]
    pub(crate) account: Option<String>,
    /// Also store the agent's frames that make no event, for `events --native`
    #[arg(long)]
    pub(crate) all_frames: bool,
    #[command(flatten)]
    pub(crate) context: NewContext,
}

#[derive(Args)]
pub(crate) struct WorktreeOptions {
    /// Work in a Git worktree of its own, on the branch supermux/ID
    #[arg(long)]
    pub(crate) worktree: bool,
    /// The branch, tag or commit that the worktree begins at
    #[arg(long, value_name = "REF")]
    pub(crate) base: Option<String>,
}

#[derive(Args)]
pub(crate) struct ModelOptions {
    /// The model, as the agent names it
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// The reasoning effort, as the agent names it
    #[arg(long)]
    pub(crate) effort: Option<String>,
    /// The service tier, such as fast
    #[arg(long, alias = "service-tier")]
    pub(crate) tier: Option<String>,
}

/// A new session's options, checked before connecting. [`Self::complete`] adds what needs the coordinator.
pub(crate) struct SessionDraft {
    session: NewSession,
    permissions: Option<String>,
}

impl SessionDraft {
    pub(crate) async fn new(context: &Context, agent: String, options: SessionOptions) -> Result<Self> {
        let mut session = NewSession::new(agent, context.directory(options.cwd.as_deref(), "--cwd").await?);
        let machine = context.paths().await?;
        session.id = options.id.as_deref().map(str::parse).transpose()?;
        session.command =
            options.command.as_deref().map(|line| command_words(machine, "--command", line)).transpose()?;
        session.allow_state_in_cwd = options.allow_state_in_cwd;
        (session.worktree, session.base) = (options.worktree.worktree, options.worktree.base);
        session.configuration.model = options.model.model;
        session.configuration.reasoning_effort = options.model.effort;
        session.configuration.service_tier = options.model.tier;
        (session.context, session.context_policy) = (options.context.read(machine)?, options.context.context_policy);
        (session.approve, session.trust, session.all_frames) = (options.approve, options.trust, options.all_frames);
        session.account = options.account.as_deref().map(Into::into);
        session.group = context.global.group();
        Ok(Self { session, permissions: options.permissions })
    }

    pub(crate) async fn complete(mut self, client: &Client) -> Result<NewSession> {
        if let Some(text) = &self.permissions {
            let NewSession { agent, cwd, .. } = &self.session;
            let known = client.agents().list(cwd).await?;
            let named = |name: &str| known.iter().find(|it| it.name == name && it.error.is_none());
            let found =
                named(agent).or_else(|| named(&format!("repo:{agent}"))).or_else(|| named(&format!("global:{agent}")));
            let harness = found.map_or(agent, |found| &found.harness);
            self.session.permissions = Some(client.agents().parse_permissions(harness, text).await?);
        }
        Ok(self.session)
    }
}

/// On a terminal, asks whether to trust a repository whose files would be left out, and stores the answer.
pub(crate) async fn ask_for_trust(
    context: &mut Context,
    client: &Client,
    session: &NewSession,
    prompt_took_stdin: bool,
) -> Result<()> {
    let keyboard = Keyboard::find(prompt_took_stdin).filter(|it| it.is_foreground() && !context.output.is_json());
    let Some(keyboard) = keyboard else { return Ok(()) };
    // Whatever is wrong with the session is reported when it is created.
    let Ok(Some(question)) = client.trust().question(session.clone()).await else { return Ok(()) };
    let _asking = Waiting::silently();
    context.output.note(style::NOTICE, "These files can run programs and allow things in your name:")?;
    question.files.iter().try_for_each(|file| context.output.note(style::PLAIN, &format!("  {file:?}")))?;
    let otherwise = if question.required { "the agent cannot start" } else { "the agent goes without them" };
    for folder in question.folders {
        match keyboard.confirm(&mut context.output, &format!("Trust {folder:?}? If not, {otherwise}.")).await? {
            true => client.trust().add(folder).await?,
            false => client.trust().decline(folder).await?,
        };
    }
    Ok(())
}

/// The new session's id is the command's result.
pub(crate) async fn print_new_session(context: &mut Context, session: &Session) -> Result {
    if context.output.is_json() {
        context.output.json("session", &session.snapshot().await?)?;
    } else {
        context.output.line(style::PLAIN, session.id().as_str())?;
    }
    Ok(Exit::Done)
}
