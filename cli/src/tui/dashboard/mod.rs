//! The view of all sessions: a list beside a preview of the selected one.
//!
//! `machines` keeps a `board` of data current for each machine, `keys` acts on what is pressed, and `layout` draws.

mod board;
mod form;
mod keys;
mod layout;
mod machines;
mod preview;
mod rows;
mod search;
mod seen;

use std::{
    future::pending,
    path::Path,
    pin::pin,
    time::{Duration, Instant},
};

use supermux_core::{Api, Error, ErrorCode, SessionId, SessionSnapshot};
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{MissedTickBehavior, interval, timeout},
};

pub(crate) use self::machines::Machines;
use self::{
    board::{Board, Key},
    form::Form,
    preview::Preview,
    rows::{Listing, Subject},
    search::Found,
    seen::Seen,
};
use super::{
    answer_panel::AnswerPanel,
    attach,
    calls::{BackgroundCalls, Outcome},
    editor::Editor,
    loading::Loading,
    screen::{Input, Screen},
};
use crate::{
    failure::{Exit, Result},
    terminal::{progress, style},
};

/// With nothing else to draw, the ages still change.
const AGEING: Duration = Duration::from_secs(20);

pub(super) async fn run(
    screen: &mut Screen,
    calls: &mut BackgroundCalls,
    machines: &Machines,
    state_dir: &Path,
) -> Result {
    let mut view = View::new(machines, calls, Seen::read(state_dir));
    loop {
        let (machine, api, session) = match view.browse(screen, machines).await? {
            Step::Attach(machine, api, session) => (machine, api, session),
            Step::Leave(exit) => return Ok(exit),
            Step::OpenEditor => {
                view.edit_prompt(screen)?;
                continue;
            }
        };
        view.preview = None;
        match attach::run(screen, view.calls, &api, &session, machines.group.clone()).await {
            Ok(left) if left.exit == Exit::CtrlC => return Ok(left.exit),
            Ok(left) => {
                view.calls.remark = left.is_busy.then(|| (style::QUIET, left.remark()));
                (view.wanted, view.is_reading) = (Some((machine, left.session)), true);
            }
            // The session was forgotten, or its machine is lost. The list shows either.
            Err(failure) => view.calls.remark = Some((style::BAD, failure.message().to_owned())),
        }
    }
}

enum Step {
    Attach(usize, Api, Box<SessionSnapshot>),
    OpenEditor,
    Leave(Exit),
}

enum Mode {
    Browsing,
    Help,
    Answering(Api, Box<AnswerPanel>),
    Starting,
    Sending(supermux_core::Session),
    Searching,
    Confirming(Api, Question),
}

/// What waits for a yes.
enum Question {
    /// What the session was doing at the time.
    Cancel(Box<SessionSnapshot>),
    Close(SessionId),
    /// With the target and the diffstat, in words.
    Merge(SessionId, String),
    Discard(SessionId),
    /// With the work that would be lost.
    DiscardWork(SessionId, String),
}

struct Selection<'a> {
    machine: usize,
    api: &'a Api,
    session: SessionSnapshot,
}

struct View<'a> {
    group: Option<String>,
    calls: &'a mut BackgroundCalls,
    opened: Instant,
    mode: Mode,
    shows_closed: bool,
    seen: Seen,
    /// The user has chosen the selected session, or pressed a key since its result came.
    is_reading: bool,
    /// The rows that can be selected, as last drawn.
    subjects: Vec<Subject>,
    selected: usize,
    /// The session to select once it is listed.
    wanted: Option<Key>,
    started: (mpsc::UnboundedSender<Key>, mpsc::UnboundedReceiver<Key>),
    top: usize,
    preview: Option<Preview>,
    form: Form,
    agents: Loading<Vec<String>>,
    /// The prompt that is to be sent. It stays if the user backs out.
    draft: Editor,
    query: Editor,
    /// One for each machine.
    searching: JoinSet<Result<Found, Error>>,
    found: Option<Found>,
}

impl<'a> View<'a> {
    fn new(machines: &Machines, calls: &'a mut BackgroundCalls, seen: Seen) -> Self {
        Self {
            group: machines.group.clone(),
            calls,
            opened: Instant::now(),
            mode: Mode::Browsing,
            shows_closed: false,
            seen,
            is_reading: false,
            subjects: Vec::new(),
            selected: 0,
            wanted: None,
            started: mpsc::unbounded_channel(),
            top: 0,
            preview: None,
            form: Form::new(&machines.boards.borrow()),
            agents: Loading::default(),
            draft: Editor::default(),
            query: Editor::default(),
            searching: JoinSet::new(),
            found: None,
        }
    }

