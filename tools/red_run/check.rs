//! `--check`: runs the project's own cases on a card and on the CPU, and prints a report for a bug.

mod header;

use super::Result;
use super::options::{Options, usage_error};
use super::program::Place;
use header::Header;
use red_opt::internal::CASES;
use red_opt::{Argument, Executable, Launch};
use red_passes::target::Target;
use red_runtime::{Arguments, Grid, device};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

pub fn check(options: &Options) -> Result<ExitCode> {
    let (started, mut out, folder) = (Instant::now(), io::stdout().lock(), tempfile::tempdir()?);
    let (place, card) = find_place(options)?;
    let system = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    writeln!(out, "{}\ncard: {card}\ntarget: {place}", red_passes::release())?;
    writeln!(out, "system: Linux {}\n", system.trim_end())?;
    let (mut passed, mut failed) = (0, 0);
    for (name, text) in CASES {
        let header = Header::read(text);
        // A failed assert ends the driver's context, and what is printed does not come back here.
        if header.failure.is_some() || !header.prints.is_empty() || header.conversion.is_some() {
            continue;
        }
        // If the driver ends the process, the last line names the case.
        write!(out, "{name}: ").and_then(|()| out.flush())?;
        match (Case { name, text, header, folder: folder.path() }).compare(place) {
            Ok(()) => passed += writeln!(out, "ok").map(|()| 1)?,
            Err(why) => failed += writeln!(out, "FAILED {why}").map(|()| 1)?,
        }
    }
    writeln!(out, "\n{passed} cases agree with the CPU and {failed} fail, in {} s", started.elapsed().as_secs())?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Where the cases are to run, and what the driver says of it.
fn find_place(options: &Options) -> Result<(Place, String)> {
    let is_simulated = options.simulate;
    match options.target {
        Some(target) if is_simulated && target.is_amd() => {
            Ok((Place { target, is_simulated }, "none, since the simulator stands in".into()))
        }
        _ if is_simulated => usage_error("--simulate needs an AMD target, such as --target gfx942"),
        Some(Target::Cpu) => usage_error("--check compares a card with the CPU, so its target must be a GPU"),
        given => {
            let card = device::identify(given.map(|target| target.is_amd()))?;
            let named = || card.chip.as_deref().ok_or("the driver does not name the card's chip; give --target");
            let target = given.map_or_else(|| -> Result<_> { Ok(named()?.parse()?) }, Ok)?;
            Ok((Place { target, is_simulated }, card.description))
        }
    }
}

struct Case<'a> {
    name: &'a str,
    text: &'a str,
    header: Header,
    folder: &'a Path,
}

impl Case<'_> {
    /// At the compiler's own warp count, and in the largest workgroup.
    fn compare(&self, place: Place) -> Result<()> {
        let on_cpu = self.run(Place { target: Target::Cpu, is_simulated: false }, None);
        let on_cpu = on_cpu.map_err(|why| format!("on the CPU: {why}"))?;
        for (buffer, written) in self.header.buffers.iter().zip(&on_cpu) {
            buffer
                .compare(written, &buffer.after, self.header.tolerance)
                .map_err(|why| format!("on the CPU: {why}"))?;
        }
        let most = if let Target::Gpu(gpu) = place.target { Some(gpu.chip.max_warps()) } else { None };
        for num_warps in [None, most] {
            let with = num_warps.map_or("with the chosen warps".into(), |count| format!("with {count} warps"));
            let on_card = self.run(place, num_warps).map_err(|why| format!("{with}: {why}"))?;
            for ((buffer, written), wanted) in self.header.buffers.iter().zip(&on_card).zip(&on_cpu) {
                // Each may be that far from the exact answer.
                buffer.compare(written, wanted, 2.0 * self.header.tolerance).map_err(|why| format!("{with}: {why}"))?;
            }
        }
        Ok(())
    }

    /// Gives the bytes of each buffer afterwards.
    fn run(&self, place: Place, num_warps: Option<u32>) -> Result<Vec<Vec<u8>>> {
        let mut options = red_opt::Options::new(place.target.to_string());
        options.num_warps = num_warps;
        let executable = Executable::compile(self.name, self.text, &options)?;
        for buffer in &self.header.buffers {
            buffer.array().save(&self.folder.join(&buffer.file))?;
        }
        let word = |word: &String| if word.ends_with(".npy") { self.folder.join(word).into() } else { word.into() };
        let words: Vec<OsString> = self.header.arguments.iter().map(word).collect();
        let mut arguments = Arguments::bind(&executable.signature(words.len(), |_, _| None), &words)?;
        let mut launch = Launch::new(self.header.grid.parse::<Grid>()?.counts());
        launch.simulate = place.is_simulated;
        executable.launch(&launch, Argument::all_of(&mut arguments))?;
        Ok(arguments.arrays.iter().map(|named| named.array.data.to_vec()).collect())
    }
}
