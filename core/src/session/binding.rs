//! What a session's stored names stand for in this host.

use std::sync::Arc;

use serde_json::Value;

use super::shared_context::SharedContext;
use crate::{
    driver::{Agent, Description, Driver, Input, Launch, Step},
    error::{Error, Result},
    model::AuthProfile,
    settings::{Approve, Configuration, Permissions},
};

#[derive(Clone)]
pub(crate) struct Binding {
    pub(crate) agent: Agent,
    pub(crate) profile: Option<AuthProfile>,
    pub(crate) shared: Arc<SharedContext>,
}

impl Binding {
    /// Enough to shut a session down whose agent this host does not have.
    pub(super) fn absent(name: &str) -> Self {
        Self { agent: Agent::new(name, Absent), profile: None, shared: Arc::default() }
    }

    pub(crate) fn check_configuration(&self, configuration: &Configuration) -> Result<()> {
        configuration.check()?;
        if configuration.is_default() {
            return Ok(());
        }
        if !self.agent.capabilities().configure {
            return Err(Error::unsupported("be configured"));
        }
        self.agent.driver.check_configuration(configuration)
    }

    /// The permissions that a session gets when it asks for `wanted` under that policy.
    pub(crate) fn permissions_under(
        &self,
        approve: Approve,
        wanted: Option<Permissions>,
    ) -> Result<Option<Permissions>> {
        if let Some(wanted) = &wanted {
            self.agent.driver.check_permissions(wanted)?;
        }
        if matches!(approve, Approve::Ask | Approve::All) {
            return Ok(wanted);
        }
        let read_only = self.agent.driver.read_only_permissions();
        let read_only =
            read_only.ok_or_else(|| Error::unsupported("be kept from writing, which that approval policy needs"))?;
        if wanted.is_some_and(|wanted| wanted != read_only) {
            return Err(Error::invalid_input(
                "the approval policies `reads` and `none` choose the permissions themselves",
            ));
        }
        Ok(Some(read_only))
    }
}

struct Absent;

impl Driver for Absent {
    type State = Value;

    fn describe(&self) -> Description {
        Description::new("none")
    }

    fn prepare(&self, _: &mut Launch<'_>) -> Result<Value> {
        Err(Error::unsupported("be launched by this host"))
    }

    fn handle(&self, _: &mut Value, _: Input<'_>, _: &mut Step<'_>) {}
}
