//! A scrollable area of text. It lays out only what is in view, so a resize needs no replay.

use std::collections::VecDeque;

use anstyle::Style;
use ratatui::{Frame, crossterm::event::KeyCode, layout::Rect};

use super::{
    markdown,
    screen::Input,
    widgets,
    wrapping::{Row, wrap},
};
use crate::{
    failure::Result,
    terminal::{
        style, text,
        writer::{Channel, Form, TextWriter},
    },
};

/// A longer text is cut into several blocks, so that a frame costs the same however much the agent has written.
const BLOCK_BYTES: usize = 8 << 10;
const WHEEL_ROWS: isize = 3;

struct Block {
    /// `None` for Markdown.
    style: Option<Style>,
    text: String,
    /// The only form in which it is shown.
    form: Option<Form>,
}

impl Block {
    fn size(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

/// A block, and one of its rows.
type Place = (usize, usize);

pub(super) struct Pane {
    pub(super) form: Form,
    blocks: VecDeque<Block>,
    bytes: usize,
    max_bytes: usize,
    has_dropped: bool,
    /// The last block is Markdown that may go on.
    is_open: bool,
    writing: Option<Form>,
    /// The first row in view. Without one, the view follows the end.
    top: Option<Place>,
    width: usize,
    height: usize,
}

impl Pane {
    /// It follows its end, and drops its oldest blocks past that size.
    pub(super) fn new(max_bytes: usize) -> Self {
        let (form, blocks, bytes, has_dropped, is_open, writing, top, width, height) = Default::default();
        Self { form, blocks, bytes, max_bytes, has_dropped, is_open, writing, top, width, height }
    }

    /// It opens at its top, and drops nothing.
    pub(super) fn document() -> Self {
        Self { top: Some((0, 0)), ..Self::new(usize::MAX) }
    }

    pub(super) fn has_more_below(&self) -> bool {
        self.top.is_some_and(|top| self.rows_from(top).nth(self.height).is_some())
    }

    pub(super) fn is_at_top(&self) -> bool {
        let top = self.top.unwrap_or_else(|| self.last_top());
        self.above(top, 1) == top
    }

    pub(super) fn has_dropped(&self) -> bool {
        self.has_dropped
    }

    pub(super) fn show_end(&mut self) {
        self.top = None;
    }

    /// Shows what that pane shows. This one has the same end, and begins earlier.
    pub(super) fn take_view_of(&mut self, other: &Self) {
        let (block, row) = other.top.unwrap_or_else(|| other.last_top());
        (self.form, self.width, self.height) = (other.form, other.width, other.height);
        self.top = Some((self.blocks.len().saturating_sub(other.blocks.len() - block), row));
    }

    /// How many rows the text needs, counting no further than `limit`.
    pub(super) fn rows(&mut self, width: u16, limit: u16) -> u16 {
        self.width = width.into();
        self.rows_from((0, 0)).take(limit.into()).count() as u16
    }

    /// Whether the input was for scrolling.
    pub(super) fn scroll(&mut self, input: &Input) -> bool {
        let page = self.height.saturating_sub(1).max(1) as isize;
        self.scroll_by(match input {
            Input::Wheel { is_up, .. } => {
                if *is_up {
                    -WHEEL_ROWS
                } else {
                    WHEEL_ROWS
                }
            }
            Input::Key(KeyCode::PageUp) => -page,
            Input::Key(KeyCode::PageDown) => page,
            _ => return false,
        });
        true
    }

    pub(super) fn scroll_by(&mut self, rows: isize) {
        let (last, count) = (self.last_top(), rows.unsigned_abs());
        let top = self.top.unwrap_or(last).min(last);
        let below = || self.rows_from(top).nth(count).map_or(last, |(place, _)| place);
        self.top = Some(if rows < 0 { self.above(top, count) } else { below() }).filter(|top| *top < last);
    }

    pub(super) fn draw(&mut self, frame: &mut Frame, area: Rect) {
        (self.width, self.height) = (area.width.into(), area.height.into());
        let last = self.last_top();
        for (place, (_, row)) in area.rows().zip(self.rows_from(self.top.unwrap_or(last).min(last))) {
            widgets::rich_row(frame, place, &row);
        }
    }

    fn rows_of(&self, block: &Block) -> Vec<Row> {
        match block.style {
            _ if block.form.is_some_and(|form| form != self.form) => Vec::new(),
            Some(style) => wrap(&[(style, block.text.clone())], self.width),
            None => markdown::rows(&block.text, self.width),
        }
    }

    fn rows_from(&self, (first, skipped): Place) -> impl Iterator<Item = (Place, Row)> {
        (first..self.blocks.len()).flat_map(move |index| {
            let rows = self.rows_of(&self.blocks[index]).into_iter().enumerate();
            rows.skip(if index == first { skipped } else { 0 }).map(move |(at, row)| ((index, at), row))
        })
    }

    /// That many rows further up, or else the first.
    fn above(&self, from: Place, count: usize) -> Place {
        let in_own = (0..from.1).rev().map(|row| (from.0, row));
        let of_block = |index| (0..self.rows_of(&self.blocks[index]).len()).rev().map(move |row| (index, row));
        in_own.chain((0..from.0).rev().flat_map(of_block)).take(count).last().unwrap_or(from)
    }

    /// The top of the view that shows the end.
    fn last_top(&self) -> Place {
        self.above((self.blocks.len(), 0), self.height)
    }

    fn add(&mut self, style: Option<Style>, text: String) {
        let block = Block { style, text, form: self.writing };
        self.bytes += block.size();
        self.blocks.push_back(block);
        self.is_open = style.is_none();
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.blocks.pop_front()
        {
            (self.bytes, self.has_dropped) = (self.bytes - oldest.size(), true);
            self.top = self.top.map(|(block, row)| block.checked_sub(1).map_or((0, 0), |block| (block, row)));
        }
    }

    pub(super) fn push(&mut self, style: Style, lines: &str) {
        for line in text::visible(lines).replace('\t', "    ").split('\n') {
            pieces(line).for_each(|piece| self.add(Some(style), piece.to_owned()));
        }
    }

    /// Adds a blank line, unless the pane is empty or ends in one.
    pub(super) fn paragraph(&mut self) {
        if self.blocks.back().is_some_and(|block| !block.text.is_empty()) {
            self.push(style::PLAIN, "");
        }
    }

    fn append_markdown(&mut self, piece: &str) {
        let open = self.is_open.then(|| self.blocks.pop_back()).flatten();
        self.bytes -= open.as_ref().map_or(0, Block::size);
        let mut text = open.map(|block| block.text).unwrap_or_default() + piece;
        while text.len() > BLOCK_BYTES {
            let whole = text.floor_char_boundary(BLOCK_BYTES);
            let (at, lead) =
                markdown::cut(&text[..whole]).filter(|(at, lead)| *at > lead.len()).unwrap_or((whole, String::new()));
            let rest = lead + &text.split_off(at);
            let ends_paragraph = text.ends_with("\n\n");
            self.add(None, std::mem::replace(&mut text, rest));
            if ends_paragraph {
                self.paragraph();
            }
        }
        self.add(None, text);
    }
}

/// There is always at least one.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (piece, more) = rest.map(|rest| rest.split_at(rest.floor_char_boundary(BLOCK_BYTES)))?;
        rest = Some(more).filter(|more| !more.is_empty());
        Some(piece)
    })
}

impl TextWriter for Pane {
    fn text(&mut self, text: &str) -> Result<()> {
        pieces(&text::visible(text)).filter(|piece| !piece.is_empty()).for_each(|piece| self.append_markdown(piece));
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        self.is_open = false;
        Ok(())
    }

    fn put(&mut self, _: Channel, style: Style, line: &str) -> Result<()> {
        self.push(style, line);
        Ok(())
    }

    fn in_form(&mut self, form: Form, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.writing = Some(form);
        let written = write(self);
        self.writing = None;
        written
    }
}

#[test]
fn a_long_code_block_stays_code_in_every_piece() {
    let mut pane = Pane::new(usize::MAX);
    let code: String = (0..5000).map(|number| format!("# line {number}\n")).collect();
    pane.text(&format!("Here:\n\n```\n{code}```\n")).unwrap();
    pane.width = 80;
    let rows = pane.rows_from((0, 0)).map(|(_, row)| row.into_iter().map(|(_, text)| text).collect::<String>());
    assert!(rows.skip(2).eq(code.lines().map(|line| format!("  {line}"))));
    assert!(pane.blocks.iter().all(|block| block.text.len() <= BLOCK_BYTES));
}
