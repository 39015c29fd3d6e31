//! The editor of a session's next prompt, with its history and the completion of `@file` and `/command`.

use ratatui::{Frame, crossterm::event::KeyCode, layout::Rect};
use supermux_core::event::SlashCommand;

use super::{editor::Editor, screen::Input, widgets};
use crate::terminal::{style, text::brief};

const SHOWN: usize = 6;

/// What the session has to offer.
pub(super) struct Sources<'a> {
    pub(super) prompts: &'a [String],
    pub(super) commands: &'a [SlashCommand],
    pub(super) files: &'a [String],
}

#[derive(Default)]
pub(super) struct Composer {
    pub(super) editor: Editor,
    /// How many prompts back the shown one is, and what was typed before that.
    recalled: Option<(usize, String)>,
    /// Each with what it does.
    choices: Vec<(String, String)>,
    chosen: usize,
}

impl Composer {
    pub(super) fn take(&mut self) -> String {
        std::mem::take(self).editor.take()
    }

    pub(super) fn keep_only_text(&mut self) {
        self.editor = std::mem::take(self).editor;
    }

    pub(super) fn has_choices(&self) -> bool {
        !self.choices.is_empty()
    }

    /// `@` or `/`, while such a word is being typed.
    pub(super) fn sign(&self) -> Option<char> {
        let word = self.editor.word();
        word.chars().next().filter(|sign| *sign == '@' || (*sign == '/' && self.editor.is_first_word()))
    }

    pub(super) fn input(&mut self, input: Input, sources: &Sources<'_>) {
        let count = self.choices.len();
        match input {
            Input::Key(KeyCode::Up) if count > 0 => self.chosen = (self.chosen + count - 1) % count,
            Input::Key(KeyCode::Down) if count > 0 => self.chosen = (self.chosen + 1) % count,
            Input::Key(KeyCode::Tab) if count > 0 => {
                self.editor.replace_word(&self.choices[self.chosen].0);
                self.offer(sources);
            }
            Input::Key(key @ (KeyCode::Up | KeyCode::Down)) => {
                if !self.editor.change_line(key == KeyCode::Up) {
                    self.recall(key == KeyCode::Up, sources.prompts);
                }
            }
            input => {
                self.editor.edit(input);
                self.offer(sources);
            }
        }
    }

    fn recall(&mut self, is_earlier: bool, prompts: &[String]) {
        let back = self.recalled.as_ref().map_or(0, |(back, _)| *back);
        let Some(back) = back.checked_add_signed(if is_earlier { 1 } else { -1 }).filter(|back| *back <= prompts.len())
        else {
            return;
        };
        let shown = self.editor.take();
        let draft = self.recalled.take().map_or(shown, |(_, draft)| draft);
        self.editor.edit(Input::Paste(prompts.get(prompts.len() - back).unwrap_or(&draft).clone()));
        self.recalled = (back > 0).then_some((back, draft));
    }

    pub(super) fn offer(&mut self, sources: &Sources<'_>) {
        let typed = self.editor.word().get(1..).unwrap_or_default().to_lowercase();
        let command =
            |it: &SlashCommand| (format!("/{} ", it.name), brief(it.description.as_deref().unwrap_or_default()).into());
        let file = |path: &String| match path {
            _ if path.contains(' ') => (format!("@\"{path}\" "), String::new()),
            _ if path.ends_with('/') => (format!("@{path}"), String::new()),
            _ => (format!("@{path} "), String::new()),
        };
        self.choices = match self.sign() {
            Some('/') => best(sources.commands, |it| &it.name, &typed).map(command).collect(),
            Some(_) => best(sources.files, |path| path, &typed).map(file).collect(),
            None => Vec::new(),
        };
        self.chosen = 0;
    }

    pub(super) fn choices_height(&self) -> u16 {
        self.choices.len() as u16
    }

    pub(super) fn draw_choices(&self, frame: &mut Frame, area: Rect) {
        for (place, (index, (word, meaning))) in area.rows().zip(self.choices.iter().enumerate()) {
            let (style, mark) =
                if index == self.chosen { (style::ACTIVITY.bold(), '›') } else { (style::PLAIN, ' ') };
            widgets::rich_row(frame, place, &[(style, format!("{mark} {word} ")), (style::QUIET, meaning.clone())]);
        }
    }
}

/// Those that begin with the typed text come first, and then those that hold it.
fn best<'a, T>(all: &'a [T], name: fn(&T) -> &str, typed: &'a str) -> impl Iterator<Item = &'a T> {
    let found = move |is_first: bool| {
        let place = move |item: &T| {
            name(item).to_lowercase().find(typed).filter(|_| !(typed.ends_with('/') && name(item).len() == typed.len()))
        };
        all.iter().filter(move |item| place(item).is_some_and(|at| (at == 0) == is_first))
    };
    found(true).chain(found(false)).take(SHOWN)
}
