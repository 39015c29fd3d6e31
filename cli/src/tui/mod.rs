//! The commands that take the whole terminal: `attach` and `dashboard`.

mod answering;
mod attach;
mod conversation;
mod dashboard;
mod editor;
mod errands;
mod pane;
mod screen;
mod terminal;
mod widgets;

use std::{
    env,
    io::{self, IsTerminal},
};

pub(crate) use self::terminal::restore;
use self::{errands::Errands, screen::Screen};
use crate::{
    context::Context,
    failure::{Exit, Failure, Result},
    waiting::Waiting,
};

pub(crate) async fn attach(context: &mut Context, id: &str) -> Result {
    require_terminal(context, "attach", "events SESSION --follow")?;
    let (client, session) = context.connect_to(id).await?;
    let exit =
        on_screen(context, async |screen, errands| attach::run(screen, errands, &client, &session).await).await?;
    let remark = format!("nothing was stopped by leaving; `supermux attach {}` returns", session.id());
    context.output.note(crate::style::QUIET, &remark)?;
    Ok(exit)
}

pub(crate) async fn dashboard(context: &mut Context) -> Result {
    require_terminal(context, "dashboard", "ls")?;
    let (client, group) = (context.connect().await?, context.global.group());
    on_screen(context, async |screen, errands| dashboard::run(screen, errands, &client, group).await).await
}

fn require_terminal(context: &Context, command: &str, instead: &str) -> Result<()> {
    let has_terminal = io::stdin().is_terminal() && context.output.is_terminal();
    if has_terminal && !context.output.is_json() && env::var_os("TERM").is_none_or(|name| name != "dumb") {
        return Ok(());
    }
    let message = format!("`{command}` is for a terminal that can move its cursor; elsewhere use `supermux {instead}`");
    Err(Failure::usage(message))
}

async fn on_screen(context: &mut Context, view: impl AsyncFnOnce(&mut Screen, &mut Errands) -> Result) -> Result {
    let mut errands = Errands::default();
    let mut exit = {
        let _waiting = Waiting::silently();
        view(&mut Screen::open()?, &mut errands).await?
    };
    // What was asked for just before leaving still happens.
    while let Some(what) = errands.oldest() {
        let _waiting = Waiting::on(what);
        if let Some(error) = errands.next().await.error {
            exit = Exit::and(exit, context.output.report(error.into()));
        }
    }
    Ok(exit)
}
