//! The view of one session: its conversation, a progress line, and an editor for the next prompt.
//!
//! When the agent asks something, an answer panel takes the editor's place.

use anstyle::Style;
use futures_util::TryStreamExt;
use ratatui::{
    Frame,
    crossterm::event::KeyCode,
    layout::{Constraint, Layout, Rect},
};
use supermux_core::{
    Api, Delivery, Error, EventQuery, RemoteHost, RequestId, Session, SessionFilter, SessionId, SessionSnapshot,
    event::{Body, Request, SessionState, SlashCommand, TaskState},
};
use tokio::time::{Instant, sleep};

use super::{
    answer_panel::AnswerPanel,
    calls::BackgroundCalls,
    composer::{Composer, Sources},
    follower::Follower,
    loading::Loading,
    screen::{Input, Screen},
    widgets,
};
use crate::{
    client::live::SessionStatus,
    failure::{Exit, Result},
    terminal::{progress, sessions, style, table::name, tasks, writer::Form},
};

/// An agent lists its slash commands as it starts, so among this many events.
const FIRST_EVENTS: u64 = 200;

/// How the user has left the view.
pub(crate) struct Left {
    pub(crate) exit: Exit,
    pub(crate) session: SessionId,
    pub(super) is_busy: bool,
}

impl Left {
    pub(crate) fn remark(&self) -> String {
        if self.is_busy { format!("{} goes on working", self.session) } else { "nothing was stopped by leaving".into() }
    }
}

enum Step {
    Leave(Exit),
    OpenEditor,
}

pub(super) async fn run(
    screen: &mut Screen,
    calls: &mut BackgroundCalls,
    api: &Api,
    session: &SessionSnapshot,
    group: Option<String>,
) -> Result<Left> {
    let mut view = View::new(api, session, group.clone(), calls);
    let mut trouble = api.remote_host().map(RemoteHost::trouble);
    loop {
        view.choose_request();
        if view.status().is_some() {
            screen.announce(view.requests().map(|request| request.id.to_string()).collect())?;
        }
        screen.draw(|frame| view.draw(frame))?;
        let is_moving =
            (view.is_busy() && view.answering.is_none()) || view.status().is_none() || view.calls.oldest().is_some();
        tokio::select! {
            biased;
            input = screen.input() => match view.input(input?) {
                Some(Step::Leave(exit)) => {
                    let is_busy = view.is_busy() || view.calls.oldest().is_some();
                    return Ok(Left { exit, session: view.follower.session.id().clone(), is_busy });
                }
                Some(Step::OpenEditor) => view.edit_prompt(screen)?,
                None => {}
            },
            outcome = view.calls.next() => if outcome.error.is_some() {
                view.answered.clear();
                view.composer.editor.edit(Input::Paste(outcome.unsent.unwrap_or_default()));
            },
            next = view.next.done() => match next? {
                Some(session) => view = View::new(api, &session, group.clone(), view.calls),
                None => view.calls.remark = Some((style::NOTICE, "no other session is open".into())),
            },
            files = view.loading_files.done() => {
                view.files = Some(files.unwrap_or_default());
                view.compose(None);
            }
            commands = view.loading_commands.done() => {
                view.follower.conversation.commands.get_or_insert(commands.unwrap_or_default());
                view.compose(None);
            }
            Some(()) = async { trouble.as_mut()?.changed().await.ok() } => {
                view.calls.remark = trouble.as_ref().and_then(|words| Some((style::NOTICE, words.borrow().clone()?)));
            }
            news = view.follower.advance() => news?,
            () = sleep(progress::SPINNER_STEP), if is_moving => {}
        }
    }
}