    async fn browse(&mut self, screen: &mut Screen, machines: &Machines) -> Result<Step> {
        let (mut watching, mut boards) = (pin!(machines.watch()), machines.boards.subscribe());
        // However fast the agents write, the list is drawn no more often than this.
        let mut frames = interval(progress::SPINNER_STEP / 4);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_loaded = self.show(screen, &boards.borrow_and_update())?;
            let is_moving =
                self.calls.oldest().is_some() || !is_loaded || self.preview.as_ref().is_some_and(Preview::is_moving);
            let previewing = async {
                match &mut self.preview {
                    Some(preview) => preview.advance().await,
                    None => pending().await,
                }
            };
            let changing = async {
                frames.tick().await;
                let _ = timeout(if is_moving { progress::SPINNER_STEP } else { AGEING }, boards.changed()).await;
            };
            tokio::select! {
                biased;
                input = screen.input() => if let Some(step) = self.input(input?, &machines.boards.borrow()) {
                    return Ok(step);
                },
                outcome = self.calls.next() => self.call_ended(outcome),
                Some(id) = self.started.1.recv() => self.wanted = Some(id),
                agents = self.agents.done() => match agents {
                    Ok(agents) => self.form.set_agents(agents),
                    Err(error) => self.calls.remark = Some((style::BAD, error.message)),
                },
                Some(Ok(found)) = self.searching.join_next() => match found {
                    Ok(found) => found.add(&mut self.found),
                    Err(error) => self.calls.remark = Some((style::BAD, error.message)),
                },
                error = &mut watching => return Err(error.into()),
                () = changing => {}
                () = previewing => {}
            }
        }
    }

    /// Returns whether the sessions have been read.
    fn show(&mut self, screen: &mut Screen, boards: &[Board]) -> Result<bool> {
        self.follow_selection(boards);
        if boards.iter().any(|board| board.is_loaded) {
            screen.announce(self.listing(boards, false).waiting().collect())?;
        }
        screen.draw(|frame| self.draw(frame, boards)).map(|()| boards.iter().any(Board::is_settled))
    }

    fn listing<'b>(&'b self, boards: &'b [Board], is_tall: bool) -> Listing<'b> {
        Listing { boards, seen: &self.seen, found: self.found.as_ref(), shows_closed: self.shows_closed, is_tall }
    }

    fn selection<'b>(&self, boards: &'b [Board]) -> Option<Selection<'b>> {
        let entry = self.listing(boards, false).entry(&self.subjects.get(self.selected)?.session)?;
        Some(Selection {
            machine: entry.machine,
            api: boards[entry.machine].api.as_ref()?,
            session: entry.session.clone(),
        })
    }

    /// The selection follows its subject, or else that subject's session. The preview follows the selection.
    fn follow_selection(&mut self, boards: &[Board]) {
        let mut subjects: Vec<_> =
            self.listing(boards, false).rows().into_iter().filter_map(|row| row.subject).collect();
        subjects.dedup();
        let of_session = |id: &Key| subjects.iter().rposition(|subject| subject.session == *id);
        let wanted = self.wanted.take_if(|id| of_session(id).is_some()).and_then(|id| of_session(&id));
        let kept = |old: &Subject| subjects.iter().position(|new| new == old).or_else(|| of_session(&old.session));
        let place = wanted.or_else(|| self.subjects.get(self.selected).and_then(kept));
        self.selected = place.unwrap_or(self.selected.min(subjects.len().saturating_sub(1)));
        self.subjects = subjects;

        let Some(Selection { machine, api, session }) = self.selection(boards) else { return self.preview = None };
        let request = self.subjects[self.selected].request.as_ref();
        let request = request.and_then(|id| boards[machine].requests.iter().find(|it| it.id == *id));
        self.preview.take_if(|preview| preview.machine != machine);
        let preview = self.preview.get_or_insert_with(|| Preview::new(machine, api, &session));
        preview.update(&session, request);
        // A result that comes while the user is away stays unread, even if its session is selected.
        if self.is_reading && preview.shows_result() {
            self.seen.mark(&session);
            self.is_reading = false;
        }
    }

    fn call_ended(&mut self, Outcome { error, unsent, discarding }: Outcome) {
        let Some(error) = error else { return };
        // A question must not take the keyboard from something that is being typed.
        if let (Some((api, id)), ErrorCode::UnmergedWork, Mode::Browsing) = (discarding, error.code, &self.mode) {
            let work = error.message.rsplit_once("; ").map_or(&*error.message, |(work, _)| work);
            self.mode = Mode::Confirming(api, Question::DiscardWork(id, work.to_owned()));
        }
        for editor in [&mut self.draft, &mut self.form.prompt].into_iter().filter(|editor| editor.is_empty()) {
            editor.edit(Input::Paste(unsent.clone().unwrap_or_default()));
        }
    }

    fn edit_prompt(&mut self, screen: &mut Screen) -> Result<()> {
        let editor = if matches!(self.mode, Mode::Starting) { &mut self.form.prompt } else { &mut self.draft };
        if let Err(why) = screen.edit(editor)? {
            self.calls.remark = Some((style::BAD, why));
        }
        Ok(())
    }
}
