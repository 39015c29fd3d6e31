//! Frames out, keys in.

use std::{io, thread};

use ratatui::{
    Frame, Terminal,
    backend::CrosstermBackend,
    crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers},
};
use tokio::sync::mpsc;

use super::terminal::{Frames, Taken};
use crate::failure::{Failure, Result};

#[derive(PartialEq)]
pub(super) enum Input {
    Key(KeyCode),
    Ctrl(char),
    Alt(KeyCode),
    Paste(String),
    /// Nothing was typed, and the screen needs drawing.
    Redraw,
}

pub(super) struct Screen {
    terminal: Terminal<CrosstermBackend<Frames>>,
    events: mpsc::UnboundedReceiver<io::Result<Event>>,
    taken: Taken,
}

impl Screen {
    pub(super) fn open() -> Result<Self> {
        let taken = Taken::new().map_err(failed)?;
        let (sender, events) = mpsc::unbounded_channel();
        thread::spawn(move || while sender.send(event::read()).is_ok() {});
        Ok(Self { terminal: blank()?, events, taken })
    }

    /// Skips the frame while more input waits, as after an unmarked paste.
    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> Result<()> {
        if self.events.is_empty() {
            self.terminal.draw(draw).map_err(failed)?;
        }
        Ok(())
    }

    /// Nothing is lost if the future is dropped.
    pub(super) async fn input(&mut self) -> Result<Input> {
        let event = self.events.recv().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
        let key = match event.map_err(failed)? {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(text) => return Ok(Input::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))),
            _ => return Ok(Input::Redraw),
        };
        Ok(match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char('z'), KeyModifiers::CONTROL) => {
                self.taken.suspend().map_err(failed)?;
                self.terminal = blank()?;
                Input::Redraw
            }
            (KeyCode::Char(letter), KeyModifiers::CONTROL) => Input::Ctrl(letter),
            (code, KeyModifiers::ALT | KeyModifiers::CONTROL) => Input::Alt(code),
            (code, _) => Input::Key(code),
        })
    }
}

fn blank() -> Result<Terminal<CrosstermBackend<Frames>>> {
    Terminal::new(CrosstermBackend::new(Frames::default())).map_err(failed)
}

fn failed(error: io::Error) -> Failure {
    Failure::io("use the terminal", &error)
}