/// The first after that one which waits for the user, or else the first that is open.
async fn next_session(api: Api, group: Option<String>, current: SessionId) -> Result<Option<SessionSnapshot>, Error> {
    let mut filter = SessionFilter::default().with_closed_limit(0);
    filter.group = group;
    let mut open: Vec<_> = api.sessions().list(filter).try_collect().await?;
    let at = open.iter().position(|session| session.session_id == current).unwrap_or(0);
    open.rotate_left(at);
    open.retain(|session| session.session_id != current && !session.detached);
    Ok(open.iter().find(|session| session.pending_requests > 0).or(open.first()).cloned())
}

async fn first_commands(session: Session) -> Result<Vec<SlashCommand>, Error> {
    let (mut events, mut found) = (session.events(EventQuery::default()), Vec::new());
    while let Some(event) = events.next().await?.filter(|event| event.seq <= FIRST_EVENTS) {
        if let Body::CommandsUpdate { commands, .. } = event.body {
            found = commands;
        }
    }
    Ok(found)
}

struct View<'a> {
    api: &'a Api,
    group: Option<String>,
    calls: &'a mut BackgroundCalls,
    opened: Instant,
    follower: Follower,
    composer: Composer,
    files: Option<Vec<String>>,
    loading_files: Loading<Vec<String>>,
    loading_commands: Loading<Vec<SlashCommand>>,
    next: Loading<Option<SessionSnapshot>>,
    /// How the next prompt meets a running task.
    delivery: Delivery,
    answering: Option<AnswerPanel>,
    /// The requests whose answers are on their way.
    answered: Vec<RequestId>,
}

impl<'a> View<'a> {
    fn new(api: &'a Api, session: &SessionSnapshot, group: Option<String>, calls: &'a mut BackgroundCalls) -> Self {
        Self {
            api,
            group,
            calls,
            opened: Instant::now(),
            follower: Follower::new(api, session),
            composer: Composer::default(),
            files: None,
            loading_files: Loading::default(),
            loading_commands: Loading::default(),
            next: Loading::default(),
            delivery: Delivery::Queue,
            answering: None,
            answered: Vec::new(),
        }
    }

    fn status(&self) -> Option<&SessionStatus> {
        self.follower.status.as_deref()
    }

    /// A request never takes the keyboard from a prompt that is half typed.
    fn choose_request(&mut self) {
        if let Some(status) = &self.follower.status {
            self.answered.retain(|id| status.requests.iter().any(|request| request.id == *id));
        }
        if !self.answering.as_ref().is_some_and(|shown| self.requests().any(|it| it.id == shown.request().id)) {
            let next = self.requests().next().filter(|_| self.composer.editor.is_empty()).cloned();
            self.answering = next.map(AnswerPanel::new);
        }
    }

    fn requests(&self) -> impl Iterator<Item = &Request> {
        let listed = self.status().into_iter().flat_map(|status| &status.requests);
        listed.filter(|it| !self.answered.contains(&it.id) && !self.follower.conversation.settled.contains(&it.id))
    }

    fn is_busy(&self) -> bool {
        self.follower.conversation.running.is_some()
            || self.status().is_some_and(|status| {
                matches!(status.session.state, SessionState::Starting | SessionState::Running | SessionState::Waiting)
                    || status.task.as_ref().is_some_and(|task| task.state == TaskState::Waiting)
            })
    }

