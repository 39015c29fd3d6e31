//! The arguments of the commands that look after the installation.

use std::time::Duration;

use clap::Args;

use super::seconds;

#[derive(Args)]
pub(crate) struct Prune {
    /// How long a session must have been unchanged, such as 12h, 7d or 0
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = age)]
    pub(crate) older_than: Duration,
    /// Only list what would be deleted
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct Doctor {
    /// How long an agent's CLI may take to print its version
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    pub(crate) timeout: Duration,
}

/// A bare 30 is refused: whoever means days would lose all but the last half minute.
fn age(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "expected a time with its unit, such as 90s, 12h or 7d")
}
