//! `supermux configure`: changes a session's model, effort, service tier or policy, and prints what then holds.

use clap::ValueEnum;
use serde_json::json;
use supermux_core::{Approve, ConfigurationPatch};

use super::shared::{help, session::ModelOptions, values::one_of};
use crate::{
    client::Context,
    failure::Result,
    terminal::{sessions, table::name},
};

/// Show or change a session's model, effort, service tier and policy
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux configure fix --model opus --reset effort"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
    #[command(flatten)]
    model: ModelOptions,
    /// Which requests are allowed for you from now on
    #[arg(long, value_parser = one_of::<Approve>(&["ask", "reads", "all", "none"]))]
    approve: Option<Approve>,
    /// Return a setting to the agent's default; may be repeated
    #[arg(long, value_name = "SETTING")]
    reset: Vec<Setting>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Setting {
    Model,
    Effort,
    Tier,
}

pub(super) const WAITS_FOR: &str = "the agent to reply";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let mut patch = ConfigurationPatch::default();
    let values =
        [(Setting::Model, args.model.model), (Setting::Effort, args.model.effort), (Setting::Tier, args.model.tier)];
    for (setting, value) in values.iter().filter(|(setting, value)| value.is_some() || args.reset.contains(setting)) {
        patch = match setting {
            Setting::Model => patch.model(value.as_deref()),
            Setting::Effort => patch.reasoning_effort(value.as_deref()),
            Setting::Tier => patch.service_tier(value.as_deref()),
        };
    }
    let session = context.session(&args.session).await?;
    if let Some(approve) = args.approve {
        session.set_policy(approve).await?;
        let line = json!({"sessionId": session.id(), "approve": approve});
        let exit = context.output.done(
            "approve",
            &line,
            &format!("the policy of {} is now `{}`", session.id(), name(&approve)),
        )?;
        if patch == ConfigurationPatch::default() {
            return Ok(exit);
        }
    }
    let applied = if patch == ConfigurationPatch::default() { None } else { Some(session.configure(patch).await?) };
    let snapshot = session.snapshot().await?;
    sessions::setting(&mut context.output, "configuration", session.id(), &snapshot.configuration, applied)
}
