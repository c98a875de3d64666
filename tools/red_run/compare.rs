//! `--compare`: one launch on several targets, each held against the first.

use super::Result;
use super::options::Options;
use super::program::{Place, Program};
use red_runtime::compare::{Mismatch, difference};
use red_runtime::{Arguments, device};
use std::io::{self, Write};
use std::process::ExitCode;

pub fn compare(program: &Program, options: &Options, given: &Arguments) -> Result<ExitCode> {
    let mut first: Option<(Place, Arguments)> = None;
    let mut all_agree = true;
    for &target in &options.compare {
        let place = Place { target, is_simulated: target.is_amd() && (options.simulate || !device::has_amd_card()) };
        let mut arguments = given.duplicate()?;
        program.launch(place, options, &mut arguments).inspect_err(|_| eprintln!("the launch on {place} failed:"))?;
        if let Some(folder) = &options.out {
            arguments.save(&folder.join(target.to_string()))?;
        }
        match &first {
            Some((first_place, expected)) => all_agree &= report([*first_place, place], expected, &arguments)?,
            None => first = Some((place, arguments)),
        }
    }
    Ok(if all_agree { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Tells whether the two agree.
fn report(places: [Place; 2], left: &Arguments, right: &Arguments) -> io::Result<bool> {
    let mut out = io::stdout().lock();
    let pairs = left.arrays.iter().zip(&right.arrays);
    let differences: Vec<_> = pairs.filter_map(|(left, right)| Some((&left.name, difference(left, right)?))).collect();
    writeln!(out, "{} and {} {}", places[0], places[1], if differences.is_empty() { "agree" } else { "differ" })?;
    let describe = |Mismatch { index, values: [left, right], distance }: &Mismatch| {
        format!("{index:?}: {left} on {}, {right} on {}, {distance}", places[0].target, places[1].target)
    };
    for (name, difference) in &differences {
        writeln!(out, "  {}: {} of {} elements", name.display(), difference.count, difference.total)?;
        writeln!(out, "    first at {}", describe(&difference.first))?;
        if difference.furthest.index != difference.first.index {
            writeln!(out, "    worst at {}", describe(&difference.furthest))?;
        }
    }
    Ok(differences.is_empty())
}
