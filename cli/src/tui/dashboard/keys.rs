//! What each key does in the dashboard.

use ratatui::crossterm::event::KeyCode;
use supermux_core::{Api, Delivery, SessionSnapshot};
use tokio::task::JoinSet;

use super::{Mode, Question, Selection, Step, View, board::Board, form, search};
use crate::{
    failure::Exit,
    terminal::{sessions, style},
    tui::{answer_panel::AnswerPanel, loading::Loading, screen::Input},
};

pub(super) const HELP: &[(&str, &str)] = &[
    ("↑ ↓  j k", "Select; g and G go to the first and the last"),
    ("Tab", "Go to the next that needs you"),
    ("Enter", "Open the session; Esc returns"),
    ("n", "Start a session"),
    ("s", "Send a prompt"),
    ("a", "Answer the request"),
    ("d", "Show the diff, or the conversation again"),
    ("m", "Merge the worktree"),
    ("D", "Discard the worktree"),
    ("c", "Cancel the task"),
    ("x", "Shut the session down"),
    ("r", "Let a paused queue go on"),
    ("/", "Search all prompts and answers; Esc ends that"),
    (".", "Show closed sessions too"),
    ("PgUp PgDn", "Scroll the preview, as the mouse wheel does"),
    ("q", "Quit, which stops nothing"),
];

