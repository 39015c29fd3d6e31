//! The form that starts a session: its prompt, its machine, its agent, its directory, and whether it gets a worktree.

use std::{env, path::PathBuf};

use ratatui::{
    Frame,
    crossterm::event::KeyCode,
    layout::{Constraint, Layout, Rect},
};
use supermux_core::{AgentScope, Api, Error, ErrorCode, NewSession, RemoteHost, SendOptions, SessionId};

use super::board::Board;
use crate::{
    terminal::style,
    tui::{editor::Editor, screen::Input, widgets},
};

pub(super) const KEYS: &str = "Enter start · Tab next field · ←→ change · Ctrl-G editor · Esc back";
const ID_WORDS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Prompt,
    Machine,
    Agent,
    Directory,
    Worktree,
}

/// It keeps its choices from one session to the next.
pub(super) struct Form {
    pub(super) prompt: Editor,
    fields: Vec<Field>,
    machines: Vec<String>,
    /// `None` until the form is first opened.
    machine: Option<usize>,
    agents: Vec<String>,
    agent: usize,
    directory: Editor,
    has_worktree: bool,
    focus: usize,
}

/// The definitions, and the agents that are installed. The demo comes last.
pub(super) async fn usable_agents(api: Api) -> Result<Vec<String>, Error> {
    let cwd =
        api.remote_host().map_or_else(|| env::current_dir().unwrap_or_default(), |host| host.absolute("~".as_ref()));
    let mut agents = api.agents().list(cwd).await?;
    agents.retain(|agent| agent.error.is_none() && !agent.command.is_empty() && !agent.missing);
    agents.sort_by_key(|agent| (agent.name == "demo", agent.scope != AgentScope::Harness, agent.name != "claude"));
    Ok(agents.into_iter().map(|agent| agent.name).collect())
}

impl Form {
    pub(super) fn new(boards: &[Board]) -> Self {
        let mut fields = vec![Field::Prompt, Field::Machine, Field::Agent, Field::Directory, Field::Worktree];
        fields.retain(|field| *field != Field::Machine || boards.len() > 1);
        let machines =
            boards.iter().map(|board| board.machine.remote().map_or("here", RemoteHost::name).into()).collect();
        let (prompt, machine, agents, agent, directory, has_worktree, focus) = Default::default();
        Self { prompt, fields, machines, machine, agents, agent, directory, has_worktree, focus }
    }

    pub(super) fn machine(&self) -> usize {
        self.machine.unwrap_or(0)
    }

    /// The directory becomes the current one, or on another machine that of its newest session.
    pub(super) fn choose_machine(&mut self, machine: usize, board: &Board) {
        if self.machine.replace(machine) == Some(machine) {
            return;
        }
        let (host, cwd) = (board.machine.remote(), env::current_dir().unwrap_or_default());
        let newest = board.sessions.values().map(|entry| &entry.session).max_by_key(|session| session.created_at);
        let (directory, is_repository) = match (host, newest) {
            (None, _) => (widgets::short_path(host, &cwd), cwd.ancestors().any(|folder| folder.join(".git").exists())),
            (_, Some(it)) => {
                (widgets::short_path(host, it.repository.as_ref().unwrap_or(&it.cwd)), it.repository.is_some())
            }
            (_, None) => ("~/".into(), false),
        };
        (self.agents, self.directory, self.has_worktree) = (Vec::new(), Editor::default(), is_repository);
        self.directory.edit(Input::Paste(directory));
    }

    pub(super) fn set_agents(&mut self, agents: Vec<String>) {
        self.agent = agents.iter().position(|name| Some(name) == self.agents.get(self.agent)).unwrap_or(0);
        self.agents = agents;
    }

    /// Gives the machine that the input asks for, if it does.
    pub(super) fn input(&mut self, input: Input) -> Option<usize> {
        let (count, machines) = (self.agents.len().max(1), self.machines.len());
        match (input, self.fields[self.focus]) {
            (Input::Key(KeyCode::Tab | KeyCode::Down), _) => self.focus = (self.focus + 1) % self.fields.len(),
            (Input::Key(KeyCode::BackTab | KeyCode::Up), _) => {
                self.focus = (self.focus + self.fields.len() - 1) % self.fields.len()
            }
            (input, Field::Prompt) => self.prompt.edit(input),
            (input, Field::Directory) => self.directory.edit(input),
            (Input::Key(KeyCode::Left), Field::Machine) => return Some((self.machine() + machines - 1) % machines),
            (Input::Key(KeyCode::Right | KeyCode::Char(' ')), Field::Machine) => {
                return Some((self.machine() + 1) % machines);
            }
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
        None
    }

    /// The session and its prompt, or what the form still lacks.
    pub(super) fn submit(&mut self, host: Option<&RemoteHost>) -> Result<(NewSession, String), &'static str> {
        let agent = self.agents.get(self.agent).ok_or("the agents are still being listed")?;
        let typed = PathBuf::from(self.directory.text().trim());
        // Another machine checks its directory when the session is stored.
        let cwd = host
            .map(|host| host.absolute(&typed))
            .or_else(|| directory_here(typed))
            .ok_or("there is no such directory")?;
        if self.prompt.text().trim().is_empty() {
            return Err("the prompt is empty");
        }
        self.focus = 0;
        Ok((NewSession::new(agent, cwd).with_worktree(self.has_worktree), self.prompt.take()))
    }

    /// Draws at the bottom of `area`, and returns the space above.
    pub(super) fn draw(&self, frame: &mut Frame, area: Rect) -> Rect {
        let label =
            |field, name: &str| format!("{} {name:9}", if self.fields[self.focus] == field { '›' } else { ' ' });
        let prompt = self.prompt.lay_out(&label(Field::Prompt, "Prompt"), area.width);
        let directory = self.directory.lay_out(&label(Field::Directory, "Directory"), area.width);
        let heights = [1, prompt.height(), (self.machines.len() > 1).into(), 1, directory.height(), 1];
        let [rest, rule, of_prompt, of_machine, of_agent, of_directory, of_worktree] =
            Layout::vertical([Constraint::Fill(1)].into_iter().chain(heights.map(Constraint::Length))).areas(area);
        widgets::rule(frame, rule, style::STRONG, "New session", "");
        for (field, editor, place) in [(Field::Prompt, prompt, of_prompt), (Field::Directory, directory, of_directory)]
        {
            if self.fields[self.focus] == field { editor.draw(frame, place) } else { editor.draw_idle(frame, place) }
        }
        let choices = |field, name, names: &[String], chosen: usize| {
            let choice = |(at, name)| match at == chosen {
                true => (style::ACTIVITY.bold(), format!("[{name}] ")),
                false => (style::QUIET, format!("{name} ")),
            };
            let shown = names.iter().enumerate().skip(chosen.saturating_sub(3)).map(choice);
            let style = if self.fields[self.focus] == field { style::STRONG } else { style::PLAIN };
            Vec::from_iter([(style, label(field, name) + " ")].into_iter().chain(shown))
        };
        widgets::rich_row(frame, of_machine, &choices(Field::Machine, "Machine", &self.machines, self.machine()));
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

fn directory_here(typed: PathBuf) -> Option<PathBuf> {
    let cwd = typed.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(typed);
    cwd.canonicalize().ok().filter(|cwd| cwd.is_dir())
}

/// The session is named after its prompt, since that is also the name of its branch.
pub(super) async fn start(api: Api, session: NewSession, prompt: String) -> Result<SessionId, Error> {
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
