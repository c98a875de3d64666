//! `--profile` and `--profile-json`.

use super::Result;
use super::options::Options;
use red_simulator::Profile;
use serde::Serialize;
use std::fs;
use std::io::{self, Write};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Rows {
    Lines,
    Instructions,
}

#[derive(Serialize)]
struct Report<'a> {
    note: &'static str,
    dispatches: &'a [Profile],
}

/// A launch has a profile for each kernel that it dispatches.
pub fn report(profiles: &[Profile], options: &Options) -> Result<()> {
    if let Some(rows) = options.profile {
        let table = |profile| match rows {
            Rows::Lines => format!("{profile}\n"),
            Rows::Instructions => format!("{profile:#}\n"),
        };
        let tables: Vec<_> = profiles.iter().map(table).collect();
        io::stdout().write_all(tables.join("\n").as_bytes())?;
    }
    let Some(path) = &options.profile_json else { return Ok(()) };
    let report = Report { note: "These are counts from a simulator, not times.", dispatches: profiles };
    let json = serde_json::to_string_pretty(&report)? + "\n";
    let written = if path == "-" { io::stdout().write_all(json.as_bytes()) } else { fs::write(path, json) };
    Ok(written.map_err(|error| format!("{}: {error}", path.display()))?)
}