impl View<'_> {
    pub(super) fn input(&mut self, input: Input, boards: &[Board]) -> Option<Step> {
        match input {
            Input::Redraw => return None,
            Input::Ctrl('c') => return Some(Step::Leave(Exit::CtrlC)),
            Input::Ctrl('g') if matches!(self.mode, Mode::Starting | Mode::Sending(_)) => {
                return Some(Step::OpenEditor);
            }
            _ => (self.calls.remark, self.is_reading) = (None, true),
        }
        if self.scroll(&input) {
            return None;
        }
        let (is_enter, is_escape) = (input == Input::Key(KeyCode::Enter), input == Input::Key(KeyCode::Esc));
        match std::mem::replace(&mut self.mode, Mode::Browsing) {
            Mode::Browsing => return self.command(input, boards),
            Mode::Searching if is_escape => self.end_search(),
            _ if is_escape => {}
            Mode::Answering(api, mut panel) => match panel.input(input) {
                Some(answer) => self.calls.respond(&api, &panel.request().id, answer),
                None => self.mode = Mode::Answering(api, panel),
            },
            Mode::Starting if is_enter => self.start(boards),
            Mode::Starting => {
                let chosen = self.form.input(input);
                self.mode = Mode::Starting;
                chosen.into_iter().for_each(|machine| self.open_form(boards, machine));
            }
            Mode::Sending(session) if is_enter && !self.draft.is_empty() => {
                self.calls.send(&session, self.draft.take(), Delivery::Queue)
            }
            Mode::Sending(session) => {
                self.draft.edit(input);
                self.mode = Mode::Sending(session);
            }
            Mode::Searching if is_enter => {}
            Mode::Searching => self.search(input, boards),
            Mode::Confirming(api, question) if matches!(input, Input::Key(KeyCode::Char('y' | 'Y'))) => {
                self.confirm(&api, question)
            }
            Mode::Confirming(..) | Mode::Help => {}
        }
        None
    }

    /// Whether the input was for scrolling.
    fn scroll(&mut self, input: &Input) -> bool {
        match (&mut self.mode, &mut self.preview, input) {
            (Mode::Answering(_, panel), ..) => panel.scroll(input),
            (_, Some(preview), Input::Wheel { is_up, at }) if !preview.area.contains(*at) => {
                self.step(if *is_up { -1 } else { 1 });
                true
            }
            (_, preview, _) => preview.as_mut().is_some_and(|preview| preview.scroll(input)),
        }
    }

    fn step(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.subjects.len().saturating_sub(1));
        self.wanted = None;
    }

    fn command(&mut self, input: Input, boards: &[Board]) -> Option<Step> {
        let Input::Key(key) = input else { return (input == Input::Ctrl('d')).then_some(Step::Leave(Exit::Done)) };
        let selection = self.selection(boards);
        match key {
            KeyCode::Char('q') => return Some(Step::Leave(Exit::Done)),
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            KeyCode::Tab => self.go_to_next(boards),
            KeyCode::Char('.') => self.shows_closed = !self.shows_closed,
            KeyCode::Char('/') => self.mode = Mode::Searching,
            KeyCode::Esc if self.found.is_some() => self.end_search(),
            KeyCode::Esc => self.preview.as_mut().filter(|preview| preview.shows_diff())?.toggle_diff(),
            KeyCode::Char('n') => self.open_form(boards, selection.map_or(self.form.machine(), |it| it.machine)),
            KeyCode::Char('a') => self.answer(boards),
            _ => return self.on_session(key, selection?),
        }
        None
    }

    fn on_session(&mut self, key: KeyCode, Selection { machine, api, session }: Selection<'_>) -> Option<Step> {
        match key {
            KeyCode::Enter | KeyCode::Right => return Some(Step::Attach(machine, api.clone(), session.into())),
            KeyCode::Char('s') => self.mode = Mode::Sending(api.sessions().handle(&session.session_id)),
            KeyCode::Char('d' | 'm' | 'D') => self.on_worktree(key, api, session),
            KeyCode::Char('c') => self.mode = Mode::Confirming(api.clone(), Question::Cancel(session.into())),
            KeyCode::Char('x') => self.mode = Mode::Confirming(api.clone(), Question::Close(session.session_id)),
            KeyCode::Char('r') if session.pause.is_some() => self.calls.release(api, &session),
            _ => {}
        }
        None
    }

    fn open_form(&mut self, boards: &[Board], machine: usize) {
        self.form.choose_machine(machine, &boards[machine]);
        self.agents = boards[machine].api.clone().map(form::usable_agents).map(Loading::start).unwrap_or_default();
        self.mode = Mode::Starting;
    }

    fn remark(&mut self, words: &str) {
        self.calls.remark = Some((style::NOTICE, words.into()));
    }

    fn go_to_next(&mut self, boards: &[Board]) {
        let (listing, count) = (self.listing(boards, false), self.subjects.len());
        let next =
            (1..=count).map(|step| (self.selected + step) % count).find(|at| listing.needs_user(&self.subjects[*at]));
        match next {
            Some(next) => (self.selected, self.wanted) = (next, None),
            None => self.remark("nothing needs you"),
        }
    }

    fn answer(&mut self, boards: &[Board]) {
        let (subject, listing) = (self.subjects.get(self.selected), self.listing(boards, false));
        let selected =
            listing.requests().find(|(_, it)| subject.is_some_and(|row| row.request.as_ref() == Some(&it.id)));
        let of_session = || listing.requests().find(|(session, _)| subject.is_some_and(|row| row.session == *session));
        let found = selected.or_else(of_session).or(listing.requests().next());
        match found.and_then(|(session, request)| Some((boards[session.0].api.clone()?, session, request.clone()))) {
            Some((api, session, request)) => {
                self.wanted = Some(session);
                self.mode = Mode::Answering(api, AnswerPanel::new(request).into());
            }
            None => self.remark("nothing waits for an answer"),
        }
    }

    fn on_worktree(&mut self, key: KeyCode, api: &Api, session: SessionSnapshot) {
        let Some(worktree) = session.worktree.as_ref().filter(|worktree| !worktree.removed) else {
            return self.remark(&format!("{} has no worktree", session.session_id));
        };
        let question = match key {
            KeyCode::Char('m') => {
                let target = worktree.target.as_deref().unwrap_or("your branch");
                Question::Merge(session.session_id.clone(), format!("{target} ({})", sessions::changes(&session)))
            }
            KeyCode::Char('D') => Question::Discard(session.session_id),
            _ => return self.preview.iter_mut().for_each(super::Preview::toggle_diff),
        };
        self.mode = Mode::Confirming(api.clone(), question);
    }

    fn confirm(&mut self, api: &Api, question: Question) {
        match question {
            Question::Cancel(session) => self.calls.cancel(api, &session),
            Question::Close(id) => self.calls.close(api, &id),
            Question::Merge(id, _) => self.calls.merge(api, &id),
            Question::Discard(id) => self.calls.discard(api, &id, false),
            Question::DiscardWork(id, _) => self.calls.discard(api, &id, true),
        }
    }

    fn start(&mut self, boards: &[Board]) {
        let machine = self.form.machine();
        let api = boards[machine].api.clone().ok_or("that machine is not connected");
        let ((mut session, prompt), api) = match api.and_then(|api| Ok((self.form.submit(api.remote_host())?, api))) {
            Ok(complete) => complete,
            Err(lack) => {
                self.mode = Mode::Starting;
                return self.remark(lack);
            }
        };
        session.group.clone_from(&self.group);
        let (start, started) = (form::start(api, session, prompt.clone()), self.started.0.clone());
        self.calls.start("the session to be stored".into(), Some(prompt), async move {
            let _ = started.send((machine, start.await?));
            Ok(String::new())
        });
        self.end_search();
    }

    fn search(&mut self, input: Input, boards: &[Board]) {
        self.mode = Mode::Searching;
        match input {
            Input::Key(KeyCode::Up) => return self.step(-1),
            Input::Key(KeyCode::Down) => return self.step(1),
            input => self.query.edit(input),
        }
        let text = self.query.text();
        self.searching = JoinSet::new();
        if text.trim().is_empty() {
            return self.found = None;
        }
        for (machine, api) in boards.iter().enumerate().filter_map(|(at, board)| Some((at, board.api.clone()?))) {
            self.searching.spawn(search::search(machine, api, self.group.clone(), text.clone()));
        }
    }

    fn end_search(&mut self) {
        self.query.take();
        (self.found, self.searching) = (None, JoinSet::new());
    }
}
