//! The agents of the `supermux` command.

use supermux_core::{Agent, demo, drivers::built_in};

use crate::failure::Result;

pub(crate) fn all() -> Result<Vec<Agent>> {
    Ok([built_in(), vec![demo::agent()?]].concat())
}
