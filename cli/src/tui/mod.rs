//! The full-screen views: `attach` shows one session, and `dashboard` lists them all.
//!
//! Each view is a loop that draws a frame, then waits for a key or for news from the coordinator. Keys start
//! `calls` in the background, so a slow coordinator never freezes the screen. `raw_mode` restores the terminal
//! however the process ends.

mod answer_panel;
mod attach;
mod calls;
mod composer;
mod conversation;
mod dashboard;
mod editor;
mod follower;
mod loading;
mod markdown;
mod pane;
mod raw_mode;
mod screen;
mod widgets;
mod wrapping;

use std::{
    env,
    io::{self, IsTerminal},
    path::Path,
};

use supermux_core::{Api, Session};

use self::{attach::Left, calls::BackgroundCalls, screen::Screen};
pub(crate) use self::{dashboard::Machines, raw_mode::restore};
use crate::{
    failure::{Exit, Failure, Result},
    terminal::{output::Output, waiting::Waiting},
};

pub(crate) async fn attach(output: &mut Output, api: &Api, session: Session, group: Option<String>) -> Result<Left> {
    let session = session.snapshot().await?;
    let (left, of_calls) =
        on_screen(output, async |screen, calls| attach::run(screen, calls, api, &session, group).await).await?;
    Ok(Left { exit: left.exit.and(of_calls), ..left })
}

pub(crate) async fn dashboard(output: &mut Output, machines: Machines, state_dir: &Path) -> Result {
    let view = async |screen: &mut _, calls: &mut _| dashboard::run(screen, calls, &machines, state_dir).await;
    on_screen(output, view).await.map(|(exit, of_calls)| exit.and(of_calls))
}

/// Whether a view can be drawn.
pub(crate) fn has_terminal(output: &Output) -> bool {
    io::stdin().is_terminal()
        && output.is_terminal()
        && !output.is_json()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Fails unless a view can be drawn. The message recommends the command `instead`.
pub(crate) fn require_terminal(output: &Output, command: &str, instead: &str) -> Result<()> {
    if has_terminal(output) {
        return Ok(());
    }
    let message = format!("`{command}` is for a terminal that can move its cursor; elsewhere use `supermux {instead}`");
    Err(Failure::usage(message))
}

/// Gives the view's outcome, and how the calls have ended that it left running.
async fn on_screen<T>(
    output: &mut Output,
    view: impl AsyncFnOnce(&mut Screen, &mut BackgroundCalls) -> Result<T>,
) -> Result<(T, Exit)> {
    let (mut calls, mut exit) = (BackgroundCalls::default(), Exit::Done);
    let outcome = {
        let _waiting = Waiting::silently();
        view(&mut Screen::open()?, &mut calls).await?
    };
    // What was asked for just before leaving still happens.
    while let Some(what) = calls.oldest() {
        let _waiting = Waiting::on(what);
        if let Some(error) = calls.next().await.error {
            exit = exit.and(output.report(error.into()));
        }
    }
    Ok((outcome, exit))
}
