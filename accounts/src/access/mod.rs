//! Access connections: accounts whose secret is in a session's environment or in a project's file.

mod routes;
mod source;

use std::sync::Arc;

use crate::{
    account::{Account, AccountId, AccountMethod},
    connection::Connection,
    error::{Error, ErrorKind, Result},
    registry::Registry,
};

impl Connection {
    /// Refuses a connection that the agent has no route for, or whose fields do not fit.
    pub fn check(&self, agent: &str) -> Result<()> {
        let invalid = |problem| format!("the connection {agent}:{}: {problem}", self.kind.name());
        routes::check(agent, self).map_err(|problem| Error::new(ErrorKind::InvalidConfig, invalid(problem)))
    }
}

impl Registry {
    /// Gives an agent its connections, in the order to try them. They belong to this value and are
    /// not stored. Each is the account `AGENT:KIND`; a second of one kind is `AGENT:KIND-2`.
    pub fn with_access(mut self, agent: &str, connections: Vec<Connection>) -> Result<Self> {
        let mut named: Vec<(AccountId, Connection)> = Vec::new();
        for connection in connections {
            let id = match named.iter().filter(|(_, earlier)| earlier.kind == connection.kind).count() {
                0 => format!("{agent}:{}", connection.kind.name()),
                earlier => format!("{agent}:{}-{}", connection.kind.name(), earlier + 1),
            };
            connection.check(agent)?;
            named.push((id.as_str().into(), connection));
        }
        Arc::make_mut(&mut self.access).insert(agent.to_owned(), named);
        Ok(self)
    }

    /// The agent's connections in order, if it was given any list. An empty one disables the agent.
    pub fn connections(&self, agent: &str) -> Option<Vec<AccountId>> {
        Some(self.access.get(agent)?.iter().map(|(id, _)| id.clone()).collect())
    }

    pub(crate) fn connected_accounts(&self, agent: &str) -> impl Iterator<Item = Account> {
        self.access.get(agent).into_iter().flatten().map(move |(id, connection)| Account {
            provider: connection.provider.clone(),
            ..Account::bare(id.clone(), agent, AccountMethod::Connection)
        })
    }
}
