//! Any agent that speaks the protocol as it is written.

use serde::{Deserialize, Serialize};

use super::vendor::{Profile, Vendor, WriteGuard, acp_driver};
use crate::{
    driver::{Agent, Launch},
    drivers::registry::BuiltIn,
    error::Result,
};

pub(super) const BUILT_IN: BuiltIn =
    BuiltIn { name: "acp", agent: |name| Agent::new(name, Acp::default()), tested_release: None, parent_markers: &[] };

/// The driver for any ACP agent. It has no program of its own: name one with
/// [`Agent::command`](crate::Agent::command), or for each session.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Acp {
    /// The host's word that this agent asks before it writes, which the protocol does not promise.
    /// Without it, [`Approve::Reads`](crate::Approve::Reads) and [`Approve::None`](crate::Approve::None)
    /// are refused.
    pub asks_before_writing: bool,
}

crate::model::builders!(Acp {
    some: ;
    plain: with_asks_before_writing(asks_before_writing: bool);
});

acp_driver!(Acp, Quirks);

impl Acp {
    fn profile(&self) -> &'static Profile {
        // An agent that we do not know gets its servers' commands just as they were given.
        const ANY: Profile = Profile { hides_server_failures: false, ..Profile::PLAIN };
        if self.asks_before_writing { &Profile { writes: WriteGuard::Asked, ..ANY } } else { &ANY }
    }

    fn launch(&self, _launch: &mut Launch<'_>) -> Result<Quirks> {
        Ok(Quirks {})
    }
}

/// What a config file says of an ACP agent that it gives a name. Sessions store it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NamedAcp {
    pub(crate) asks_before_writing: bool,
    pub(crate) reports_tokens: bool,
    pub(crate) reports_cost: bool,
}

impl NamedAcp {
    pub(crate) const HARNESS: &str = BUILT_IN.name;

    pub(crate) fn agent(self, name: &str) -> Agent {
        let mut agent = Agent::new(name, Acp { asks_before_writing: self.asks_before_writing });
        let can = &mut agent.description.capabilities;
        (can.token_usage, can.cost_usage) = (self.reports_tokens, self.reports_cost);
        agent
    }
}

/// There are none.
#[derive(Serialize, Deserialize)]
pub struct Quirks {}

impl Vendor for Quirks {}
