//! The panel at the bottom of a view that shows one pending request, and takes the user's answer.

use ratatui::{
    Frame,
    crossterm::event::KeyCode,
    layout::{Constraint, Layout, Rect},
};
use supermux_core::event::{Answer, Request};

use super::{editor::Editor, pane::Pane, screen::Input, widgets};
use crate::terminal::{
    dialogue::{Dialogue, Step},
    style, text,
};

pub(super) struct AnswerPanel {
    dialogue: Dialogue,
    pane: Pane,
    editor: Editor,
    /// Keys that were pressed before the request was drawn must not answer it.
    was_shown: bool,
    was_refused: bool,
}

impl AnswerPanel {
    pub(super) fn new(request: Request) -> Self {
        let dialogue = Dialogue::new(request);
        Self { pane: render(&dialogue), dialogue, editor: Editor::default(), was_shown: false, was_refused: false }
    }

    pub(super) fn request(&self) -> &Request {
        self.dialogue.request()
    }

    /// Whether the input was for scrolling a request that is too long for its place.
    pub(super) fn scroll(&mut self, input: &Input) -> bool {
        let rows = match input {
            _ if self.pane.is_at_top() && !self.pane.has_more_below() => return false,
            Input::Key(KeyCode::Up) => -1,
            Input::Key(KeyCode::Down) => 1,
            _ => return self.pane.scroll(input),
        };
        self.pane.scroll_by(rows);
        true
    }

    pub(super) fn input(&mut self, input: Input) -> Option<Answer> {
        match input {
            _ if !self.was_shown => {}
            Input::Key(KeyCode::Enter) => match self.dialogue.take(&self.editor.text()) {
                Step::Done(answer) => return Some(answer),
                Step::Next => {
                    (self.pane, self.editor, self.was_refused) = (render(&self.dialogue), Editor::default(), false)
                }
                // It may be a prompt that was begun as the request came.
                Step::Again => self.was_refused = true,
            },
            input => self.editor.edit(input),
        }
        None
    }

    /// Draws at the bottom of `area`, and returns the space above.
    pub(super) fn draw(&mut self, frame: &mut Frame, area: Rect) -> Rect {
        let field = self.editor.lay_out(&self.dialogue.input_prompt(), area.width);
        let rows = self.pane.rows(area.width, area.height.saturating_sub(field.height() + 1));
        let heights = [1, rows, field.height()].map(Constraint::Length);
        let [rest, rule, body, foot] =
            Layout::vertical([Constraint::Fill(1), heights[0], heights[1], heights[2]]).areas(area);
        self.pane.draw(frame, body);
        let more = match self.pane.has_more_below() {
            _ if self.was_refused && !self.editor.is_empty() => "no answer: Ctrl-U clears",
            true => "more below: PgDn",
            false => "",
        };
        widgets::rule(frame, rule, style::NOTICE, &title(self.request(), area.width), more);
        field.draw(frame, foot);
        self.was_shown = true;
        rest
    }
}

/// It names the files, whose own headings may be scrolled away.
fn title(request: &Request, width: u16) -> String {
    let diffs = request.tool_call.iter().flat_map(|call| &call.diffs);
    let names: Vec<_> = diffs.map(|diff| diff.path.rsplit('/').next().unwrap_or_default()).collect();
    let about = if names.is_empty() { String::new() } else { format!(" about {}", names.join(", ")) };
    text::fit(&format!("{} asks{about}", request.session_id), usize::from(width).saturating_sub(32))
}

pub(super) fn render(dialogue: &Dialogue) -> Pane {
    let mut pane = Pane::document();
    // Writing to a pane cannot fail.
    let _ = dialogue.show(&mut pane);
    pane
}
