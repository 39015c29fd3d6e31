//! A `with_` method for each option that is a plain field. The structs are not exhaustive, so callers cannot write
//! them out.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;
use supermux_accounts::AccountId;

use super::*;
use crate::{
    context::{Context, ContextPatch, ContextPolicy},
    id::{SessionId, TaskId},
    settings::{Approve, Configuration, ConfigurationPatch, Permissions},
};

/// `some` are the fields that are an `Option`.
macro_rules! builders {
    ($options:ty {
        some: $($some:ident($optional:ident: $given:ty)),*;
        plain: $($plain:ident($field:ident: $value:ty)),*;
    }) => {
        impl $options {
            $($crate::model::builders!(@method $some, $optional, $given, Some);)*
            $($crate::model::builders!(@method $plain, $field, $value, std::convert::identity);)*
        }
    };
    (@method $name:ident, $field:ident, $value:ty, $wrap:expr) => {
        #[doc = concat!("The same with that [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $name(mut self, $field: $value) -> Self {
            self.$field = $wrap($field.into());
            self
        }
    };
}

builders!(NewSession {
    some:
        with_id(id: SessionId),
        with_environment(environment: Environment),
        with_permissions(permissions: Permissions),
        with_context_policy(context_policy: ContextPolicy),
        with_approve(approve: Approve),
        with_retry(retry: u32),
        with_on_limit(on_limit: OnLimit),
        with_account(account: impl Into<AccountId>),
        with_auth_profile(auth_profile: impl Into<String>),
        with_base(base: impl Into<String>),
        with_group(group: impl Into<String>);
    plain:
        with_worktree(worktree: bool),
        with_cwd(cwd: impl Into<PathBuf>),
        with_configuration(configuration: Configuration),
        with_context(context: Context),
        with_metadata(metadata: Value),
        with_allow_state_in_cwd(allow_state_in_cwd: bool),
        with_trust(trust: bool),
        with_all_frames(all_frames: bool);
});

impl NewSession {
    /// The same with that [`command`](field@Self::command).
    #[must_use]
    pub fn with_command<S: Into<String>>(self, words: impl IntoIterator<Item = S>) -> Self {
        Self { command: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// The same with that model in its configuration.
    #[must_use]
    pub fn with_model(self, model: impl Into<String>) -> Self {
        Self { configuration: self.configuration.with_model(model), ..self }
    }

    /// The same with one more paragraph of instructions in its context.
    #[must_use]
    pub fn with_instructions(self, text: impl Into<String>) -> Self {
        Self { context: self.context.with_instructions(text), ..self }
    }
}

builders!(SendOptions {
    some:
        with_key(key: impl Into<String>),
        with_deadline_ms(deadline_ms: u64),
        with_retry(retry: u32),
        with_on_limit(on_limit: OnLimit),
        with_output_schema(output_schema: Value),
        with_max_tokens(max_tokens: u64),
        with_max_cost_usd(max_cost_usd: f64),
        with_max_parallel(max_parallel: u32),
        with_environment(environment: Environment);
    plain: with_delivery(delivery: Delivery), with_close(close: bool), with_resume(resume: bool);
});

builders!(ResumeOptions {
    some:
        with_environment(environment: Environment),
        with_configuration(configuration: ConfigurationPatch),
        with_context(context: Context),
        with_account(account: impl Into<AccountId>),
        with_permissions(permissions: Permissions),
        with_cwd(cwd: impl Into<PathBuf>);
    plain: ;
});

builders!(ForkOptions {
    some:
        with_id(id: SessionId),
        with_context(context: Context),
        with_agent(agent: impl Into<String>),
        with_at(at: impl Into<String>),
        with_cwd(cwd: impl Into<PathBuf>),
        with_base(base: impl Into<String>),
        with_environment(environment: Environment);
    plain: with_worktree(worktree: bool);
});

builders!(DiffOptions {
    some: with_task_id(task_id: TaskId);
    plain: with_stat(stat: bool);
});

builders!(MergeOptions {
    some: with_message(message: impl Into<String>), with_environment(environment: Environment);
    plain: ;
});

impl MergeOptions {
    /// The same with that [`check`](field@Self::check).
    #[must_use]
    pub fn with_check<S: Into<String>>(self, words: impl IntoIterator<Item = S>) -> Self {
        Self { check: Some(words.into_iter().map(Into::into).collect()), ..self }
    }
}

builders!(Configuration {
    some:
        with_model(model: impl Into<String>),
        with_reasoning_effort(reasoning_effort: impl Into<String>),
        with_service_tier(service_tier: impl Into<String>);
    plain: ;
});

builders!(ContextPatch {
    some: ;
    plain:
        with_remove_skills(remove_skills: Vec<PathBuf>),
        with_remove_plugins(remove_plugins: Vec<PathBuf>),
        with_remove_mcp_servers(remove_mcp_servers: Vec<String>),
        with_never_reload(never_reload: bool),
        with_hold_on_cache_impact(hold_on_cache_impact: bool);
});

builders!(SessionFilter {
    some: with_closed_limit(closed_limit: u32), with_agent(agent: impl Into<String>), with_group(group: impl Into<String>);
    plain: ;
});

builders!(EventFilter {
    some: with_group(group: impl Into<String>);
    plain: ;
});

builders!(EventQuery {
    some: ;
    plain: with_after(after: u64), with_follow(follow: bool), with_native(native: bool);
});

builders!(Limits {
    some:
        with_max_agents(max_agents: usize),
        with_answer_deadline(answer_deadline: Duration),
        with_idle_stop(idle_stop: Duration),
        with_stalled_after(stalled_after: Duration);
    plain:
        with_max_pending(max_pending: usize),
        with_outstanding_activity(outstanding_activity: usize),
        with_max_frame_bytes(max_frame_bytes: usize),
        with_journal_max_bytes(journal_max_bytes: u64),
        with_max_event_bytes(max_event_bytes: u64),
        with_interrupt_timeout(interrupt_timeout: Duration),
        with_request_timeout(request_timeout: Duration),
        with_keeper_timeout(keeper_timeout: Duration);
});

pub(crate) use builders;