    fn input(&mut self, input: Input) -> Option<Step> {
        if input == Input::Redraw {
            return None;
        }
        self.calls.remark = None;
        if self.answering.as_mut().is_some_and(|it| it.scroll(&input)) || self.follower.scroll(&input) {
            return None;
        }
        let (session, is_empty) =
            (self.follower.status.as_ref().map(|it| &it.session), self.composer.editor.is_empty());
        match (input, &mut self.answering) {
            (Input::Ctrl('c') | Input::Key(KeyCode::Esc), _) if !is_empty => drop(self.composer.take()),
            (Input::Ctrl('c'), _) => return Some(Step::Leave(Exit::CtrlC)),
            (Input::Ctrl('d') | Input::Key(KeyCode::Esc), _) if is_empty => return Some(Step::Leave(Exit::Done)),
            (Input::Ctrl('x'), _) => {
                let mut session = session?.clone();
                session.active_task_id = self.follower.conversation.running.clone().or(session.active_task_id);
                self.calls.cancel(self.api, &session);
            }
            (Input::Ctrl('o'), _) => {
                let pane = self.follower.pane();
                pane.form = if pane.form == Form::Short { Form::Full } else { Form::Short };
            }
            (Input::Ctrl('n'), _) if is_empty => {
                self.next = Loading::start(next_session(
                    self.api.clone(),
                    self.group.clone(),
                    self.follower.session.id().clone(),
                ));
            }
            (Input::Ctrl('n'), _) => {
                self.calls.remark = Some((style::NOTICE, "send or clear your prompt first".into()))
            }
            (input, Some(answering)) => {
                let (answer, id) = (answering.input(input)?, &answering.request().id);
                self.calls.respond(self.api, id, answer);
                self.answered.push(id.clone());
            }
            (Input::Ctrl('g'), None) => return Some(Step::OpenEditor),
            (Input::Key(KeyCode::Enter), None) if is_empty => {
                session
                    .filter(|session| session.pause.is_some())
                    .into_iter()
                    .for_each(|it| self.calls.release(self.api, it));
                self.follower.pane().show_end();
            }
            (Input::Key(KeyCode::Enter), None) => self.send(),
            (Input::Key(KeyCode::Tab), None) if !self.composer.has_choices() => {
                self.delivery = match self.delivery {
                    Delivery::Queue if session?.capabilities.steer => Delivery::Steer,
                    Delivery::Queue | Delivery::Steer => Delivery::Interrupt,
                    _ => Delivery::Queue,
                };
            }
            (input, None) => self.compose(Some(input)),
        }
        None
    }

    fn send(&mut self) {
        let delivery = std::mem::take(&mut self.delivery);
        let delivery = if self.is_busy() { delivery } else { Delivery::Queue };
        self.calls.send(&self.follower.session, self.composer.take(), delivery);
        self.follower.pane().show_end();
        // The agent will have changed them.
        self.files = None;
    }

    /// Without an input, it only offers anew what has been loaded since.
    fn compose(&mut self, input: Option<Input>) {
        let conversation = &self.follower.conversation;
        let sources = Sources {
            prompts: &conversation.prompts,
            commands: conversation.commands.as_deref().unwrap_or_default(),
            files: self.files.as_deref().unwrap_or_default(),
        };
        match input {
            Some(input) => self.composer.input(input, &sources),
            None => return self.composer.offer(&sources),
        }
        match (self.composer.sign(), self.status()) {
            (Some('@'), Some(status)) if self.files.is_none() && !self.loading_files.is_running() => {
                let (api, cwd) = (self.api.clone(), status.session.cwd.clone());
                self.loading_files = Loading::start(async move { api.files(cwd, u32::MAX).await });
            }
            (Some('/'), _)
                if conversation.commands.is_none()
                    && self.follower.skipped > 0
                    && !self.loading_commands.is_running() =>
            {
                self.loading_commands = Loading::start(first_commands(self.follower.session.clone()));
            }
            _ => {}
        }
    }

    fn edit_prompt(&mut self, screen: &mut Screen) -> Result<()> {
        match screen.edit(&mut self.composer.editor)? {
            Ok(()) => self.composer.keep_only_text(),
            Err(why) => self.calls.remark = Some((style::BAD, why)),
        }
        Ok(())
    }

