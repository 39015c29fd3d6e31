//! fx, through `fx acp`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    client::Client,
    tools::{self, Report},
    vendor::{Profile, Seen, Vendor, Writes, acp_driver},
};
use crate::{driver::Launch, error::Result};

/// The driver for Vercel's fx.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fx {}

acp_driver!(Fx, Quirks);

impl Fx {
    fn profile(&self) -> &'static Profile {
        &Profile {
            program: Some("fx"),
            sign_in: "run `fx login`, or set AI_GATEWAY_API_KEY",
            capabilities: |can| (can.auth, can.images) = (false, false),
            writes: Writes::Asked,
            modes: &["ask", "code"],
            more_modes: false,
            session_options: &["allow_always", "reject_always"],
            takes_effort: false,
            ..Profile::PLAIN
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<Quirks> {
        launch.args(["acp"]);
        // A session says that its mode is `ask` whatever the user's settings make it.
        launch.set_variable("FX_PERMISSION_MODE", "ask");
        Ok(Quirks {})
    }
}

/// They need no memory.
#[derive(Serialize, Deserialize)]
pub struct Quirks {}

impl Vendor for Quirks {
    fn message(&mut self, client: &mut Client<'_, '_>, _method: &str, frame: &Value) -> Seen {
        if frame["params"]["update"]["_meta"]["fx"]["modelResponseRecovery"].is_object() {
            client.warn_of_retry("the model's response failed");
        }
        Seen::Passed
    }

    fn read_tool(&self, update: &Value, report: &mut Report) {
        report.call.exit_code = tools::exit_code(&update["command_result"]["exit_code"]);
    }
}
