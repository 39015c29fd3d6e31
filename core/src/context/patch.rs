//! A change to a session's context, and how each item of it can reach the agent.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Context, ContextCapabilities, ContextPolicy, Resolved, Takes, invalid, resolve::unsupported};
use crate::{
    error::Result,
    event::{ChangeRoute, ChangedItem, ItemKind, ItemOp},
    settings::Applied,
};

/// Items to add to a session's own context, and to remove from it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ContextPatch {
    /// New items. Instructions cannot be added.
    pub add: Context,
    /// Folders of skills.
    pub remove_skills: Vec<PathBuf>,
    /// Plugins.
    pub remove_plugins: Vec<PathBuf>,
    /// The names of MCP servers.
    pub remove_mcp_servers: Vec<String>,
    /// What the running agent cannot take is unsupported, instead of a reason to relaunch it.
    pub never_reload: bool,
    /// The agent may refuse a change that would spoil its prompt cache.
    pub hold_on_cache_impact: bool,
}

impl ContextPatch {
    /// A patch that only adds.
    pub fn adding(add: Context) -> Self {
        Self { add, ..Self::default() }
    }
}

/// What came of a [`ContextPatch`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ContextUpdate {
    /// Each item.
    pub applied: Vec<ChangedItem>,
    /// `Now` when the session was idle and its running agent took everything.
    pub effective: Applied,
}

/// A patch that has been checked.
#[derive(Debug)]
pub(crate) struct Plan {
    /// The session's own context afterwards, without the unsupported items.
    pub(crate) own: Context,
    pub(crate) items: Vec<ChangedItem>,
}

impl ContextPatch {
    /// Looks at the folders. Without a `running` agent, the next launch takes whatever it can.
    pub(crate) fn plan(
        &self,
        own: &Context,
        defaults: &Context,
        takes: &ContextCapabilities,
        policy: ContextPolicy,
        running: bool,
    ) -> Result<Plan> {
        self.check(own, defaults)?;
        let mut plan = Plan { own: own.clone(), items: Vec::new() };
        for (op, one) in self.items() {
            let (kind, item) = name_of(&one);
            // What is removed may be gone from the disk, and then only a relaunch is sure to drop it.
            let alone = match Resolved::new(one.clone(), takes) {
                Err(_) if op == ItemOp::Remove => None,
                resolved => Some(resolved?),
            };
            let refusal =
                alone.as_ref().filter(|alone| alone.context.is_empty()).and_then(|alone| alone.dropped.first());
            let (how, reason) = match refusal {
                Some(refusal) if op == ItemOp::Add => (ChangeRoute::Unsupported, Some(refusal.reason.clone())),
                _ if !running => (ChangeRoute::Reload, None),
                _ if alone.as_ref().is_some_and(|alone| is_live(&alone.context, takes)) => (ChangeRoute::Live, None),
                _ if self.never_reload => (ChangeRoute::Unsupported, Some("it needs a relaunch".to_owned())),
                _ => (ChangeRoute::Reload, None),
            };
            plan.items.push(ChangedItem { kind, op, item, how, reason });
            if how != ChangeRoute::Unsupported {
                plan.own = if op == ItemOp::Add { plan.own.followed_by(&one) } else { plan.own.without(&one) };
                for part in alone.filter(|_| op == ItemOp::Add).into_iter().flat_map(|alone| alone.dropped) {
                    let (how, reason) = (ChangeRoute::Unsupported, Some(part.reason));
                    plan.items.push(ChangedItem { kind, op, item: part.item, how, reason });
                }
            }
        }
        let refused = || plan.items.iter().filter(|item| item.how == ChangeRoute::Unsupported);
        if policy == ContextPolicy::Error && refused().next().is_some() {
            return Err(unsupported(
                refused().map(|item| (item.item.as_str(), item.reason.as_deref().unwrap_or_default())),
            ));
        }
        // Two plugins can be fine apart and clash together.
        Resolved::new(defaults.followed_by(&plan.own), takes)?.under(policy)?;
        Ok(plan)
    }

    /// Each item as a context of its own.
    fn items(&self) -> impl Iterator<Item = (ItemOp, Context)> {
        let removed = Context {
            instructions: Vec::new(),
            skills: self.remove_skills.clone(),
            plugins: self.remove_plugins.clone(),
            mcp_servers: self.remove_mcp_servers.iter().map(super::McpServer::host).collect(),
        };
        [(ItemOp::Remove, removed), (ItemOp::Add, self.add.clone())].into_iter().flat_map(|(op, all)| {
            let skills = all.skills.into_iter().map(|folder| Context::default().with_skills(folder));
            let plugins = all.plugins.into_iter().map(|folder| Context::default().with_plugin(folder));
            let servers = all.mcp_servers.into_iter().map(|server| Context::default().with_mcp_server(server));
            skills.chain(plugins).chain(servers).map(move |one| (op, one))
        })
    }

    fn check(&self, own: &Context, defaults: &Context) -> Result<()> {
        self.add.refuse_instructions()?;
        self.add.check()?;
        let mut seen = Vec::new();
        for (op, one) in self.items() {
            let name @ (_, item) = &name_of(&one);
            let problem = match op {
                _ if seen.contains(name) => "is named twice",
                ItemOp::Add if own.holds(&one) || defaults.holds(&one) => "is in the context already",
                ItemOp::Remove if defaults.holds(&one) => "is given to every session, and cannot be removed from one",
                ItemOp::Remove if !own.holds(&one) => "is not in the session's context",
                _ => {
                    seen.push(name.clone());
                    continue;
                }
            };
            return Err(invalid(format!("{item:?} {problem}")));
        }
        Ok(())
    }
}

impl Context {
    pub(crate) fn has_server(&self, name: &str) -> bool {
        self.mcp_servers.iter().any(|server| server.name == name)
    }

    fn without(mut self, one: &Self) -> Self {
        self.skills.retain(|folder| !one.skills.contains(folder));
        self.plugins.retain(|folder| !one.plugins.contains(folder));
        self.mcp_servers.retain(|server| !one.has_server(&server.name));
        self
    }

    fn holds(&self, one: &Self) -> bool {
        one.skills.iter().any(|folder| self.skills.contains(folder))
            || one.plugins.iter().any(|folder| self.plugins.contains(folder))
            || one.mcp_servers.iter().any(|server| self.has_server(&server.name))
    }
}

fn name_of(one: &Context) -> (ItemKind, String) {
    let shown = |folder: &Path| folder.components().collect::<PathBuf>().display().to_string();
    match (one.skills.first(), one.plugins.first()) {
        (Some(folder), _) => (ItemKind::Skills, shown(folder)),
        (_, Some(folder)) => (ItemKind::Plugins, shown(folder)),
        _ => (ItemKind::McpServers, one.mcp_servers.iter().map(|server| server.name.as_str()).collect()),
    }
}

fn is_live(context: &Context, takes: &ContextCapabilities) -> bool {
    (context.skills.is_empty() || takes.skills == Takes::Live)
        && (context.plugins.is_empty() || takes.plugins == Takes::Live)
        && (context.mcp_servers.is_empty() || takes.mcp_servers == Takes::Live)
}
