//! A driver for a protocol of our own: `custom_driver STATE_DIR COMMAND`.
//!
//! The agent runs a shell command and streams its lines. Nothing here deals with crashes, yet you
//! can kill this host at any point and run it again: the command runs once, and no line is lost.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use supermux_core::{
    Agent, CloseMode, Core, Error, ErrorCode, NewSession, SendOptions,
    driver::{Description, Driver, Input, Launch, Step, TurnEnd},
    event::Body,
};

type Outcome = Result<(), Box<dyn std::error::Error>>;

struct Shell;

/// Saved with every commit, so the next host counts on from here.
#[derive(Default, Serialize, Deserialize)]
struct State {
    lines: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Frame {
    Line(String),
    Exit { success: bool },
}

impl Driver for Shell {
    type State = State;

    fn describe(&self) -> Description {
        Description::new("shell-lines")
    }

    fn prepare(&self, launch: &mut Launch<'_>) -> supermux_core::Result<State> {
        launch.args(["--agent"]);
        Ok(State::default())
    }

    fn handle(&self, state: &mut State, input: Input<'_>, step: &mut Step<'_>) {
        match input {
            Input::Start => step.ready(),
            Input::Prompt(message) => step.write(&json!({"run": message.prompt.text()})),
            Input::Frame(frame) => match serde_json::from_str(frame) {
                Ok(Frame::Line(line)) => {
                    state.lines += 1;
                    step.say(None, format!("{}: {line}\n", state.lines));
                }
                Ok(Frame::Exit { success: true }) => step.end_turn(TurnEnd::Completed(None)),
                Ok(Frame::Exit { success: false }) => {
                    step.end_turn(TurnEnd::Failed(Error::new(ErrorCode::AgentError, "the command failed")));
                }
                Err(_) => step.unreadable(),
            },
            Input::Interrupt => {
                step.end_turn(TurnEnd::Interrupted);
                step.stop_agent();
            }
            _ => {}
        }
    }
}

fn main() -> Outcome {
    supermux_core::dispatch();
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [flag] if flag == "--agent" => agent(),
        [state_dir, command] => tokio::runtime::Runtime::new()?.block_on(host(state_dir, command)),
        _ => Err("usage: custom_driver STATE_DIR COMMAND".into()),
    }
}

async fn host(state_dir: &str, command: &str) -> Outcome {
    let shell = Agent::new("shell", Shell).command([std::env::current_exe()?.to_string_lossy()]);
    let core = Core::builder(state_dir).agent(shell).open().await?;
    let session = NewSession::new("shell", std::env::current_dir()?);
    let task = core.sessions().run(session, command, SendOptions::default().with_key("example")).await?.task;

    let mut events = task.session().follow(0);
    while let Some(event) = events.next().await? {
        match event.body {
            Body::AssistantDelta { text, .. } => print!("{text}"),
            Body::MessageCompleted { .. } => break,
            _ => {}
        }
    }
    let result = task.result().await;
    core.close(CloseMode::Shutdown).await?;
    Ok(result.map(drop)?)
}

/// The other end of the protocol. Usually that is somebody else's program.
fn agent() -> Outcome {
    for request in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&request?)?;
        let command = request["run"].as_str().ok_or("no command")?;
        let mut shell = Command::new("sh").args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        for line in BufReader::new(shell.stdout.take().ok_or("no stdout")?).lines() {
            println!("{}", json!(Frame::Line(line?)));
        }
        println!("{}", json!(Frame::Exit { success: shell.wait()?.success() }));
    }
    Ok(())
}
