//! The demo agent's three answers: a greeting, a slow count and a permission request. Words in the prompt pick one.

use std::time::Duration;

use super::host::{Host, Stop};

const SPEAKING: Duration = Duration::from_millis(30);
const COUNTING: Duration = Duration::from_millis(200);
const DEFAULT_COUNT: u32 = 50;

const GREETING: &str = "\
I am the demo agent. I need no model and touch no file, but I am a real process behind a real keeper, \
so I work on when whatever started me dies.

Say \"count to 50\", kill the command or the coordinator, and `supermux wait SESSION` still has every number.
Say \"ask for permission\" to see a request.";

pub(super) fn play(host: &mut Host, prompt: &str) -> Result<(), Stop> {
    let prompt = prompt.to_lowercase();
    let words: Vec<_> = prompt.split(|character: char| !character.is_alphanumeric()).collect();
    if words.iter().any(|word| matches!(*word, "permission" | "permissions" | "approval" | "approve")) {
        host.say("I need no model for this, only your permission.", SPEAKING)?;
        let answer = match host.ask_permission("pretend to run a command")? {
            true => "You allowed it. A real agent would have run its command now; I ran nothing.",
            false => "You denied it, so nothing ran.",
        };
        host.say(answer, SPEAKING)
    } else if words.contains(&"count") {
        let last = words.iter().rev().find_map(|word| word.parse().ok()).unwrap_or(DEFAULT_COUNT);
        host.say("Counting, with no model:", SPEAKING)?;
        (1..=last).try_for_each(|number| host.send_chunk(&format!(" {number}"), COUNTING))
    } else {
        host.say(GREETING, SPEAKING)
    }
}
