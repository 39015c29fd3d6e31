//! An agent with no process: `linked_driver STATE_DIR PROMPT...`.
//!
//! Its link is a task in the host, which could as well call a service. No keeper is started, so
//! `main` needs no `dispatch`.

use serde_json::{Value, json};
use supermux_core::{
    Agent, CloseMode, Core, NewSession,
    driver::{Description, Driver, Input, Launch, Step, TurnEnd},
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

struct Shout;

impl Driver for Shout {
    type State = ();

    fn describe(&self) -> Description {
        Description::new("shout")
    }

    fn prepare(&self, _: &mut Launch<'_>) -> supermux_core::Result<()> {
        Ok(())
    }

    fn handle(&self, (): &mut (), input: Input<'_>, step: &mut Step<'_>) {
        match input {
            Input::Start => step.ready(),
            Input::Prompt(message) => step.write(&json!({"text": message.prompt.text()})),
            Input::Frame(frame) => {
                step.say(None, text_of(frame));
                step.end_turn(TurnEnd::Completed(None));
            }
            _ => {}
        }
    }
}

/// Reads what the driver writes, and writes its frames. Returning is the agent's exit.
async fn link(stream: DuplexStream) {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut lines = BufReader::new(reader).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let frame = format!("{}\n", json!({"text": text_of(&line).to_uppercase()}));
        if writer.write_all(frame.as_bytes()).await.is_err() {
            return;
        }
    }
}

fn text_of(line: &str) -> String {
    let frame: Value = serde_json::from_str(line).unwrap_or_default();
    frame["text"].as_str().unwrap_or_default().to_owned()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let state_dir = args.next().ok_or("usage: linked_driver STATE_DIR PROMPT...")?;
    let core = Core::builder(state_dir).agent(Agent::linked("shout", Shout, link)).open().await?;
    let session = core.sessions().create(NewSession::new("shout", std::env::current_dir()?)).await?;
    for prompt in args {
        println!("{}", session.send(prompt).await?.result().await?);
    }
    Ok(core.close(CloseMode::Shutdown).await?)
}
