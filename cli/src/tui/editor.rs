//! A small multi-line text editor with readline's keys, for prompts and answers.

use ratatui::{Frame, crossterm::event::KeyCode, layout::Rect};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{screen::Input, widgets};
use crate::terminal::{style, text};

const MAX_ROWS: usize = 6;
/// More than fills the rows: only this much on each side of the cursor is laid out.
const VISIBLE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Editor {
    before: String,
    after: String,
}

impl Editor {
    pub(super) fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub(super) fn take(&mut self) -> String {
        let Self { before, after } = std::mem::take(self);
        before + &after
    }

    pub(super) fn edit(&mut self, input: Input) {
        let previous = self.before.grapheme_indices(true).next_back().map_or(0, |(at, _)| at);
        let next = self.after.graphemes(true).next().map_or(0, str::len);
        let word_start = self.before.trim_end().trim_end_matches(|it: char| !it.is_whitespace()).len();
        let word_end =
            self.after.len() - self.after.trim_start().trim_start_matches(|it: char| !it.is_whitespace()).len();
        let line_start = self.before.rfind('\n').map_or(0, |at| at + 1);
        let line_end = self.after.find('\n').unwrap_or(self.after.len());
        match input {
            Input::Key(KeyCode::Char(character)) => self.before.push(character),
            Input::Paste(text) => self.before.push_str(&text),
            Input::Alt(KeyCode::Enter) | Input::Ctrl('j') => self.before.push('\n'),
            Input::Key(KeyCode::Backspace) | Input::Ctrl('h') => self.before.truncate(previous),
            Input::Alt(KeyCode::Backspace) | Input::Ctrl('w') => self.before.truncate(word_start),
            Input::Ctrl('u') => self.before.truncate(line_start),
            Input::Key(KeyCode::Delete) | Input::Ctrl('d') => drop(self.after.drain(..next)),
            Input::Ctrl('k') => drop(self.after.drain(..line_end)),
            Input::Key(KeyCode::Left) | Input::Ctrl('b') => self.back_to(previous),
            Input::Alt(KeyCode::Left | KeyCode::Char('b')) => self.back_to(word_start),
            Input::Key(KeyCode::Home) | Input::Ctrl('a') => self.back_to(line_start),
            Input::Key(KeyCode::Right) | Input::Ctrl('f') => self.before.extend(self.after.drain(..next)),
            Input::Alt(KeyCode::Right | KeyCode::Char('f')) => self.before.extend(self.after.drain(..word_end)),
            Input::Key(KeyCode::End) | Input::Ctrl('e') => self.before.extend(self.after.drain(..line_end)),
            _ => {}
        }
    }

    pub(super) fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// The word that ends at the cursor.
    pub(super) fn word(&self) -> &str {
        let tail = &self.before[self.before.floor_char_boundary(self.before.len().saturating_sub(1024))..];
        tail.rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    pub(super) fn is_first_word(&self) -> bool {
        self.word().len() == self.before.len()
    }

    pub(super) fn replace_word(&mut self, word: &str) {
        self.before.replace_range(self.before.len() - self.word().len().., word);
    }

    /// Moves to the end of the line above or below. False if there is none.
    pub(super) fn change_line(&mut self, is_up: bool) -> bool {
        let Some(at) = (if is_up { self.before.rfind('\n') } else { self.after.find('\n') }) else { return false };
        if is_up {
            self.back_to(at);
        } else {
            self.before.extend(self.after.drain(..=at));
            self.edit(Input::Key(KeyCode::End));
        }
        true
    }

    fn back_to(&mut self, at: usize) {
        self.after.insert_str(0, &self.before.split_off(at));
    }

    /// Lays out the rows around the cursor. The text begins with `input_prompt`.
    pub(super) fn lay_out(&self, input_prompt: &str, width: u16) -> Field {
        let before = &self.before[self.before.floor_char_boundary(self.before.len().saturating_sub(VISIBLE_BYTES))..];
        let mut rows = vec![String::new()];
        // One column is kept for the cursor.
        let width = usize::from(width).saturating_sub(1);
        fill(&mut rows, &format!("{input_prompt} {before}"), width);
        let (column, row) = (rows.last().map_or(0, |row| row.width()), rows.len() - 1);
        fill(&mut rows, text::head(&self.after, VISIBLE_BYTES), width);
        let first = (row + 1).saturating_sub(MAX_ROWS);
        Field {
            rows: rows.into_iter().skip(first).take(MAX_ROWS).collect(),
            cursor: (column as u16, (row - first) as u16),
        }
    }
}

fn fill(rows: &mut Vec<String>, text: &str, width: usize) {
    let mut used = rows.last().map_or(0, |row| row.width());
    for grapheme in text::visible(text).replace('\t', "    ").graphemes(true) {
        if grapheme == "\n" || used + grapheme.width() > width {
            rows.push(String::new());
            used = 0;
        }
        if let Some(row) = rows.last_mut().filter(|_| grapheme != "\n") {
            row.push_str(grapheme);
            used += grapheme.width();
        }
    }
}

/// An editor as it is shown.
pub(super) struct Field {
    rows: Vec<String>,
    cursor: (u16, u16),
}

impl Field {
    pub(super) fn height(&self) -> u16 {
        self.rows.len() as u16
    }

    /// As one that does not have the keyboard.
    pub(super) fn draw_idle(&self, frame: &mut Frame, area: Rect) {
        area.rows().zip(&self.rows).for_each(|(place, row)| widgets::row(frame, place, style::PLAIN, row));
    }

    pub(super) fn draw(&self, frame: &mut Frame, area: Rect) {
        area.rows().zip(&self.rows).for_each(|(place, row)| widgets::row(frame, place, style::STRONG, row));
        frame.set_cursor_position((area.x + self.cursor.0, area.y + self.cursor.1));
    }
}
