//! A `with_` method for each option. The structs are not exhaustive, so callers cannot write them out.

use std::path::PathBuf;

use crate::{AccountId, AccountMethod, Connection, Identity, LoginOptions, NewAccount, SwitchPolicy, WireApi};

macro_rules! builders {
    ($options:ty { $($name:ident($field:ident: $value:ty) = $wrap:expr),* $(,)? }) => {
        impl $options {$(
            #[doc = concat!("The same with that [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
            #[must_use]
            pub fn $name(mut self, $field: $value) -> Self {
                self.$field = $wrap($field.into());
                self
            }
        )*}
    };
}

builders!(NewAccount {
    with_label(label: impl Into<String>) = Some,
    with_identity(identity: Identity) = Some,
    with_isolated(isolated: bool) = std::convert::identity,
    with_provider(provider: impl Into<String>) = Some,
    with_key(key: impl Into<String>) = Some,
});

builders!(LoginOptions {
    with_method(method: AccountMethod) = Some,
    with_id(id: impl Into<AccountId>) = Some,
    with_label(label: impl Into<String>) = Some,
    with_email(email: impl Into<String>) = Some,
    with_isolated(isolated: bool) = std::convert::identity,
    with_command(command: Vec<String>) = Some,
    with_timeout_ms(timeout_ms: u64) = Some,
});

builders!(Connection {
    with_env(env: impl Into<String>) = Some,
    with_env_file(env_file: impl Into<PathBuf>) = Some,
    with_project(project: impl Into<PathBuf>) = Some,
    with_provider(provider: impl Into<String>) = Some,
    with_base_url(base_url: impl Into<String>) = Some,
    with_wire_api(wire_api: WireApi) = Some,
    with_api_version(api_version: impl Into<String>) = Some,
    with_wire_model(wire_model: impl Into<String>) = Some,
});

builders!(SwitchPolicy {
    with_auto_switch(auto_switch: bool) = std::convert::identity,
    with_continue_after_switch(continue_after_switch: bool) = std::convert::identity,
    with_continue_prompt(continue_prompt: impl Into<String>) = Some,
});
