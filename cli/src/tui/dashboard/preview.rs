//! The selected session, live: its request if that is selected, its diff if that is asked for, else its conversation.

use std::future::pending;

use anstyle::Style;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
};
use supermux_core::{Api, Diff, DiffOptions, SessionSnapshot, event::Request};

use crate::{
    terminal::{dialogue::Dialogue, patch, progress, style, tasks, text::brief},
    tui::{answer_panel, follower::Follower, loading::Loading, pane::Pane, screen::Input, widgets},
};

pub(super) struct Preview {
    api: Api,
    /// Its board's place.
    pub(super) machine: usize,
    pub(super) session: SessionSnapshot,
    follower: Option<Follower>,
    request: Option<(Request, Pane)>,
    diff: Option<Pane>,
    loading_diff: Loading<Diff>,
    pub(super) area: Rect,
}

impl Preview {
    pub(super) fn new(machine: usize, api: &Api, session: &SessionSnapshot) -> Self {
        // Following a detached session would undo the detach.
        let follower = (!session.detached).then(|| Follower::new(api, session));
        let (request, diff, loading_diff, area) = Default::default();
        Self { api: api.clone(), machine, session: session.clone(), follower, request, diff, loading_diff, area }
    }

    /// Takes the session as it stands now, and the request to show.
    pub(super) fn update(&mut self, session: &SessionSnapshot, request: Option<&Request>) {
        let is_same = |it: &SessionSnapshot| (it.session_id.clone(), it.created_at, it.detached);
        if is_same(session) != is_same(&self.session) {
            *self = Self::new(self.machine, &self.api, session);
        }
        let files = |it: &SessionSnapshot| (it.worktree.clone(), it.task.as_ref().map(|task| task.finished_at));
        if session.revision != self.session.revision {
            let has_changed = files(session) != files(&self.session);
            self.session = session.clone();
            if has_changed && self.diff.is_some() {
                self.load_diff();
            }
        }
        if request != self.request.as_ref().map(|(shown, _)| shown) {
            self.request =
                request.map(|request| (request.clone(), answer_panel::render(&Dialogue::new(request.clone()))));
        }
    }

    pub(super) fn shows_diff(&self) -> bool {
        self.diff.is_some()
    }

    /// Whether the end of its conversation is on the screen.
    pub(super) fn shows_result(&self) -> bool {
        self.follower.as_ref().is_some_and(|follower| follower.status.is_some()) && self.request.is_none()
    }

    pub(super) fn is_moving(&self) -> bool {
        self.session.task.as_ref().is_some_and(|task| !task.state.is_terminal())
    }

    pub(super) fn toggle_diff(&mut self) {
        if self.diff.take().is_some() {
            self.loading_diff = Loading::default();
        } else {
            self.diff = Some(note(style::QUIET, "reading the diff"));
            self.load_diff();
        }
    }

    fn load_diff(&mut self) {
        let (sessions, id) = (self.api.sessions(), self.session.session_id.clone());
        self.loading_diff = Loading::start(async move { sessions.handle(&id).diff(DiffOptions::default()).await });
    }

    /// Waits until there is more to show. Cancel safe.
    pub(super) async fn advance(&mut self) {
        let following = async {
            match &mut self.follower {
                Some(follower) => follower.advance().await,
                None => pending().await,
            }
        };
        tokio::select! {
            diff = self.loading_diff.done() => self.diff = Some(diff.map_or_else(|it| note(style::BAD, &it.message), |it| pane_of(&it))),
            // It was forgotten, or the host is lost. The list shows either.
            news = following => drop(self.follower.take_if(|_| news.is_err())),
        }
    }

    /// Whether the input was for scrolling.
    pub(super) fn scroll(&mut self, input: &Input) -> bool {
        match self.diff.as_mut().or(self.request.as_mut().map(|(_, pane)| pane)) {
            Some(pane) => pane.scroll(input),
            None => self.follower.as_mut().is_some_and(|follower| follower.scroll(input)),
        }
    }

    pub(super) fn draw(&mut self, frame: &mut Frame, area: Rect) {
        self.area = area;
        let [head, body, foot] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let progress = self.follower.as_ref().map(|it| it.conversation.progress.clone()).unwrap_or_default();
        widgets::rule(
            frame,
            head,
            style::STRONG,
            &widgets::title_of(&self.api, &self.session),
            &progress.usage(self.session.usage),
        );
        let (style, line) = self.status(progress.activity());
        let pane = self.diff.as_mut().or(self.request.as_mut().map(|(_, pane)| pane));
        let pane = pane.or(self.follower.as_mut().map(Follower::pane));
        let has_more = pane.is_some_and(|pane| {
            pane.draw(frame, body);
            pane.has_more_below()
        });
        widgets::rule(frame, foot, style, &line, if has_more { "more below: PgDn" } else { "" });
    }

    /// What the session is doing, or what came of it.
    fn status(&self, activity: &str) -> (Style, String) {
        let session = &self.session;
        if let Some(pause) = &session.pause {
            return (style::NOTICE, format!("paused, because {}; r lets it go on", tasks::pause_cause(pause)));
        }
        if let Some(error) = session.error.as_ref().or(session.task.as_ref().and_then(|task| task.error.as_ref())) {
            return (style::BAD, brief(&error.message).into());
        }
        match &session.task {
            _ if session.detached => (style::QUIET, "detached; Enter follows it again".into()),
            _ if self.diff.is_some() => (style::QUIET, "m merge · D discard · d back".into()),
            None => (style::QUIET, "no task yet; s sends one".into()),
            Some(_) if session.pending_requests > 0 => (style::NOTICE, "waiting for you; a answers".into()),
            Some(task) if task.state.is_terminal() => match task.diffstat {
                Some(diffstat) if diffstat.files > 0 => {
                    (style::GOOD, format!("{}, {diffstat}; d shows the diff", task.state))
                }
                _ => (style::QUIET, task.state.to_string()),
            },
            Some(task) => {
                let parked = task.parked.map(|reason| tasks::parked(reason, task.parked_until));
                let doing = parked
                    .unwrap_or_else(|| if activity.is_empty() { task.state.to_string() } else { activity.into() });
                (
                    style::ACTIVITY,
                    progress::line(&doing, progress::since(task.dispatched_at.unwrap_or(task.created_at))),
                )
            }
        }
    }
}

fn note(style: Style, text: &str) -> Pane {
    let mut pane = Pane::document();
    pane.push(style, text);
    pane
}

fn pane_of(diff: &Diff) -> Pane {
    let mut pane = note(style::STRONG, &diff.diffstat.to_string());
    for (style, line) in patch::lines(&String::from_utf8_lossy(&diff.patch_bytes().unwrap_or_default())) {
        if style == style::STRONG {
            pane.paragraph();
        }
        pane.push(style, line);
    }
    pane
}
