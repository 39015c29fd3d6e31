//! Where one agent may differ from the others: facts in a [`Profile`], behaviour in a [`Vendor`].

use std::time::Duration;

use serde_json::Value;

use super::{
    client::{Client, Extension, Shared},
    context::InstructionChannel,
    subagents::Run,
    tools::ToolUpdate,
    wire::{Chunk, Outcome},
};
use crate::{
    context::{ContextCapabilities, Takes},
    driver::{Capabilities, Description, ForkPoint, Input, Launch, ProjectSettings, Workdir},
    error::{Error, Result},
    event::{Body, SubagentActions, ToolCall, Usage},
    settings::Configuration,
};

/// Implements [`Driver`](crate::driver::Driver) for an agent's options. They supply `profile()`, and
/// `launch()`, which adds to the command line and returns the agent's [`Vendor`].
macro_rules! acp_driver {
    ($options:ty, $vendor:ty $(, $more:item)*) => {
        const _: () = {
            use $crate::{
                Configuration, Permissions, Prompt, Result,
                driver::{Description, Driver, Input, Launch, ProjectSettings, Setup, Step, Workdir},
                drivers::acp::{client::State, policy},
            };

            impl Driver for $options {
                type State = State<$vendor>;

                fn describe(&self) -> Description {
                    self.profile().describe()
                }

                fn project_settings(&self, workdir: &Workdir<'_>) -> Result<ProjectSettings> {
                    Ok((self.profile().project_settings)(workdir))
                }

                fn check_prompt(&self, prompt: &Prompt, setup: &Setup) -> Result<()> {
                    policy::check_prompt(self.profile(), prompt, setup)
                }

                fn decide_host_tools(&self, setup: &Setup) -> Option<$crate::event::Decision> {
                    policy::decide_host_tools(self.profile(), setup)
                }

                fn prepare(&self, launch: &mut Launch<'_>) -> Result<Self::State> {
                    Ok(State::new(self.launch(launch)?, self.profile(), launch))
                }

                fn handle(&self, state: &mut Self::State, input: Input<'_>, step: &mut Step<'_>) {
                    state.handle(self.profile(), input, step);
                }

                fn tick_interval(&self, state: &Self::State) -> Option<std::time::Duration> {
                    state.tick_interval()
                }

                fn check_configuration(&self, configuration: &Configuration) -> Result<()> {
                    self.profile().check_configuration(configuration)
                }

                fn check_permissions(&self, permissions: &Permissions) -> Result<()> {
                    policy::check(self.profile(), permissions)
                }

                fn parse_permissions(&self, text: &str) -> Result<Permissions> {
                    policy::parse(self.profile(), text)
                }

                fn modes(&self) -> Vec<String> {
                    policy::modes(self.profile())
                }

                /// An adopted conversation is retold through the protocol.
                fn turns_since(&self, workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<$crate::event::Body> {
                    if since_ms == 0 { Vec::new() } else { (self.profile().turns_since)(workdir, conversation, since_ms) }
                }

                fn read_only_permissions(&self) -> Option<Permissions> {
                    policy::read_only(self.profile())
                }

                $($more)*
            }
        };
    };
}
pub(super) use acp_driver;

/// What is known of an agent before it runs.
pub(super) struct Profile {
    pub(super) program: Option<&'static str>,
    /// What to do when it is not signed in.
    pub(super) sign_in: &'static str,
    /// Adjusts what any agent is assumed to have.
    pub(super) capabilities: fn(&mut Capabilities),
    /// The extension that we turn on in `clientCapabilities._meta`.
    pub(super) client_meta: Option<&'static str>,
    pub(super) instruction_channel: InstructionChannel,
    /// Whether its vendor gives it the MCP servers, and not the protocol.
    pub(super) servers_at_launch: bool,
    pub(super) writes: WriteGuard,
    pub(super) project_settings: fn(&Workdir<'_>) -> ProjectSettings,
    /// The instruction files that it does not read in an untrusted repository, and is therefore sent.
    pub(super) unread_instructions: fn(&Launch<'_>) -> &'static [&'static str],
    /// Its slash commands that allow more or install something.
    pub(super) lifting_commands: &'static [&'static str],
    /// Its slash commands that write or send something with no request.
    pub(super) writing_commands: &'static [&'static str],
    /// Its slash commands are templates, in which `` !`command` `` runs with no request.
    pub(super) expands_shell: bool,
    /// It drops a prompt that begins with a slash and is none of its commands.
    pub(super) drops_unknown_commands: bool,
    /// Reads the turns that another process added to the agent's files, which a running agent would miss.
    pub(super) turns_since: fn(&Workdir<'_>, &str, u64) -> Vec<Body>,
    pub(super) archive: Option<&'static crate::drivers::archive::Archive>,
    pub(super) hides_server_failures: bool,
    /// The mode in which it asks for nothing.
    pub(super) unasking_mode: Option<&'static str>,
    /// Its built-in modes. The first is the one in which it asks.
    pub(super) modes: &'static [&'static str],
    /// Whether the user can add modes.
    pub(super) more_modes: bool,
    /// The ids of the "always" options that end with the session. Any other might be written to the
    /// user's settings, and is not offered.
    pub(super) session_options: &'static [&'static str],
    pub(super) takes_effort: bool,
    /// A prompt's `_meta.outputSchema` holds its model to a schema.
    pub(super) takes_output_schema: bool,
    /// Whether the model and the effort are flags, so that a change needs another process.
    pub(super) configured_at_launch: bool,
    /// Whether its model ids are too awkward to type, so that their names are taken as well.
    pub(super) models_by_name: bool,
    /// For how long a cancel that found nothing to stop can still stop the next prompt.
    pub(super) cancel_lingers_ms: u64,
    pub(super) setup_timeout: Duration,
    pub(super) shutdown_step: Duration,
}

/// What keeps an agent from writing.
#[derive(Clone, Copy)]
pub(super) enum WriteGuard {
    /// Nothing is known to stop it.
    Unchecked,
    /// It asks first.
    Asked,
    /// It writes unasked, except in this mode, where it stays until edits are allowed.
    UnlessInMode(&'static str),
}

impl Profile {
    pub(super) const PLAIN: Self = Self {
        program: None,
        sign_in: "sign in with the agent's own program",
        capabilities: |_| {},
        client_meta: None,
        instruction_channel: InstructionChannel::Prompt,
        servers_at_launch: false,
        writes: WriteGuard::Unchecked,
        project_settings: |_| ProjectSettings::default(),
        unread_instructions: |_| &[],
        lifting_commands: &[],
        writing_commands: &[],
        expands_shell: false,
        drops_unknown_commands: false,
        turns_since: |_, _, _| Vec::new(),
        archive: None,
        hides_server_failures: true,
        unasking_mode: None,
        modes: &[],
        more_modes: true,
        session_options: &[],
        takes_effort: true,
        takes_output_schema: false,
        configured_at_launch: false,
        models_by_name: false,
        cancel_lingers_ms: 0,
        setup_timeout: Duration::from_secs(120),
        shutdown_step: Duration::from_secs(2),
    };

    pub(super) fn describe(&self) -> Description {
        let mut capabilities = Capabilities {
            resume: true,
            configure: true,
            images: true,
            permission_requests: true,
            auth: true,
            context: ContextCapabilities { instructions: true, mcp_servers: Takes::AtLaunch, ..Default::default() },
            ..Capabilities::default()
        };
        (self.capabilities)(&mut capabilities);
        Description {
            program: self.program,
            capabilities,
            setup_timeout: self.setup_timeout,
            shutdown_step: self.shutdown_step,
            hides_server_failures: self.hides_server_failures,
            archive: self.archive,
            ..Description::new("acp")
        }
    }

    pub(super) fn check_configuration(&self, configuration: &Configuration) -> Result<()> {
        if configuration.service_tier.is_some() {
            return Err(Error::unsupported("take a service tier"));
        }
        if configuration.reasoning_effort.is_some() && !self.takes_effort {
            return Err(Error::unsupported("take a reasoning effort"));
        }
        Ok(())
    }
}

/// Whether a [`Vendor`] has dealt with something, or leaves it to the protocol's rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dispatch {
    Handled,
    Unhandled,
}

/// One agent's quirks, with what they remember during a launch.
pub(super) trait Vendor {
    /// The vendor that takes the inputs. An agent whose versions have little in common has one for each.
    fn active(&mut self) -> &mut dyn Vendor
    where
        Self: Sized,
    {
        self
    }

    /// Sees every input before the client does.
    fn input(&mut self, _client: &mut Client<'_, '_>, _input: Input<'_>) -> Dispatch {
        Dispatch::Unhandled
    }

    /// Sees every piece of text.
    fn chunk(&mut self, _client: &mut Client<'_, '_>, _chunk: &Chunk<'_>) -> Dispatch {
        Dispatch::Unhandled
    }

    /// Sees every other notification and request.
    fn message(&mut self, _client: &mut Client<'_, '_>, _method: &str, _frame: &Value) -> Dispatch {
        Dispatch::Unhandled
    }

    /// Takes the reply to a [`Client::extension`] call.
    fn replied(&mut self, _client: &mut Client<'_, '_>, _call: Extension, _outcome: Outcome<'_>) {}

    /// Sees the result of `initialize`.
    fn initialized(&mut self, _client: &mut Client<'_, '_>, _result: &Value) {}

    /// May copy a conversation in its own way, and then calls [`Client::forked`].
    fn fork(&mut self, _client: &mut Client<'_, '_>, _source: &ForkPoint) -> Dispatch {
        Dispatch::Unhandled
    }

    /// Sees the result that opened the conversation. If it handles that, it calls
    /// [`Client::apply_setup`] when it is done.
    fn opened(&mut self, _client: &mut Client<'_, '_>, _result: &Value) -> Dispatch {
        Dispatch::Unhandled
    }

    /// Corrects what the protocol's rules made of a tool call's update.
    fn read_tool(&self, _update: &Value, _report: &mut ToolUpdate) {}

    /// Whether a rule of the user's allows a call that only our own rule made the agent ask about.
    fn is_allowed(&self, _call: &ToolCall) -> bool {
        false
    }

    /// Sees a live tool call after its events were emitted.
    fn tool_changed(&mut self, _client: &mut Client<'_, '_>, _update: &Value, _report: &ToolUpdate) {}

    /// The stop reason of a prompt whose reply misstates it, as a failure or as a finished turn.
    fn true_stop_reason(&mut self, _outcome: Outcome<'_>) -> Option<&'static str> {
        None
    }

    /// Sees the result that ends a turn. It may correct the usage or the stop reason, or find a failure.
    fn finish(&mut self, _client: &mut Client<'_, '_>, _usage: &mut Usage) -> Result<()> {
        Ok(())
    }

    /// Whether it reports the cost from a source of its own, so that the protocol's figure would count twice.
    fn reports_cost(&self) -> bool {
        false
    }

    /// What the host can do with a subagent during that run, or once it has ended.
    fn actions(&self, _run: Option<&Run>) -> SubagentActions {
        SubagentActions::default()
    }

    /// How often it wants an [`Input::Tick`] just now.
    fn tick_interval(&self, _shared: &Shared) -> Option<Duration> {
        None
    }
}