    fn draw(&mut self, frame: &mut Frame) {
        let [head, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(frame.area());
        let session = self.status().map(|status| &status.session);
        let title =
            session.map_or(self.follower.session.id().to_string(), |session| widgets::title_of(self.api, session));
        let usage = self.follower.conversation.progress.usage(session.and_then(|session| session.usage));
        widgets::rule(frame, head, style::STRONG, &title, &usage);
        let (style, line) = self.calls.status().unwrap_or_else(|| (style::QUIET, self.keys().into()));
        let body = widgets::foot(frame, body, style, &line);
        let rest = match &mut self.answering {
            Some(answering) => answering.draw(frame, body),
            None => self.draw_editor(frame, body),
        };
        self.follower.pane().draw(frame, rest);
    }

    /// Draws at the bottom of `area`, and returns the space above.
    fn draw_editor(&self, frame: &mut Frame, area: Rect) -> Rect {
        let delivery = if self.is_busy() { name(&self.delivery) } else { String::new() };
        let field = self.composer.editor.lay_out(&format!("{delivery}>"), area.width);
        let next = self.status().map_or(&[][..], |status| &status.queued);
        let [queue, rule, choices, foot] =
            [next.len() as u16, 1, self.composer.choices_height(), field.height()].map(Constraint::Length);
        let [rest, queue, rule, choices, foot] =
            Layout::vertical([Constraint::Fill(1), queue, rule, choices, foot]).areas(area);
        self.composer.draw_choices(frame, choices);
        for (place, task) in queue.rows().zip(next) {
            widgets::row(frame, place, style::QUIET, &format!("queued: {}", task.title));
        }
        let (style, line) = self.status_line();
        let queued = self.status().map_or(0, |status| status.session.queued.len());
        let aside = match queued {
            _ if self.follower.conversation.pane.has_more_below() => "more below: PgDn".into(),
            0 => String::new(),
            _ => format!("{queued} queued"),
        };
        widgets::rule(frame, rule, style, &line, &aside);
        field.draw(frame, foot);
        rest
    }

    /// The progress line.
    fn status_line(&self) -> (Style, String) {
        let Some(SessionStatus { session, task, .. }) = self.status() else {
            return (style::ACTIVITY, progress::line("reading the conversation", self.opened.elapsed()));
        };
        let task = task.as_ref().filter(|task| !task.state.is_terminal());
        let doing = match (session.state, self.follower.conversation.progress.activity()) {
            _ if self.requests().next().is_some() => {
                return (style::NOTICE, "a request waits: send or clear your prompt to see it".into());
            }
            _ if session.detached || !self.is_busy() => {
                let why = session.pause.as_ref().map(|pause| format!(", because {}", tasks::pause_cause(pause)));
                return (
                    sessions::state_style(session.state),
                    sessions::session_state(session) + &why.unwrap_or_default(),
                );
            }
            (SessionState::Starting, _) => "starting the agent",
            (_, "") if task.is_some_and(|task| task.state == TaskState::Waiting) => "waiting for its subtasks",
            (_, "") => "working",
            (_, activity) => activity,
        };
        let began = task.map_or(session.updated_at, |task| task.dispatched_at.unwrap_or(task.created_at));
        (style::ACTIVITY, progress::line(doing, progress::since(began)))
    }

    fn keys(&self) -> &'static str {
        let is_paused = self.status().is_some_and(|status| status.session.pause.is_some());
        match self.composer.editor.is_empty() {
            _ if self.answering.is_some() => "Enter answer · Ctrl-X stop the task · PgUp scroll · Esc leave",
            _ if self.composer.has_choices() => "Tab complete · ↑↓ choose · Enter send · Esc clear",
            true if is_paused => "Enter let the queue go on · PgUp scroll · Esc leave",
            true if self.is_busy() => "Tab steer · Ctrl-X stop · Ctrl-O expand · Ctrl-N next · Esc leave it working",
            true => "Type a prompt · ↑ history · Ctrl-O expand · Ctrl-N next session · Esc leave",
            false if self.is_busy() => "Enter send · Tab queue, steer or interrupt · Ctrl-J new line · Esc clear",
            false => "Enter send · Ctrl-J new line · Ctrl-G editor · @ file · Esc clear",
        }
    }
}
