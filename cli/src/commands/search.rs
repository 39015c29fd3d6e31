//! `supermux search`: finds the prompts and answers that hold a text.

use supermux_core::TaskId;

use super::shared::help;
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::style,
};

/// Find the prompts and answers that hold a text
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux search 'flaky test'"]))]
pub(super) struct Args {
    /// The text, in any letter case; several words are one phrase
    #[arg(required = true)]
    text: Vec<String>,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let mut matches =
        context.connect().await?.sessions().search(&args.text.join(" "), context.global.group().as_deref());
    let (output, mut has_any) = (&mut context.output, false);
    while let Some(found) = output.wait_for(matches.next()).await?? {
        has_any = true;
        match output.is_json() {
            true => output.json("match", &found)?,
            false => {
                let task = found.task_id.as_ref().map_or("-", TaskId::as_str);
                output.line(style::PLAIN, &format!("{}  {task}  {}", found.session_id, found.text))?;
            }
        }
    }
    if !has_any && !output.is_json() {
        output.note(style::QUIET, "no prompt or answer holds that")?;
    }
    Ok(Exit::Done)
}
