//! The terminal as a view sees it: [`Screen`] draws frames and yields key presses. It also handles Ctrl-Z,
//! the bell, the title and the user's own editor.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use ratatui::{
    Frame, Terminal,
    backend::CrosstermBackend,
    crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind},
    layout::Position,
};
use tokio::sync::mpsc;

use super::{
    editor::Editor,
    raw_mode::{FrameWriter, RawMode},
};
use crate::{
    failure::{Failure, Result},
    platform,
};

/// The thread that reads keys sees this often whether another program is to have them.
const POLL: Duration = Duration::from_millis(100);

#[derive(PartialEq)]
pub(super) enum Input {
    Key(KeyCode),
    Ctrl(char),
    Alt(KeyCode),
    Paste(String),
    Wheel {
        is_up: bool,
        at: Position,
    },
    /// Nothing was typed, and the screen needs drawing.
    Redraw,
}

pub(super) struct Screen {
    terminal: Terminal<CrosstermBackend<FrameWriter>>,
    events: mpsc::UnboundedReceiver<io::Result<Event>>,
    keyboard: Arc<Keyboard>,
    /// What waited for the user when the title was last set.
    announced: Option<BTreeSet<String>>,
    raw_mode: RawMode,
}

#[derive(Default)]
struct Keyboard {
    is_lent: AtomicBool,
    reading: Mutex<()>,
}

impl Keyboard {
    /// `None` if nothing has come for a while.
    fn read(&self) -> Option<io::Result<Event>> {
        if self.is_lent.load(Ordering::SeqCst) {
            thread::sleep(POLL);
            return None;
        }
        let _reading = self.reading.lock();
        event::poll(POLL).and_then(|is_ready| is_ready.then(event::read).transpose()).transpose()
    }
}

impl Screen {
    pub(super) fn open() -> Result<Self> {
        let raw_mode = RawMode::new().map_err(failed)?;
        let (sender, events) = mpsc::unbounded_channel();
        let keyboard = Arc::<Keyboard>::default();
        let reader = keyboard.clone();
        thread::spawn(move || {
            while !sender.is_closed() {
                reader.read().into_iter().for_each(|event| _ = sender.send(event));
            }
        });
        Ok(Self { terminal: blank()?, events, keyboard, announced: None, raw_mode })
    }

    /// Counts in the title what waits for the user, and rings for anything new. No agent's text goes there.
    pub(super) fn announce(&mut self, waiting: BTreeSet<String>) -> Result<()> {
        if self.announced.as_ref() == Some(&waiting) {
            return Ok(());
        }
        let bell = if self.announced.as_ref().is_some_and(|earlier| !waiting.is_subset(earlier)) { "\x07" } else { "" };
        let title = if waiting.is_empty() { String::new() } else { format!(": {} waiting for you", waiting.len()) };
        self.announced = Some(waiting);
        let writer = self.terminal.backend_mut();
        write!(writer, "\x1b]2;supermux{title}\x1b\\{bell}").and_then(|()| writer.flush()).map_err(failed)
    }

    /// Has the user change the field's text in `$VISUAL` or `$EDITOR`. The inner error is for the status line.
    pub(super) fn edit(&mut self, field: &mut Editor) -> Result<Result<(), String>> {
        let run = || -> io::Result<String> {
            let file = tempfile::Builder::new().prefix("prompt-").suffix(".md").tempfile()?;
            fs::write(&file, field.text())?;
            // As for Git, the variable is a line for the shell.
            let script = r#"eval "${VISUAL:-${EDITOR:-vi}}" '"$0"'"#;
            match Command::new("/bin/sh").args(["-c", script]).arg(file.path()).status()? {
                status if status.success() => fs::read_to_string(&file),
                status => Err(io::Error::other(status.to_string())),
            }
        };
        let edited = self.lend(run)?.map(|text| {
            field.take();
            field.edit(Input::Paste(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().to_owned()));
        });
        Ok(edited.map_err(|error| format!("the editor failed, so the prompt is as it was: {error}")))
    }

    fn lend<T>(&mut self, borrow: impl FnOnce() -> T) -> Result<T> {
        self.keyboard.is_lent.store(true, Ordering::SeqCst);
        let outcome = self.keyboard.reading.lock().map(|_not_read| self.raw_mode.lend(borrow));
        self.keyboard.is_lent.store(false, Ordering::SeqCst);
        let outcome = outcome.unwrap_or_else(|_| Err(io::ErrorKind::BrokenPipe.into())).map_err(failed)?;
        (self.terminal, self.announced) = (blank()?, None);
        Ok(outcome)
    }

    /// Skips the frame while more input waits, as after an unmarked paste.
    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> Result<()> {
        if self.events.is_empty() {
            self.terminal.draw(draw).map_err(failed)?;
        }
        Ok(())
    }

    /// Cancel safe: nothing is lost if the future is dropped.
    pub(super) async fn input(&mut self) -> Result<Input> {
        let event = self.events.recv().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
        let key = match event.map_err(failed)? {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(text) => return Ok(Input::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))),
            Event::Mouse(MouseEvent {
                kind: kind @ (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown),
                column,
                row,
                ..
            }) => {
                return Ok(Input::Wheel { is_up: kind == MouseEventKind::ScrollUp, at: Position::new(column, row) });
            }
            _ => return Ok(Input::Redraw),
        };
        Ok(match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char('z'), KeyModifiers::CONTROL) => {
                self.lend(platform::stop_job)?.map_err(failed)?;
                Input::Redraw
            }
            (KeyCode::Char(letter), KeyModifiers::CONTROL) => Input::Ctrl(letter),
            (code, KeyModifiers::ALT | KeyModifiers::CONTROL) => Input::Alt(code),
            (code, _) => Input::Key(code),
        })
    }
}

fn blank() -> Result<Terminal<CrosstermBackend<FrameWriter>>> {
    Terminal::new(CrosstermBackend::new(FrameWriter::default())).map_err(failed)
}

fn failed(error: io::Error) -> Failure {
    Failure::io("use the terminal", &error)
}
