//! Draws the dashboard. On a wide terminal the preview is beside the list, and otherwise below it.

use anstyle::Style;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Modifier,
};
use supermux_core::{Api, SessionId};

use super::{Mode, Question, View, board::Board, form, keys::HELP, rows};
use crate::{
    terminal::{progress, style},
    tui::{editor::Editor, widgets},
};

const KEYS: &str = "n new · s send · a answer · Tab next · d diff · m merge · / search · ? help";
const EMPTY: &str = "No session is open. Press n to start one.";
const WIDE: u16 = 120;

impl View<'_> {
    pub(super) fn draw(&mut self, frame: &mut Frame, boards: &[Board]) {
        if matches!(&self.mode, Mode::Answering(_, it) if self.listing(boards, false).requests().all(|(_, other)| other.id != it.request().id))
        {
            // The mode stays, so that the rest of a typed answer is not taken for commands.
            self.calls.remark = Some((style::NOTICE, "it no longer waits; Esc returns to the list".into()));
        }
        let [head, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(frame.area());
        let title = self.found.as_ref().map_or("supermux".into(), |found| format!("supermux · search: {}", found.text));
        widgets::rule(frame, head, style::STRONG, &title, &rows::state_counts(boards));
        let (style, line) = self.foot_line();
        let body = widgets::foot(frame, body, style, &line);
        let body = match &mut self.mode {
            Mode::Help => return draw_help(frame, body),
            Mode::Answering(_, panel) => panel.draw(frame, body),
            Mode::Starting => self.form.draw(frame, body),
            Mode::Sending(session) => draw_editor(frame, body, &self.draft, &format!("to {}>", session.id())),
            Mode::Searching => draw_editor(frame, body, &self.query, "/"),
            Mode::Browsing | Mode::Confirming(..) => body,
        };
        let is_wide = body.width >= WIDE;
        let rows = self.listing(boards, is_wide).rows();
        let (list, preview) = if is_wide {
            let list = Constraint::Length((body.width / 2 - 4).min(84));
            let [list, line, preview] =
                Layout::horizontal([list, Constraint::Length(3), Constraint::Fill(1)]).areas(body);
            line.rows().for_each(|place| widgets::row(frame, place, style::QUIET, " │"));
            (list, preview)
        } else {
            let most = if self.preview.as_ref().is_some_and(|it| it.shows_diff()) { 3 } else { body.height / 2 };
            let list = Constraint::Length(
                (rows.len() + usize::from(self.subjects.is_empty())).clamp(1, most.max(1).into()) as u16,
            );
            Layout::vertical([list, Constraint::Fill(1)]).areas::<2>(body).into()
        };
        self.draw_list(frame, list, boards, &rows);
        self.preview.iter_mut().for_each(|it| it.draw(frame, preview));
    }

    fn foot_line(&self) -> (Style, String) {
        let keys = match &self.mode {
            Mode::Confirming(api, question) => return (style::NOTICE, format!("{} [y/n]", wording(api, question))),
            Mode::Browsing => KEYS,
            Mode::Help => "Any key returns",
            Mode::Answering(..) => "Enter answer · Esc back",
            Mode::Starting => form::KEYS,
            Mode::Sending(_) => "Enter send · Ctrl-J new line · Ctrl-G editor · Esc back",
            Mode::Searching => "Enter keep these · ↑↓ select · Esc back",
        };
        self.calls.status().unwrap_or((style::QUIET, keys.into()))
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, boards: &[Board], rows: &[rows::Row]) {
        let is_selected =
            |row: &rows::Row| row.subject.is_some() && row.subject.as_ref() == self.subjects.get(self.selected);
        let Some((first, last)) = rows.iter().position(is_selected).zip(rows.iter().rposition(is_selected)) else {
            let loading = progress::line("reading the sessions", self.opened.elapsed());
            let empty = if self.found.is_some() { "No prompt or answer holds that." } else { EMPTY };
            let last = vec![(style::QUIET, if boards.iter().any(Board::is_settled) { empty.into() } else { loading })];
            let cells = rows.iter().map(|row| &row.cells).chain([&last]);
            return area.rows().zip(cells).for_each(|(place, cells)| widgets::rich_row(frame, place, cells));
        };
        let height = usize::from(area.height).max(1);
        // The row above the selection stays in view, as it may be its heading.
        let top = if self.selected == 0 { 0 } else { self.top.min(first.saturating_sub(1)) };
        let top = top.min(rows.len().saturating_sub(height));
        self.top = top.max((last + 1).saturating_sub(height)).min(first);
        for (place, (index, row)) in area.rows().zip(rows.iter().enumerate().skip(self.top)) {
            widgets::rich_row(frame, place, &row.cells);
            if index == first {
                widgets::row(frame, place, style::STRONG, ">");
                frame.buffer_mut().set_style(place, Modifier::REVERSED);
            }
        }
    }
}

fn wording(api: &Api, question: &Question) -> String {
    let name = |id: &SessionId| widgets::on_host(api.remote_host(), id);
    match question {
        Question::Cancel(session) => format!("Cancel the task of {}?", name(&session.session_id)),
        Question::Close(id) => format!("Shut {} down, and cancel its work?", name(id)),
        Question::Merge(id, target) => format!("Merge {} into {target}?", name(id)),
        Question::Discard(id) => format!("Shut {} down, and remove its worktree?", name(id)),
        Question::DiscardWork(_, work) => format!("But {work}. Delete that for good?"),
    }
}

/// Draws at the bottom of `area`, and returns the space above.
fn draw_editor(frame: &mut Frame, area: Rect, editor: &Editor, label: &str) -> Rect {
    let field = editor.lay_out(label, area.width);
    let [rest, place] = Layout::vertical([Constraint::Fill(1), Constraint::Length(field.height())]).areas(area);
    field.draw(frame, place);
    rest
}

fn draw_help(frame: &mut Frame, area: Rect) {
    for (place, (keys, meaning)) in area.rows().skip(1).zip(HELP) {
        widgets::rich_row(
            frame,
            place,
            &[(style::ACTIVITY.bold(), format!("  {keys:12}")), (style::PLAIN, (*meaning).into())],
        );
    }
}
