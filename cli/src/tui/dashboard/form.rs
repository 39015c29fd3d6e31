//! The form that starts a session: its prompt, its agent, its directory, and whether it gets a worktree.

use std::{env, path::PathBuf};

use ratatui::{
    Frame,
    crossterm::event::KeyCode,
    layout::{Constraint, Layout, Rect},
};
use supermux_core::{AgentScope, Api, Error, ErrorCode, NewSession, SendOptions, SessionId};

use crate::{
    client::programs::{is_installed, require_installed},
    terminal::style,
    tui::{editor::Editor, screen::Input, widgets},
};

pub(super) const KEYS: &str = "Enter start · Tab next field · ←→ change · Ctrl-G editor · Esc back";
const ID_WORDS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Prompt,
    Agent,
    Directory,
    Worktree,
}

const FIELDS: [Field; 4] = [Field::Prompt, Field::Agent, Field::Directory, Field::Worktree];

/// It keeps its choices from one session to the next.
pub(super) struct Form {
    pub(super) prompt: Editor,
    agents: Vec<String>,
    agent: usize,
    directory: Editor,
    has_worktree: bool,
    focus: usize,
}

/// The definitions, and the agents that are installed. The demo comes last.
pub(super) async fn usable_agents(api: Api) -> Result<Vec<String>, Error> {
    let mut agents = api.agents().list(env::current_dir().unwrap_or_default()).await?;
    agents.retain(|agent| agent.error.is_none() && agent.command.first().is_some_and(|program| is_installed(program)));
    agents.sort_by_key(|agent| (agent.name == "demo", agent.scope != AgentScope::Harness, agent.name != "claude"));
    Ok(agents.into_iter().map(|agent| agent.name).collect())
}

impl Form {
    pub(super) fn new() -> Self {
        let (cwd, mut directory) = (env::current_dir().unwrap_or_default(), Editor::default());
        directory.edit(Input::Paste(widgets::short_path(&cwd)));
        let has_worktree = cwd.ancestors().any(|folder| folder.join(".git").exists());
        Self { prompt: Editor::default(), agents: Vec::new(), agent: 0, directory, has_worktree, focus: 0 }
    }

    pub(super) fn set_agents(&mut self, agents: Vec<String>) {
        self.agent = agents.iter().position(|name| Some(name) == self.agents.get(self.agent)).unwrap_or(0);
        self.agents = agents;
    }

    pub(super) fn input(&mut self, input: Input) {
        let count = self.agents.len().max(1);
        match (input, FIELDS[self.focus]) {
            (Input::Key(KeyCode::Tab | KeyCode::Down), _) => self.focus = (self.focus + 1) % FIELDS.len(),
            (Input::Key(KeyCode::BackTab | KeyCode::Up), _) => {
                self.focus = (self.focus + FIELDS.len() - 1) % FIELDS.len()
            }
            (input, Field::Prompt) => self.prompt.edit(input),
            (input, Field::Directory) => self.directory.edit(input),
            (Input::Key(KeyCode::Left), Field::Agent) => self.agent = (self.agent + count - 1) % count,
            (Input::Key(KeyCode::Right | KeyCode::Char(' ')), Field::Agent) => self.agent = (self.agent + 1) % count,
            (Input::Key(KeyCode::Char(letter)), Field::Agent) => {
                let mut after = (1..=count).map(|step| (self.agent + step) % count);
                self.agent = after
                    .find(|at| self.agents.get(*at).is_some_and(|name| name.starts_with(letter)))
                    .unwrap_or(self.agent);
            }
            (Input::Key(KeyCode::Left | KeyCode::Right | KeyCode::Char(' ')), Field::Worktree) => {
                self.has_worktree ^= true
            }
            _ => {}
        }
    }

    /// The session and its prompt, or what the form still lacks.
    pub(super) fn submit(&mut self) -> Result<(NewSession, String), &'static str> {
        let agent = self.agents.get(self.agent).ok_or("the agents are still being listed")?;
        let typed = PathBuf::from(self.directory.text().trim());
        let cwd = typed.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(typed);
        let cwd = cwd.canonicalize().ok().filter(|cwd| cwd.is_dir()).ok_or("there is no such directory")?;
        if self.prompt.text().trim().is_empty() {
            return Err("the prompt is empty");
        }
        self.focus = 0;
        Ok((NewSession::new(agent, cwd).with_worktree(self.has_worktree), self.prompt.take()))
    }

    /// Draws at the bottom of `area`, and returns the space above.
    pub(super) fn draw(&self, frame: &mut Frame, area: Rect) -> Rect {
        let label = |field, name: &str| format!("{} {name:9}", if FIELDS[self.focus] == field { '›' } else { ' ' });
        let prompt = self.prompt.lay_out(&label(Field::Prompt, "Prompt"), area.width);
        let directory = self.directory.lay_out(&label(Field::Directory, "Directory"), area.width);
        let [a, b, c, d, e] = [1, prompt.height(), 1, directory.height(), 1].map(Constraint::Length);
        let [rest, rule, of_prompt, of_agent, of_directory, of_worktree] =
            Layout::vertical([Constraint::Fill(1), a, b, c, d, e]).areas(area);
        widgets::rule(frame, rule, style::STRONG, "New session", "");
        for (field, editor, place) in [(Field::Prompt, prompt, of_prompt), (Field::Directory, directory, of_directory)]
        {
            if FIELDS[self.focus] == field { editor.draw(frame, place) } else { editor.draw_idle(frame, place) }
        }
        let choices = |field, name, names: &[String], chosen: usize| {
            let choice = |(at, name)| match at == chosen {
                true => (style::ACTIVITY.bold(), format!("[{name}] ")),
                false => (style::QUIET, format!("{name} ")),
            };
            let shown = names.iter().enumerate().skip(chosen.saturating_sub(3)).map(choice);
            let style = if FIELDS[self.focus] == field { style::STRONG } else { style::PLAIN };
            Vec::from_iter([(style, label(field, name) + " ")].into_iter().chain(shown))
        };
        widgets::rich_row(frame, of_agent, &choices(Field::Agent, "Agent", &self.agents, self.agent));
        let answers = ["yes".to_owned(), "no".to_owned()];
        widgets::rich_row(
            frame,
            of_worktree,
            &choices(Field::Worktree, "Worktree", &answers, (!self.has_worktree).into()),
        );
        rest
    }
}

/// The session is named after its prompt, since that is also the name of its branch.
pub(super) async fn start(api: Api, session: NewSession, prompt: String) -> Result<SessionId, Error> {
    require_installed(&api, &session).await?;
    let words = prompt.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = format!("{:.20}", Vec::from_iter(words.take(ID_WORDS)).join("-").to_ascii_lowercase());
    let name = name.trim_end_matches('-');
    let run = async |session| {
        Ok(api.sessions().run(session, prompt.as_str(), SendOptions::default()).await?.receipt.session_id)
    };
    for id in [name.to_owned()]
        .into_iter()
        .chain((2..10).map(|number| format!("{name}-{number}")))
        .filter(|_| !name.is_empty())
    {
        match run(session.clone().with_id(id.parse()?)).await {
            // The name is taken: by a session, or by the branch of one that was forgotten.
            Err(Error { code: ErrorCode::SessionExists | ErrorCode::WorktreeFailed, .. }) => {}
            outcome => return outcome,
        }
    }
    run(session).await
}
