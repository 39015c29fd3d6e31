//! The library's API, on fake agents.

/// Runs each `async fn(&mut Rig)` three times: on a core, on a client of a core that serves, and through a proxy.
macro_rules! embedded_and_connected {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn embedded() {
                crate::api::rig::run(crate::api::rig::Via::Core, super::$test);
            }

            #[test]
            fn connected() {
                crate::api::rig::run(crate::api::rig::Via::Client, super::$test);
            }

            #[test]
            fn proxied() {
                crate::api::rig::run(crate::api::rig::Via::Proxy, super::$test);
            }
        }
    )*};
}

/// Runs each `async fn(&mut Rig)` once, where it makes no difference who calls.
macro_rules! once {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn once() {
                crate::api::rig::run(crate::api::rig::Via::Client, super::$test);
            }
        }
    )*};
}

mod accounts;
mod autonomy;
mod client_tools;
mod conversations;
mod credentials;
mod custom_modes;
mod docs;
mod events;
mod examples;
mod failures;
mod frozen;
mod host;
mod idle;
mod limits;
mod puppet;
mod queue;
mod requests;
mod restarts;
mod retention;
mod rig;
mod robustness;
mod sessions;
mod socket;
mod state;
mod stopping;
mod streams;
mod teams;
