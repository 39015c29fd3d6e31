//! Coding-agent sessions that survive the death of their host.
//!
//! Call [`dispatch`] first in `main`, [open](Core::open) a [`Core`] on a state directory, and ask its
//! [`Api`] for sessions. A [`Client`] offers the same API from another process, or
//! from another machine.
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `accounts` | Adding and listing accounts, guided logins, access connections and token refresh | Yes |
//! | `mcp` | Host tools, client tools, teams and remote MCP servers. Servers on stdio need no feature | Yes |
//! | `output-schemas` | Answers that must fit a JSON Schema | Yes |
//! | `http` | Requests to an agent's own HTTP server, and so OpenCode | Yes |
//! | `demo` | The demo agent and the scripted agent | No |

// What only a feature uses is not fenced off item by item. The linker drops it.
#![cfg_attr(
    not(all(feature = "accounts", feature = "mcp", feature = "output-schemas", feature = "http")),
    allow(dead_code, unused_imports)
)]

mod api;
mod catalog;
mod config;
mod context;
mod coordinator;
mod core;
mod crash_point;
#[cfg(feature = "demo")]
pub mod demo;
pub mod diagnosis;
pub mod driver;
pub mod drivers;
mod engine;
pub mod event;
#[cfg(fuzzing)]
pub mod fuzzing;
mod host;
#[cfg(feature = "mcp")]
pub mod mcp;
mod methods;
mod model;
mod notifier;
mod output;
mod program;
mod repository;
mod session;
mod socket;
mod state_dir;
mod stop_notice;
mod store;
#[cfg(feature = "mcp")]
mod team;
mod tenancy;
mod trust;
mod types;
pub mod upkeep;
mod worktree;

/// The types of accounts, and the registry that holds them.
pub use supermux_accounts as accounts;

#[doc(hidden)]
pub use self::session::mend_surrogates;
#[cfg(feature = "mcp")]
pub use self::team::Definition;
use self::types::{error, id, prompt, settings, tool_category};
pub use self::{
    api::*,
    config::Config,
    context::{Context, ContextCapabilities, ContextPatch, ContextPolicy, ContextUpdate, McpServer, Takes},
    coordinator::{Client, Coordinator, CoordinatorInfo, Proxy, RemoteHost, WhenAbsent},
    core::{Core, CoreBuilder, Runner, dispatch},
    driver::Agent,
    error::*,
    host::{Host, HostHandle, HostProvider, Registration},
    id::*,
    model::*,
    prompt::*,
    settings::*,
    state_dir::default_state_dir,
    stop_notice::StopNotice,
};
