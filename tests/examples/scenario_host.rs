//! The host of `tests/e2e/sdk.rs`: `scenario_host PROGRAM PROMPT`. Each SDK has a twin among its tests.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    time::Duration,
};

use serde_json::{Map, Value};
use supermux_core::{
    Client, CloseMode, Definition, NewSession, Result, SendOptions, Session,
    event::{Answer, Body, Event, SessionState},
    mcp::{Call, Tool},
};

fn append(file: &str, line: impl std::fmt::Display) {
    File::options().create(true).append(true).open(file).unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn lines(file: &str) -> Vec<String> {
    fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect()
}

#[tokio::main]
async fn main() -> Result<()> {
    let [program, prompt] = [1, 2].map(|index| std::env::args().nth(index).unwrap());
    let record = Tool::new("record", "Records an id", async |input: Map<String, Value>, _: Call| {
        append("calls", input["id"].as_str().unwrap());
        tokio::time::sleep(Duration::from_millis(10)).await;
        Ok("recorded")
    });
    let scripted = |name| {
        let command = [&program, "__scripted-agent", "Tasks that you delegated", "[[say done]]"].map(str::to_owned);
        Definition::new(name, "demo").with_tool(record.clone()).with_options(|it| it.command = Some(command.into()))
    };
    let lead = scripted("lead").with_subagent("helper", scripted("helper"));

    let client = Client::connect_default().await?;
    let new = NewSession::of(&lead, std::env::current_dir().unwrap())?.with_id("scenario".parse()?);
    let (session, servers) = (client.sessions().get_or_create(new).await?, lead.servers());
    tokio::try_join!(session.serve_tools(&servers), log_events(&client), work(&client, &session, &prompt)).map(drop)
}

async fn log_events(client: &Client) -> Result<()> {
    let last = lines("events").pop().map(|line| serde_json::from_str::<Event>(&line).unwrap());
    let mut events = client.events(last.and_then(|event| event.cursor).unwrap_or(0), true).await?;
    while let Some(event) = events.next().await? {
        append("events", serde_json::to_string(&event).unwrap());
        let closed = matches!(event.body, Body::SessionStateChanged { state: SessionState::Closed, .. });
        if closed && event.session_id.as_str() == "scenario" {
            break;
        }
    }
    Ok(())
}

async fn work(client: &Client, session: &Session, prompt: &str) -> Result<()> {
    for round in lines("answers").len().. {
        let options = SendOptions::default().with_key(round.to_string());
        let task = session.submit(prompt.replace("ROUND", &round.to_string()), options).await?.task;
        let mut snapshots = task.watch();
        while let Some(now) = snapshots.next().await? {
            for request in now.requests {
                client.requests().respond(&request.id, Answer::Allow).await?;
            }
        }
        append("answers", task.result().await?);
        if Path::new("stop").exists() {
            break;
        }
    }
    session.close(CloseMode::Shutdown).await
}
