//! Parses the values of options: enums, durations and command lines.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;

use crate::{
    client::machine::Machine,
    failure::{Failure, Result},
};

/// Reads one of the core's enums by its names in JSON.
pub(crate) fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

/// Seconds, or a time with its unit.
pub(crate) fn time(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| time_with_unit(text, "expected seconds or a time with its unit, such as 90, 10m or 2h"), Ok)
}

pub(crate) fn time_with_unit(text: &str, expected: &'static str) -> Result<Duration, &'static str> {
    if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") {
        return Err("`M` could be minutes or months; write `m` or `months`");
    }
    humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| expected)
}

pub(crate) fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|amount| amount.is_finite() && *amount > 0.0).ok_or("expected US dollars above 0, such as 0.50")
}

pub(crate) fn command_words(machine: &Machine, flag: &str, line: &str) -> Result<Vec<String>> {
    let mut words = shell_words::split(line).map_err(|error| Failure::usage(format!("{flag}: {error}")))?;
    match words.first_mut() {
        // As in a shell, a relative program is found from here, wherever the agent then works.
        Some(program) if program.contains('/') => {
            *program = machine.absolute(program.as_ref())?.to_string_lossy().into()
        }
        Some(program) if !program.is_empty() => {}
        _ => return Err(Failure::usage(format!("{flag} names no program"))),
    }
    Ok(words)
}
